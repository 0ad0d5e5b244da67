"""Where a job trains: in this process, or on Ray."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from ifckt_ray.config import Config
from ifckt_ray.console import progress, say
from ifckt_ray.engine.job import Job
from ifckt_ray.errors import UserError
from ifckt_ray.stopping import Stop

if TYPE_CHECKING:
    from ifckt_ray.on_ray.runtime import RayRuntime


class LocalRuntime:
    """`RayRuntime` has these methods too."""

    def __init__(self) -> None:
        self.stop = Stop()

    def has_gpus(self) -> bool:
        """Whether there are GPUs, or can be. Starts nothing."""
        import torch

        return torch.cuda.is_available()

    def check(self, cfg: Config) -> None:
        """Refuse a run that could never get its resources. Starts nothing."""
        if cfg.gpus_per_worker and not self.has_gpus():
            raise UserError("gpus_per_worker: this machine has no GPU. Set gpus_per_worker=0.")
        if cfg.workers > 1:
            say(f"runtime=local is one process: it takes the whole batch of all {cfg.workers} workers.")

    def describe(self, cfg: Config, runs: int) -> str:
        """Where `runs` would train. Starts nothing."""
        return f"one trial at a time, in this process, on {'a GPU' if cfg.gpus_per_worker else 'the CPU'}"

    def train(self, job: Job) -> None:
        """Return once the job's candidate has its result."""
        from ifckt_ray.engine.local import train_locally

        with self.stop.heeded(), progress() as show:
            train_locally(job, show, self.stop.asked)


@contextmanager
def open_runtime(cfg: Config) -> Iterator["LocalRuntime | RayRuntime"]:
    if cfg.runtime == "local":
        yield LocalRuntime()
        return
    try:
        from ifckt_ray.on_ray.runtime import RayRuntime
    except ImportError as error:
        raise UserError(f"runtime: Ray cannot be imported ({error}). Install it, or set runtime=local.") from None
    with closing(RayRuntime()) as runtime:
        yield runtime
