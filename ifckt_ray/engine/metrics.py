"""Averages the losses over steps and workers, and writes them to ``metrics.jsonl``."""

import math
import time
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

from ifckt_ray.engine.distributed import Worker
from ifckt_ray.engine.job import Job
from ifckt_ray.engine.state import TrainState
from ifckt_ray.utils import TrainingError
from ifckt_ray.utils.errors import NEW_SETTINGS


class MetricsLogger:
    def __init__(self, state: TrainState, job: Job, worker: Worker) -> None:
        self._state, self._folder, self._worker = state, job.folder, worker
        self._pending: dict[str, list[Tensor]] = defaultdict(list)
        self._stage, self._clock = "", time.monotonic()
        self.rows: list[dict[str, Any]] = []
        self.note = ""
        """The latest loss, for the progress bar."""

    def add(self, stage: str, values: dict[str, Tensor]) -> None:
        """Collect one step's values. They stay on the device, so that the step does not wait for a GPU."""
        self._stage = stage
        for name, value in values.items():
            self._pending[name].append(value.detach())

    def log(self) -> None:
        """Write the means of the collected values as a row. Raise `TrainingError` if one is not finite.

        Every worker gets the same means, so all stop together, and before a bad state is saved.
        """
        if not self._pending:
            return
        stacked = torch.stack([torch.stack(values).mean() for values in self._pending.values()])
        means = dict(zip(self._pending, self._worker.mean(stacked).tolist(), strict=True))
        self._pending.clear()
        if broken := [name for name, value in means.items() if not math.isfinite(value)]:
            raise TrainingError(
                f"Training diverged in {self._stage}, by step {self._state.step}: {', '.join(broken)} not finite. "
                f"The last good checkpoint is kept. Lower train.lr or train.warmup_lr {NEW_SETTINGS}."
            )
        self.note = f"density loss {means['density']:.3g}" if "density" in means else ""
        self.write([*self.rows, {"step": self._state.step, "stage": self._stage, "seconds": self.seconds(), **means}])

    def write(self, rows: list[dict[str, Any]]) -> None:
        self.rows = rows
        if self._worker.is_main:
            self._folder.write_metrics(rows)

    def seconds(self) -> float:
        """Return the time that the run has taken, over all its resumptions."""
        before, self._clock = self._clock, time.monotonic()
        self._state.seconds += self._clock - before
        return round(self._state.seconds, 1)
