"""What a run writes down as it trains: progress, ``metrics.jsonl`` and checkpoints."""

import copy
import math
import time
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

from ifckt_ray.console import Update
from ifckt_ray.engine.job import Job
from ifckt_ray.engine.stages import Stage
from ifckt_ray.engine.state import TrainState
from ifckt_ray.engine.world import World
from ifckt_ray.errors import TrainingError
from ifckt_ray.runs.checkpoints import Checkpoints


class Journal:
    def __init__(self, state: TrainState, job: Job, world: World) -> None:
        self._state, self._job, self._world = state, job, world
        self._checkpoints = Checkpoints(job.folder.root)
        self._pending: dict[str, list[Tensor]] = defaultdict(list)
        self._rows: list[dict[str, Any]] = []
        self._note = ""
        self._clock = time.monotonic()

    def branch_from(self, other: "Journal") -> None:
        """Start where another run stands, as if this one had taken its steps."""
        self._state.load_state_dict(copy.deepcopy(other._state.state_dict()))
        self._rows = list(other._rows)

    def resume(self) -> None:
        """Go back to the newest checkpoint, and forget the rows after it, which will be written again."""
        saved = self._checkpoints.newest(self._world.on_warning if self._world.leads else lambda _: None)
        if saved is not None:
            self._state.load_state_dict(saved)
            self._rows = [row for row in self._job.folder.metrics() if row["step"] <= self._state.step]

    def record(self, stage: Stage, values: dict[str, Tensor]) -> None:
        """Note a finished step. Values stay on the device until a row is due."""
        step, train = self._state.step, self._job.cfg.train
        for name, value in values.items():
            self._pending[name].append(value.detach())
        saves = step % train.checkpoint_every == 0 or step == stage.steps.stop
        if saves or step % train.log_every == 0:
            self._write_row(stage)
        if saves and self._world.leads:
            self._checkpoints.save(step, self._state.state_dict())
        self._world.show(Update(stage.name, step - stage.steps.start, len(stage.steps), self._note))

    def tick(self) -> float:
        """The seconds that the run has taken, over all its resumptions."""
        before, self._clock = self._clock, time.monotonic()
        self._state.seconds += self._clock - before
        return round(self._state.seconds, 1)

    def _write_row(self, stage: Stage) -> None:
        """Every worker sees the same means, so all stop together, and before a bad state is saved."""
        step = self._state.step
        stacked = torch.stack([torch.stack(values).mean() for values in self._pending.values()])
        means = dict(zip(self._pending, self._world.mean(stacked).tolist(), strict=True))
        self._pending.clear()
        if broken := [name for name, value in means.items() if not math.isfinite(value)]:
            raise TrainingError(
                f"Training diverged in {stage.name}, by step {step}: {', '.join(broken)} not finite. "
                "The last good checkpoint is kept. Try a lower train.lr or train.warmup_lr."
            )
        self._note = f"density loss {means['density']:.3g}"
        self._rows.append({"step": step, "stage": stage.name, "seconds": self.tick(), **means})
        if self._world.leads:
            self._job.folder.write_metrics(self._rows)
