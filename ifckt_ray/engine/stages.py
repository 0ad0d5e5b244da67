"""The plan of a run: which objective trains which steps, and at what rate."""

import math
from collections.abc import Callable
from typing import NamedTuple

from torch import nn

from ifckt_ray.config import Config
from ifckt_ray.engine.alignment import Alignment
from ifckt_ray.engine.enhancement import Enhancement
from ifckt_ray.engine.job import Job
from ifckt_ray.engine.state import TrainState
from ifckt_ray.engine.warmup import SourceOnly
from ifckt_ray.engine.world import World

RAMP = 0.05
"""The share of a stage over which the cosine schedule's rate rises from zero."""


class Stage(NamedTuple):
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
    train, variant = cfg.train, cfg.method.variant
    adapts, cosine = variant != "no-adapt", train.schedule == "cosine"
    warm = train.warmup_steps
    aligned = warm + train.stage1_steps
    end = aligned + (0 if variant == "ifckt" else train.stage2_steps)
    names = ("stage I", "stage II") if adapts else ("source only I", "source only II")
    return [
        Stage("warm-up", range(warm), SourceOnly, train.warmup_lr, cosine),
        Stage(names[0], range(warm, aligned), Alignment if adapts else SourceOnly, train.lr, cosine),
        Stage(names[1], range(aligned, end), Enhancement if adapts else SourceOnly, train.lr, cosine),
    ]
