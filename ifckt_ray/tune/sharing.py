"""How trials share stages: which stages all have in common, and whose stage I a trial continues."""

import math
from collections.abc import Mapping, Sequence

from ifckt_ray.config import Config, StageId
from ifckt_ray.config.stages import STEP_KEYS, first_stage
from ifckt_ray.tune.pruning import after_stage_one
from ifckt_ray.tune.records import Record
from ifckt_ray.tune.space import Space

EXPLORING = 2 / 3
"""The share of the budget in which trials sample every value. Later trials sample only stage II's values."""
MAX_PARENTS = 3
MAX_RANDOM_TRIALS = 10


def keys_by_stage(space: Space, cfg: Config) -> dict[StageId, list[str]]:
    """Group the searched keys by the first stage that each one changes."""
    return {stage: [key for key in space.dimensions if first_stage(key, cfg) == stage] for stage in StageId}


def common_stages(space: Space, cfg: Config) -> list[StageId]:
    """Return the stages that are trained once for all trials."""
    return [stage for stage in StageId if stage < _first_searched(space, cfg) and cfg.search.shared_stages]


def shortened(cfg: Config, space: Space, share: float) -> Config:
    """Return a trial's config with this share of its steps. The stages that no searched key changes stay whole."""
    settings, first = cfg.flat(), _first_searched(space, cfg)
    return cfg.changed({key: math.ceil(share * settings[key]) for stage, key in STEP_KEYS.items() if stage >= first})


def _first_searched(space: Space, cfg: Config) -> StageId:
    return min((stage for stage, keys in keys_by_stage(space, cfg).items() if keys), default=StageId.ENHANCEMENT)


def has_two_phases(space: Space, cfg: Config) -> bool:
    warm_up, first, second = keys_by_stage(space, cfg).values()
    return cfg.search.shared_stages and bool(warm_up or first) and bool(second) and not space.is_grid


def exploring_trials(cfg: Config) -> int:
    return math.ceil(EXPLORING * cfg.search.trials)


def random_trials(cfg: Config) -> int:
    """Return how many trials are drawn before the sampler steers."""
    return min(max(2, cfg.search.trials // 3), MAX_RANDOM_TRIALS)


def max_concurrent(space: Space, cfg: Config) -> int:
    """Return the most trials that can run at once. Those of the second phase must wait for stage I scores.

    A sampler learns only from trials that have ended. So by default, half of those that it draws in full wait.
    """
    most = exploring_trials(cfg) if has_two_phases(space, cfg) else space.trials(cfg)
    steers = cfg.search.sampler != "random" and not space.is_grid
    return min(most, max(random_trials(cfg), most // 2)) if steers and not cfg.search.concurrent else most


def choose_parent(
    records: Sequence[Record], final: Mapping[int, float], space: Space, cfg: Config, time_spent: float
) -> int | None:
    """Return the trial whose stage I the next one continues; None while exploring, or if no stage I has a score.

    The best third of the stage I models (at most `MAX_PARENTS`) take turns. In our recipe, stage I's own score says
    little, so they are ranked by their trials' `final` scores. `time_spent` is a share of `search.hours`.
    """
    continued = sum(record.parent is not None for record in records)
    exploring = len(records) - continued < exploring_trials(cfg) and time_spent < EXPLORING
    if exploring or not has_two_phases(space, cfg):
        return None
    ranked = sorted(
        (verdict.score, number)
        for number, record in enumerate(records)
        for milestone in after_stage_one(shortened(space.configure(cfg, record.params), space, record.screening))
        if (verdict := record.milestones.get(str(milestone))) and verdict.score is not None
    )
    if cfg.taught:
        ranked = sorted((final[number], number) for _, number in ranked if final.get(number, math.inf) < math.inf)
    best = ranked[: min(max(1, len(ranked) // 3), MAX_PARENTS)]
    return best[continued % len(best)][1] if best else None
