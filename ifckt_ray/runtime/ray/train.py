"""Runs the engine with Ray Train, which places the workers, joins them in a process group, and monitors them.

The engine keeps its checkpoints in the run folder and resumes from them itself, whatever its runtime, so
Ray Train's own storage holds nothing that must last.
"""

from contextlib import suppress
from tempfile import TemporaryDirectory

import ray.train
import torch
from ray.exceptions import OutOfMemoryError
from ray.train.torch import TorchTrainer, get_device

from ifckt_ray.engine.job import Job
from ifckt_ray.runs.checkpoints import Checkpoints
from ifckt_ray.runtime.ray.cluster import environment
from ifckt_ray.runtime.ray.placement import Placement
from ifckt_ray.runtime.ray.private import WithoutSigintHandler
from ifckt_ray.runtime.ray.relay import Relay
from ifckt_ray.runtime.ray.stream import stream_on_ray
from ifckt_ray.utils import IfcktError, TrainingError, UserError
from ifckt_ray.utils.errors import OUT_OF_MEMORY
from ifckt_ray.utils.signals import Stopped

ATTEMPTS = 3
"""Attempts allowed without a new checkpoint. Ray Train's own limit is per run, which does not suit spot nodes."""


def train_on_ray(job: Job, placement: Placement, relay: Relay) -> None:
    """Train the job, restarting lost workers while it makes progress. Do not retry after an `IfcktError`."""
    failed_at: list[object] = []
    while job.needs_workers():
        if relay.stopping():
            raise Stopped
        try:
            _fit(job, placement, relay)
        except ray.train.WorkerGroupError as error:
            failures = list(error.worker_failures.values())
            if explained := [failure for failure in failures if isinstance(failure, IfcktError)]:
                raise explained[0] from None
            failed_at.append(Checkpoints(job.folder.root).files()[:1])
            if failed_at.count(failed_at[-1]) < ATTEMPTS:
                relay.warn("A worker was lost. Going on from the last checkpoint.")
            elif any(isinstance(getattr(one, "health_check_failure", one), OutOfMemoryError) for one in failures):
                raise TrainingError(OUT_OF_MEMORY) from None
            else:
                raise IfcktError(f"{error}\nRun the same command again to resume.") from None


def _fit(job: Job, placement: Placement, relay: Relay) -> None:
    """Run one attempt with Ray Train: DDP over NCCL on GPUs, and over gloo on CPUs."""
    gpus = {"GPU": placement.gpus_per_worker} if placement.gpus_per_worker else {}
    with TemporaryDirectory() as scratch, environment({"RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.5"}):
        trainer = _Trainer(
            lambda: _work(job, placement, relay),
            scaling_config=ray.train.ScalingConfig(
                num_workers=placement.workers,
                use_gpu=bool(gpus),
                resources_per_worker={"CPU": placement.cpus_per_worker, **gpus},
            ),
            run_config=ray.train.RunConfig(storage_path=scratch),
        )
        try:
            trainer.fit()
        except (KeyboardInterrupt, SystemExit, UserError):  # what `StopRequest` raises when it will wait no longer
            trainer.abort()
            raise


def _work(job: Job, placement: Placement, relay: Relay) -> None:
    # Imported here, so that only the workers spend time importing timm.
    from ifckt_ray.engine.distributed import Worker
    from ifckt_ray.engine.worker import run_worker

    if job.folder.claimed() is None:
        raise UserError(f"A worker cannot see {job.folder.root}. On several machines, use s3:// or a shared disk.")
    torch.set_num_threads(placement.cpus_per_worker)
    context = ray.train.get_context()
    rank, size = context.get_world_rank(), context.get_world_size()
    with suppress(Stopped):  # an error would make Ray Train kill the main rank while it saves
        run_worker(job, Worker(get_device(), stream_on_ray, relay.show, relay.warn, rank, size, relay.stopping))


class _Trainer(WithoutSigintHandler, TorchTrainer):
    pass
