"""``runtime=local``: the engine in this process, on one device, with threads to load its batches."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch

from ifckt_ray.config import Config
from ifckt_ray.engine.distributed import Worker
from ifckt_ray.engine.job import Job
from ifckt_ray.engine.worker import run_worker
from ifckt_ray.model.devices import require_gpu
from ifckt_ray.runs.user_code import UserCode
from ifckt_ray.runtime import Capacity
from ifckt_ray.teaching.asking import Work
from ifckt_ray.utils import UserError, log, progress
from ifckt_ray.utils.prefetch import parallel_map
from ifckt_ray.utils.signals import StopRequest
from ifckt_ray.utils.threads import usable_cores

stream_on_threads = partial(parallel_map, share=0.5)


class LocalRuntime:
    def __init__(self) -> None:
        self.stop = StopRequest()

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

    def check_code(self, code: UserCode) -> None:
        """There is no other machine."""

    def describe(self, cfg: Config, runs: int) -> str:
        return f"one trial at a time, in this process, on {'a GPU' if cfg.gpus_per_worker else 'the CPU'}"

    def capacity(self, cfg: Config, runs: int) -> Capacity:
        return Capacity(cfg.cpus_per_worker or torch.get_num_threads(), usable_cores())

    def start(self, cfg: Config, runs: int) -> None:
        """There is nothing to start."""

    def map(self, cfg: Config, work: Work, items: Sequence[Any]) -> Iterator[Any]:
        with self._device(cfg) as device:
            yield from (work(item, device) for item in items)

    def train(self, job: Job) -> None:
        with self._device(job.cfg) as device, self.stop.on_signals(), progress() as show:
            run_worker(job, Worker(device, stream_on_threads, show, log.warning, stopping=self.stop.asked))

    def close(self) -> None:
        """There is nothing to end."""

    @contextmanager
    def _device(self, cfg: Config) -> Iterator[torch.device]:
        threads = torch.get_num_threads()
        torch.set_num_threads(cfg.cpus_per_worker or threads)
        try:
            yield torch.device("cuda" if cfg.gpus_per_worker else "cpu")
        finally:
            torch.set_num_threads(threads)
