"""``runtime=local``: the engine in this process, on one device, with threads to load its batches."""

from collections.abc import Callable, Iterator

import torch

from ifckt_ray.console import Show, warn
from ifckt_ray.data.ahead import map_on_cores
from ifckt_ray.data.batches import Row
from ifckt_ray.engine.job import Job
from ifckt_ray.engine.worker import run_worker
from ifckt_ray.engine.world import World


def train_locally(job: Job, show: Show, stopping: Callable[[], bool]) -> None:
    device = torch.device("cuda" if job.cfg.gpus_per_worker else "cpu")
    threads = torch.get_num_threads()
    torch.set_num_threads(job.cfg.cpus_per_worker or threads)
    try:
        run_worker(job, World(device, stream_on_threads, show, warn, stopping=stopping))
    finally:
        torch.set_num_threads(threads)


def stream_on_threads(load: Callable[[int], Row], items: range) -> Iterator[Row]:
    return map_on_cores(load, items, share=0.5)
