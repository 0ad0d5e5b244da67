"""The schedule of a run: which objective trains which steps, and at what learning rate."""

import math
from typing import NamedTuple

from ifckt_ray.config import Config, StageId
from ifckt_ray.config.stages import OBJECTIVE_KEYS, steps_of
from ifckt_ray.engine.objectives import Objective, Recipe, recipe_of
from ifckt_ray.runs.user_code import NO_CODE, UserCode

RAMP = 0.05
"""The share of a stage over which the cosine schedule's rate rises from zero."""
SETTLING = 0.2


class Stage(NamedTuple):
    id: StageId
    name: str
    steps: range
    objective: type[Objective]
    recipe: Recipe
    peak_rate: float
    cosine: bool

    def settles(self, step: int) -> bool:
        """Return whether batch norm's statistics are fixed by now, so that the weights come to fit those that count."""
        return self.id == StageId.ENHANCEMENT and step >= self.steps.stop - SETTLING * len(self.steps)

    def rate(self, step: int) -> float:
        if not self.cosine:
            return self.peak_rate
        done, total = step - self.steps.start, len(self.steps)
        return self.peak_rate * min(1, (done + 1) / (RAMP * total)) * (1 + math.cos(math.pi * done / total)) / 2


def schedule(cfg: Config, code: UserCode = NO_CODE) -> list[Stage]:
    stages, recipe, settings = [], recipe_of(cfg), cfg.flat()
    for stage, steps in steps_of(cfg).items():
        name = stage.title if cfg.adapts else stage.title.replace("stage", "source only")
        trains_as = stage if cfg.adapts else StageId.WARM_UP
        own = settings[OBJECTIVE_KEYS[trains_as]]
        objective = code.find(own) if own else recipe.objectives[trains_as]
        rate = cfg.train.warmup_lr if stage == StageId.WARM_UP else cfg.train.lr
        stages.append(Stage(stage, name, steps, objective, recipe, rate, cfg.train.schedule == "cosine"))
    return stages
