"""``runtime=local``: the engine in this process, on one device, with threads to load its batches."""

from functools import partial
from typing import Any

import torch

from ifckt_ray.config import Config
from ifckt_ray.engine.distributed import Worker
from ifckt_ray.engine.job import Job
from ifckt_ray.engine.worker import run_worker
from ifckt_ray.model.devices import require_gpu
from ifckt_ray.utils import UserError, log, progress
from ifckt_ray.utils.prefetch import parallel_map
from ifckt_ray.utils.signals import StopRequest

stream_on_threads = partial(parallel_map, share=0.5)


class LocalRuntime:
    def __init__(self) -> None:
        self.stop, self._kept = StopRequest(), dict[object, Any]()

    def has_gpus(self) -> bool:
        return torch.cuda.is_available()

    def on_cluster(self) -> bool:
        return False

    def check(self, cfg: Config) -> None:
        if cfg.gpus_per_worker and not self.has_gpus():
            raise UserError("gpus_per_worker: this machine has no GPU. Set gpus_per_worker=0.")
        if cfg.gpus_per_worker:
            require_gpu()
        if cfg.workers > 1:
            log.info(f"runtime=local is one process: it takes the whole batch of all {cfg.workers} workers.")

    def describe(self, cfg: Config, runs: int) -> str:
        return f"one trial at a time, in this process, on {'a GPU' if cfg.gpus_per_worker else 'the CPU'}"

    def train(self, job: Job) -> None:
        device, threads = torch.device("cuda" if job.cfg.gpus_per_worker else "cpu"), torch.get_num_threads()
        torch.set_num_threads(job.cfg.cpus_per_worker or threads)
        try:
            with self.stop.on_signals(), progress() as show:
                worker = Worker(device, stream_on_threads, show, log.warning, stopping=self.stop.asked, kept=self._kept)
                run_worker(job, worker)
        finally:
            torch.set_num_threads(threads)

    def close(self) -> None:
        self._kept.clear()
