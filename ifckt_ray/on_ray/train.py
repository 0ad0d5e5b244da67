"""Ray Train around the engine: it places the workers, joins them in a process group, and restarts them.

The engine keeps its checkpoints in the run folder and resumes from them itself, whatever its runtime, so
Ray Train's own storage holds nothing that must last.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

import ray.train
import torch
from ray.train.torch import TorchTrainer, get_device

from ifckt_ray.engine.job import Job
from ifckt_ray.errors import IfcktError, UserError
from ifckt_ray.on_ray.cluster import environment
from ifckt_ray.on_ray.placement import Placement
from ifckt_ray.on_ray.relay import Relay
from ifckt_ray.on_ray.stream import stream_on_ray

RESTARTS = 2


def train_on_ray(job: Job, placement: Placement, relay: Relay) -> None:
    """DDP over NCCL on GPUs, over gloo on CPUs."""
    gpus = {"GPU": placement.gpus_per_worker} if placement.gpus_per_worker else {}
    with TemporaryDirectory() as scratch, environment({"RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.5"}):
        trainer = TorchTrainer(
            lambda: _work(job, placement, relay),
            scaling_config=ray.train.ScalingConfig(
                num_workers=placement.workers,
                use_gpu=bool(gpus),
                resources_per_worker={"CPU": placement.cpus_per_worker, **gpus},
            ),
            run_config=ray.train.RunConfig(
                storage_path=scratch, failure_config=ray.train.FailureConfig(max_failures=RESTARTS)
            ),
        )
        try:
            with _interruptible():
                trainer.fit()
        except ray.train.WorkerGroupError as error:
            failures = error.worker_failures.values()
            explained = (failure for failure in failures if isinstance(failure, IfcktError))
            raise next(explained, IfcktError(f"{error}\nRun the same command again to resume.")) from None


def _work(job: Job, placement: Placement, relay: Relay) -> None:
    # Imported here, so that only the workers pay for timm.
    from ifckt_ray.engine.worker import run_worker
    from ifckt_ray.engine.world import World

    if job.folder.claimed() is None:
        raise UserError(f"A worker cannot see {job.folder.root}. On several machines, use s3:// or a shared disk.")
    torch.set_num_threads(placement.cpus_per_worker)
    context = ray.train.get_context()
    rank, size = context.get_world_rank(), context.get_world_size()
    run_worker(job, World(get_device(), stream_on_ray, relay.show, relay.warn, rank, size))


@contextmanager
def _interruptible() -> Iterator[None]:
    """On Ctrl-C, Ray Train stops its workers and exits with status 0; and it keeps the signal for good."""
    handler = signal.getsignal(signal.SIGINT)
    try:
        yield
    except SystemExit:
        raise KeyboardInterrupt from None
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, handler)
