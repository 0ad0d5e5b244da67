"""Where a job trains: in this process, or on Ray."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Protocol

from ifckt_ray.config import Config
from ifckt_ray.console import progress, say
from ifckt_ray.engine.job import Job
from ifckt_ray.errors import UserError


class Runtime(Protocol):
    def has_gpus(self) -> bool:
        """Whether there are GPUs, or can be. Starts nothing."""

    def check(self, cfg: Config) -> None:
        """Refuse a run that could never get its resources. Starts nothing."""

    def train(self, job: Job) -> None:
        """Return once the job's folder holds its result."""


class LocalRuntime:
    def has_gpus(self) -> bool:
        import torch

        return torch.cuda.is_available()

    def check(self, cfg: Config) -> None:
        if cfg.gpus_per_worker and not self.has_gpus():
            raise UserError("gpus_per_worker: this machine has no GPU. Set gpus_per_worker=0.")
        if cfg.workers > 1:
            say(f"runtime=local is one process: it takes the whole batch of all {cfg.workers} workers.")

    def train(self, job: Job) -> None:
        from ifckt_ray.engine.local import train_locally

        with progress() as show:
            train_locally(job, show)


@contextmanager
def open_runtime(cfg: Config) -> Iterator[Runtime]:
    if cfg.runtime == "local":
        yield LocalRuntime()
        return
    try:
        from ifckt_ray.on_ray.runtime import RayRuntime
    except ImportError as error:
        raise UserError(f"runtime: Ray cannot be imported ({error}). Install it, or set runtime=local.") from None
    with closing(RayRuntime()) as runtime:
        yield runtime
