"""Where a job trains, in this process or on Ray, and the checks that come before it."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from ifckt_ray.config import Config
from ifckt_ray.runs.user_code import UserCode
from ifckt_ray.utils import UserError
from ifckt_ray.utils.signals import StopRequest

if TYPE_CHECKING:  # Ray Data's tasks import this package too, and should start quickly
    from ifckt_ray.engine.job import Job
    from ifckt_ray.teaching.asking import Work


class Capacity(NamedTuple):
    """How much a runtime does at a time. Workers that share a core count as fractions."""

    threads: int
    """Those of one worker."""
    cores: float
    """What one worker and its loaders have."""
    workers: float = 1
    runs: int = 1
    labellers: float = 1


class Runtime(Protocol):
    """The interface to the place where jobs train. Nothing starts before `start`, `train` or `map`."""

    stop: StopRequest

    def has_gpus(self) -> bool:
        """Return whether there are GPUs, or an autoscaler can add some."""

    def on_cluster(self) -> bool:
        """Return whether this runtime is connected to a running Ray cluster."""

    def check(self, cfg: Config) -> None:
        """Raise `UserError` if the run could never get its resources."""

    def check_code(self, code: UserCode) -> None:
        """Raise `UserError` if another machine that is up cannot import the user's classes."""

    def describe(self, cfg: Config, runs: int) -> str:
        """Describe where `runs` runs would train, and how many at a time."""

    def capacity(self, cfg: Config, runs: int) -> Capacity:
        """Return how much it would do at a time, with room for up to `runs` runs."""

    def start(self, cfg: Config, runs: int) -> object:
        """Get ready for `runs` runs at a time. Without this call, there is room for one."""

    def map(self, cfg: Config, work: "Work", items: Sequence[Any]) -> Iterator[Any]:
        """Yield `work(item, device)` for each item, in order."""

    def train(self, job: "Job") -> None:
        """Call `run_worker` on every rank, and return when the job has its result."""

    def close(self) -> None:
        """Shut down what this runtime itself started."""


def open_runtime(cfg: Config, callbacks: Sequence[Any] = ()) -> Runtime:
    if cfg.runtime == "local":
        if callbacks:
            raise UserError("callbacks: they are Ray Tune's, and runtime=local starts no Ray. Set runtime=ray.")
        from ifckt_ray.runtime.local import LocalRuntime

        return LocalRuntime()
    try:
        from ifckt_ray.runtime.ray.runtime import RayRuntime
    except ImportError as error:
        raise UserError(f"runtime: Ray cannot be imported ({error}). Install it, or set runtime=local.") from None
    return RayRuntime(callbacks)
