"""The plan of a run: which objective trains which steps, and at what rate."""

import math
from collections.abc import Callable
from typing import NamedTuple

from torch import nn

from ifckt_ray.config import Config
from ifckt_ray.config.stages import StageId, steps_of
from ifckt_ray.engine.alignment import Alignment
from ifckt_ray.engine.enhancement import Enhancement
from ifckt_ray.engine.job import Job
from ifckt_ray.engine.state import TrainState
from ifckt_ray.engine.warmup import SourceOnly
from ifckt_ray.engine.world import World

RAMP = 0.05
"""The share of a stage over which the cosine schedule's rate rises from zero."""


class Stage(NamedTuple):
    id: StageId
    name: str
    steps: range
    objective: Callable[[TrainState, Job, World], nn.Module]
    peak_rate: float
    cosine: bool

    @property
    def reads_target(self) -> bool:
        return self.objective is not SourceOnly

    def rate(self, step: int) -> float:
        if not self.cosine:
            return self.peak_rate
        done, total = step - self.steps.start, len(self.steps)
        return self.peak_rate * min(1, (done + 1) / (RAMP * total)) * (1 + math.cos(math.pi * done / total)) / 2


def plan(cfg: Config) -> list[Stage]:
    """`no-adapt` keeps the full method's steps, rates and source batches, so it is a fair baseline."""
    train, adapts = cfg.train, cfg.method.variant != "no-adapt"
    names = [stage.title for stage in StageId] if adapts else ["warm-up", "source only I", "source only II"]
    objectives = (SourceOnly, Alignment, Enhancement) if adapts else (SourceOnly,) * 3
    rates = train.warmup_lr, train.lr, train.lr
    return [
        Stage(stage, names[stage], steps, objectives[stage], rates[stage], train.schedule == "cosine")
        for stage, steps in steps_of(cfg).items()
    ]
