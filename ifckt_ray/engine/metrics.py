"""Averages the losses over steps and workers, and writes them to ``metrics.jsonl``."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, TypeVar

import torch
from torch import Tensor

from ifckt_ray.engine.distributed import Worker
from ifckt_ray.engine.job import Job
from ifckt_ray.engine.state import TrainState
from ifckt_ray.utils import TrainingError
from ifckt_ray.utils.errors import NEW_SETTINGS

T = TypeVar("T")
SPEED = ("crops_per_second", "data_wait", "gpu_gib")
"""The fields of a row that depend on the machine, as `seconds` does."""


class MetricsLogger:
    def __init__(self, state: TrainState, job: Job, worker: Worker) -> None:
        self._state, self._folder, self._worker = state, job.folder, worker
        self._pending: dict[str, list[Tensor]] = defaultdict(list)
        self._stage, self._clock = "", time.monotonic()
        self._batch_size, self._steps, self._waited, self._since = job.cfg.train.batch_size, 0, 0.0, self._clock
        self.rows: list[dict[str, Any]] = []
        self.note = ""
        """The latest loss, for the progress bar."""

    def timed(self, batches: Iterator[T]) -> Iterator[T]:
        """Yield a stage's batches. Count them as steps, and add up the time spent waiting for them."""
        self._since = asked = time.monotonic()
        for batch in batches:
            self._steps, self._waited = self._steps + 1, self._waited + time.monotonic() - asked
            yield batch
            asked = time.monotonic()

    def add(self, stage: str, values: dict[str, Tensor]) -> None:
        """Collect the values of a step, or of a part. They stay on the device, so the step does not wait for a GPU."""
        self._stage = stage
        for name, value in values.items():
            self._pending[name].append(value.detach())

    def log(self) -> None:
        """Write the means of the collected values as a row. Raise `TrainingError` if one is not finite.

        Every worker gets the same means, so all stop together, and before a bad state is saved.
        """
        if not self._pending:
            return
        stacked = torch.stack([torch.stack(values).sum() / self._steps for values in self._pending.values()])
        means = dict(zip(self._pending, self._worker.mean(stacked).tolist(), strict=True))
        self._pending.clear()
        if broken := [name for name, value in means.items() if not math.isfinite(value)]:
            raise TrainingError(
                f"Training diverged in {self._stage}, by step {self._state.step}: {', '.join(broken)} not finite. "
                f"The last good checkpoint is kept. Lower train.lr or train.warmup_lr {NEW_SETTINGS}."
            )
        shown = next((name for name in ("density", "pseudo_label") if name in means), None)
        self.note = f"{shown.replace('_', '-')} loss {means[shown]:.3g}" if shown else ""
        row = {"step": self._state.step, "stage": self._stage, "seconds": self.seconds(), **means, **self._speed()}
        self.write([*self.rows, row])

    def _speed(self) -> dict[str, float]:
        """Return, since the last row: all workers' crops a second in one domain, and this one's wait and memory."""
        device, elapsed = self._worker.device, max(time.monotonic() - self._since, 1e-6)
        speed = {"crops_per_second": self._steps * self._batch_size / elapsed, "data_wait": self._waited / elapsed}
        if device.type == "cuda":
            speed["gpu_gib"] = torch.cuda.max_memory_allocated(device) / 2**30
            torch.cuda.reset_peak_memory_stats(device)
        self._steps, self._waited, self._since = 0, 0.0, time.monotonic()
        return {name: round(value, 3) for name, value in speed.items()}

    def write(self, rows: list[dict[str, Any]]) -> None:
        self.rows = rows
        if self._worker.is_main:
            self._folder.write_metrics(rows)

    def seconds(self) -> float:
        """Return the time that the run has taken, over all its resumptions."""
        before, self._clock = self._clock, time.monotonic()
        self._state.seconds += self._clock - before
        return round(self._state.seconds, 1)
