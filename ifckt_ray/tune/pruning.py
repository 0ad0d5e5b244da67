"""ASHA, with Optuna's pruner: a trial continues at a milestone if it is in the best third of those that reached it.

The engine calls the pruner between steps and exits by itself: nothing is killed, and all runtimes prune alike.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import optuna

from ifckt_ray.config import Config, StageId
from ifckt_ray.config.stages import steps_of
from ifckt_ray.engine.job import Milestone
from ifckt_ray.tune.records import Records, Verdict

REDUCTION = 3
"""One trial in this many continues. This many must reach a milestone before any is pruned there."""
FEWEST_STEPS = 200
"""A second milestone within a stage must have this many steps before it, or it would cost more than it saves."""


def can_stop(cfg: Config) -> bool:
    return cfg.search.early_stopping and cfg.search.trials > REDUCTION


def after_stage_one(cfg: Config) -> list[Milestone]:
    """Return the milestone at the end of stage I, if stage II follows."""
    _, first, second = steps_of(cfg).values()
    return [Milestone(first.stop, StageId.ALIGNMENT)] if first and second and cfg.adapts else []


def within_longer_stage(cfg: Config) -> list[Milestone]:
    """Return a milestone a third into the longer of stages I and II. A long stage has one more, a ninth into it."""
    steps = steps_of(cfg)
    stage = max((StageId.ENHANCEMENT, StageId.ALIGNMENT), key=lambda stage: len(steps[stage]))
    third = len(steps[stage]) // REDUCTION
    rungs = [third // REDUCTION, third] if third // REDUCTION >= FEWEST_STEPS else [third]
    return [Milestone(steps[stage].start + rung, stage) for rung in rungs if rung and cfg.adapts]


@dataclass(frozen=True)
class Pruner:
    records: Records
    number: int
    may_stop: bool

    def __call__(self, milestone: Milestone, score: float | None) -> bool:
        """Record the score, and return whether the trial continues. A repeated call returns the same answer."""
        record, name = self.records.read(self.number), str(milestone)
        if name not in record.milestones:
            rivals = [other.milestones[name].score for other in self.records.all() if name in other.milestones]
            record.milestones[name] = Verdict(score=score, goes_on=not self.may_stop or promoted(score, rivals))
            self.records.write(self.number, record)
        return record.milestones[name].goes_on


def promoted(score: float | None, rivals: Sequence[float | None]) -> bool:
    """Return whether `score` passes one ASHA rung. Replaying the `rivals` makes it work on any node or restart."""
    pruner = optuna.pruners.SuccessiveHalvingPruner(min_resource=1, reduction_factor=REDUCTION)
    study = optuna.create_study(pruner=pruner, sampler=optuna.samplers.RandomSampler())
    for value in (*rivals, score):
        trial = study.ask()
        trial.report(math.inf if value is None else value, step=1)
        pruned = trial.should_prune()
    return len(rivals) < REDUCTION or not pruned
