"""``--dry-run``: what a search would train, where, and at what cost. It runs the checks, and writes no output."""

from collections.abc import Iterator
from functools import partial

from ifckt_ray.config import Config, StageId
from ifckt_ray.config.stages import steps_of
from ifckt_ray.runs.folder import SearchFolder
from ifckt_ray.runs.results import PlannedStage, SearchPlan
from ifckt_ray.runtime.cost.estimate import SearchWork, estimate_search
from ifckt_ray.runtime.preflight import preflight
from ifckt_ray.tune import pruning, sharing
from ifckt_ray.tune.default_spaces import space_of_search
from ifckt_ray.tune.space import Space, SpaceLike


def plan_search(cfg: Config, space: SpaceLike = None, replace: bool = False) -> SearchPlan:
    space_of = partial(space_of_search, space, replace)
    with preflight(cfg, SearchFolder, replace, lambda cfg: space_of(cfg).extremes(cfg)) as plan:
        cfg, searched = plan.cfg, space_of(plan.cfg)
        at_once, first = sharing.max_concurrent(searched, cfg), searched.configure(cfg, searched.first(cfg))
        resources, stages, expected = plan.runtime.describe(cfg, at_once), [], dict.fromkeys(StageId, 0)
        for stage, name, share, times in _trainings(searched, cfg):
            lengths = [len(steps_of(sharing.shortened(one, searched, share))[stage]) for one in searched.extremes(cfg)]
            keys = sharing.keys_by_stage(searched, cfg)[stage] if name == stage.title else []
            if max(lengths) or name == stage.title:
                stages.append(PlannedStage(name=name, steps=max(lengths), times=times, searched=keys))
            expected[stage] += times * (min(lengths) + max(lengths)) // 2
        models = searched.trials(cfg) + _repeated(searched, cfg) + _finalists(searched, cfg)
        cost = estimate_search(plan, SearchWork(first, expected, models, at_once))
    if cfg.has_baseline:
        own = searched.first_steps(cfg)
        after_warm_up = len(own[StageId.ALIGNMENT]) + len(own[StageId.ENHANCEMENT])
        stages.append(PlannedStage(name="unadapted", steps=after_warm_up, times=1, searched=[]))
    return SearchPlan(
        preset=str(cfg.preset),
        trials=searched.trials(cfg),
        hours=cfg.search.hours,
        early_stopping=pruning.can_stop(cfg),
        stages=stages,
        most_steps=sum(stage.steps * stage.times for stage in stages),
        resources=resources,
        **dict(cost),
    )


def _trainings(space: Space, cfg: Config) -> Iterator[tuple[StageId, str, float, int]]:
    """Yield each stage of the trials and of the finals: its name, its share of the steps, and how often it trains."""
    common, repeated = sharing.common_stages(space, cfg), _repeated(space, cfg)
    for stage in StageId:
        yield stage, stage.title, cfg.search.screening, _times(stage, space, cfg)
    for stage in StageId if repeated else ():
        yield stage, f"{stage.title}, again", cfg.search.screening, 1 if stage in common else repeated
    for stage in StageId if _finalists(space, cfg) else ():
        if stage not in common:
            yield stage, f"{stage.title}, in full", 1, _finalists(space, cfg)


def _repeated(space: Space, cfg: Config) -> int:
    """Return the most trials that train again with another seed: the leaders, and the defaults."""
    leaders = min(cfg.search.confirm, space.trials(cfg) - 1)
    return leaders and leaders + 1


def _finalists(space: Space, cfg: Config) -> int:
    """Return the most trials that train at full length after screening: the best, and the defaults."""
    return min(2, space.trials(cfg)) if cfg.search.screening < 1 else 0


def _times(stage: StageId, space: Space, cfg: Config) -> int:
    if stage in sharing.common_stages(space, cfg):
        return 1
    inherited = stage != StageId.ENHANCEMENT and sharing.has_two_phases(space, cfg)
    inherited &= bool(pruning.after_stage_one(cfg))
    return sharing.exploring_trials(cfg) if inherited else space.trials(cfg)
