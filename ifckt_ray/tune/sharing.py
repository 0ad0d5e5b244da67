"""How a search makes use of its stages: what all trials have in common, and which stage I a trial continues."""

import math
from collections.abc import Sequence

from ifckt_ray.config import Config, StageId
from ifckt_ray.config.stages import first_stage
from ifckt_ray.tune.pruning import after_stage_one
from ifckt_ray.tune.records import Record
from ifckt_ray.tune.space import Space

EXPLORING = 2 / 3
"""The share of the budget in which trials draw every value. Later ones draw only stage II's."""
MAX_PARENTS = 3


def keys_by_stage(space: Space, cfg: Config) -> dict[StageId, list[str]]:
    """The searched keys, each under the first stage that it changes."""
    return {stage: [key for key in space.dimensions if first_stage(key, cfg) == stage] for stage in StageId}


def common_stages(space: Space, cfg: Config) -> list[StageId]:
    """Those that are trained once for all trials."""
    searched = [stage for stage, keys in keys_by_stage(space, cfg).items() if keys]
    first = min(searched, default=StageId.ENHANCEMENT)
    return [stage for stage in StageId if stage < first and cfg.search.shared_stages]


def has_two_phases(space: Space, cfg: Config) -> bool:
    warm_up, first, second = keys_by_stage(space, cfg).values()
    return cfg.search.shared_stages and bool(warm_up or first) and bool(second)


def exploring_trials(cfg: Config) -> int:
    return math.ceil(EXPLORING * cfg.search.trials)


def max_concurrent(space: Space, cfg: Config) -> int:
    """A trial of the second phase must wait for stage I scores, however large the cluster."""
    return exploring_trials(cfg) if has_two_phases(space, cfg) else cfg.search.trials


def choose_parent(records: Sequence[Record], space: Space, cfg: Config, time_spent: float) -> int | None:
    """The trial whose stage I the next one continues; None while exploring, or if no stage I has a score yet.

    The best third of the stage I models take turns. `time_spent` is a share of `search.hours`.
    """
    continued = sum(record.parent is not None for record in records)
    exploring = len(records) - continued < exploring_trials(cfg) and time_spent < EXPLORING
    if exploring or not has_two_phases(space, cfg):
        return None
    ranked = sorted(
        (verdict.score, number)
        for number, record in enumerate(records)
        for milestone in after_stage_one(space.configure(cfg, record.params))
        if (verdict := record.milestones.get(str(milestone))) and verdict.score is not None
    )
    best = ranked[: min(max(1, len(ranked) // 3), MAX_PARENTS)]
    return best[continued % len(best)][1] if best else None
