"""What each Ray Train worker does: it runs the engine on one job after another, with the other ranks of its group."""

import gc
import time
from contextlib import suppress
from functools import partial
from typing import Any

import ray.train
import torch
import torch.distributed as dist
from ray import cloudpickle
from ray.train.torch import get_device

from ifckt_ray.model.devices import require_gpu
from ifckt_ray.runtime.ray.jobs import POLL_SECONDS
from ifckt_ray.runtime.ray.machines import naming_this_machine
from ifckt_ray.runtime.ray.placement import Node, Placement
from ifckt_ray.runtime.ray.relay import Relay
from ifckt_ray.runtime.ray.stream import stream_on_ray
from ifckt_ray.utils import UserError
from ifckt_ray.utils.signals import Stopped

IDLE_SECONDS = 60
"""A group without a job ends after this long, so that its nodes can go while the last trials finish."""
SHARED_MEMORY = 0.9
"""Of its share of a GPU, a worker's tensors may fill this much. CUDA itself takes the rest."""


def serve(group: int, queue: Any, placement: Placement, relay: Relay, driver: str) -> None:
    """Run the jobs that this `group` takes from the queue. `driver` is the address of the driver's machine."""
    # Imported here, so that only the workers spend time importing timm.
    from ifckt_ray.engine.distributed import Worker
    from ifckt_ray.engine.worker import run_worker

    context, node = ray.train.get_context(), ray.get_runtime_context().get_node_id()
    rank, size, device = context.get_world_rank(), context.get_world_size(), _prepared_device(placement)
    ray.get(queue.join.remote(group, node))
    resources = next(Node.of(one["Resources"]) for one in ray.nodes() if one["NodeID"] == node)
    stream = partial(stream_on_ray, loaders=placement.loaders_on(resources))
    while pickled := _next_job(group, queue, rank, size):
        job, prefix = cloudpickle.loads(pickled)
        own = Relay(relay.queue, prefix, partial(_confirm_job, group, queue))
        # `Stopped` is no error here: that would make Ray Train kill the main rank while it saves.
        with naming_this_machine(driver), suppress(Stopped):
            if job.folder.claimed() is None:
                raise UserError(f"{job.folder.root} is not the folder that the driver sees.")
            run_worker(job, Worker(device, stream, own.show, own.warn, rank, size, own.stopping))
        if rank == 0:
            ray.get(queue.finish.remote(group))
        if device.type == "cuda":  # or the next job would fit its steps around this one's tensors
            gc.collect()
            torch.cuda.empty_cache()


def _confirm_job(group: int, queue: Any) -> None:
    """Raise an error if the queue cannot be reached, or has given this group up.

    A worker that is cut off from Ray may still reach S3. It must not save over the group that has taken its job.
    """
    if ray.get(queue.is_dismissed.remote(group)):
        raise RuntimeError("These workers were given up for lost.")


def _prepared_device(placement: Placement) -> torch.device:
    device = get_device()
    torch.set_num_threads(placement.cpus_per_worker)
    if device.type == "cuda":
        require_gpu(device)
        if placement.gpus_per_worker < 1:
            torch.cuda.set_per_process_memory_fraction(SHARED_MEMORY * placement.gpus_per_worker, device)
    return device


def _next_job(group: int, queue: Any, rank: int, size: int) -> bytes | None:
    """Return the same job on every rank, or None if none has come for `IDLE_SECONDS`."""
    taken: list[bytes | None] = [None]
    deadline = time.monotonic() + IDLE_SECONDS
    while rank == 0 and (taken := [ray.get(queue.take.remote(group))]) == [None] and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    if size > 1:
        dist.broadcast_object_list(taken, src=0)
    return taken[0]
