"""What a run writes down as it trains: progress, ``metrics.jsonl``, checkpoints and finished stages."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from ifckt_ray.config.stages import StageId, warms_up_without_graph
from ifckt_ray.console import Update
from ifckt_ray.engine.job import Job
from ifckt_ray.engine.shared_stages import find_stage, shared_stages, store_stage
from ifckt_ray.engine.stages import Stage
from ifckt_ray.engine.state import TrainState
from ifckt_ray.engine.world import World
from ifckt_ray.errors import NEW_SETTINGS, TrainingError
from ifckt_ray.runs.checkpoints import Checkpoints
from ifckt_ray.runs.tensorboard import write_events
from ifckt_ray.stopping import Stopped


class Journal:
    def __init__(self, state: TrainState, job: Job, world: World) -> None:
        self._state, self._job, self._world = state, job, world
        self._checkpoints = Checkpoints(job.folder.root)
        self._pending: dict[str, list[Tensor]] = defaultdict(list)
        self._rows: list[dict[str, Any]] = []
        self._rows_saved = 0
        self._stage = self._note = ""
        self._clock = time.monotonic()

    def resume(self) -> None:
        """Go to the newest checkpoint, forgetting the rows after it; without one, to the latest shared stage."""
        if (saved := self._checkpoints.newest(self._world.warn)) is not None:
            self._state.load_state_dict(saved)
            self._rows = [row for row in self._job.folder.metrics() if row["step"] <= self._state.step]
            self._rows_saved = len(self._rows)
            self._world.show(Update("resuming after step", self._state.step, self._state.step))
            return
        for stage in shared_stages(self._job):
            saved = find_stage(stage, self._job, self._world.warn)
            # Another run may store it just now, between two workers' looks.
            if self._world.unanimous(saved is not None) and saved is not None:
                self._take_over(stage, saved)
                return

    def record(self, stage: Stage, values: dict[str, Tensor]) -> None:
        """Note a finished step. Values stay on the device until a row is due."""
        step, train, self._stage = self._state.step, self._job.cfg.train, stage.name
        for name, value in values.items():
            self._pending[name].append(value.detach())
        saves = step % train.checkpoint_every == 0 or step == stage.steps.stop
        if logs := saves or step % train.log_every == 0:
            self._write_row()
        if self._world.leads and step == stage.steps.stop and stage.id in shared_stages(self._job):
            store_stage(stage.id, self._job, self._state.state_dict() | {"rows": self._rows})
        if saves:
            self._save()
        self._world.show(Update(stage.name, step - stage.steps.start, len(stage.steps), self._note))
        if logs or self._world.size == 1 or self._world.device.type == "cpu":  # else agreeing would stall the GPUs
            self._world.stop_if_asked()

    @contextmanager
    def saving_if_stopped(self) -> Iterator[None]:
        try:
            yield
        except Stopped:
            if self._pending:
                self._write_row()
            if self._stage:
                self._save()
            raise

    def tick(self) -> float:
        """The seconds that the run has taken, over all its resumptions."""
        before, self._clock = self._clock, time.monotonic()
        self._state.seconds += self._clock - before
        return round(self._state.seconds, 1)

    def _take_over(self, stage: StageId, saved: dict[str, Any]) -> None:
        self._state.take_over(saved, stage != StageId.WARM_UP or not warms_up_without_graph(self._job.cfg))
        self._rows = [row | {"seconds": 0} for row in saved["rows"]]
        self._world.show(Update(f"reusing up to {stage.title}", saved["step"], saved["step"]))
        if self._world.leads:
            self._job.folder.write_metrics(self._rows)

    def _save(self) -> None:
        if self._world.leads:
            write_events(self._job.folder.root, self._rows[self._rows_saved :])
            self._rows_saved = len(self._rows)
            self._checkpoints.save(self._state.step, self._state.state_dict())

    def _write_row(self) -> None:
        """Every worker sees the same means, so all stop together, and before a bad state is saved."""
        step = self._state.step
        stacked = torch.stack([torch.stack(values).mean() for values in self._pending.values()])
        means = dict(zip(self._pending, self._world.mean(stacked).tolist(), strict=True))
        self._pending.clear()
        if broken := [name for name, value in means.items() if not math.isfinite(value)]:
            raise TrainingError(
                f"Training diverged in {self._stage}, by step {step}: {', '.join(broken)} not finite. "
                f"The last good checkpoint is kept. Lower train.lr or train.warmup_lr {NEW_SETTINGS}."
            )
        self._note = f"density loss {means['density']:.3g}"
        self._rows.append({"step": step, "stage": self._stage, "seconds": self.tick(), **means})
        if self._world.leads:
            self._job.folder.write_metrics(self._rows)
