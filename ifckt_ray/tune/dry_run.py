"""``--dry-run``: what a search would train, where, and at what cost. It runs the checks, and writes no output."""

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
        searched = space_of(plan.cfg)
        cfg, extremes = plan.cfg, searched.extremes(plan.cfg)
        resources = plan.runtime.describe(cfg, sharing.max_concurrent(searched, cfg))
        steps = {stage: max(len(steps_of(extreme)[stage]) for extreme in extremes) for stage in StageId}
        keys = sharing.keys_by_stage(searched, cfg)
        stages = [
            PlannedStage(name=stage.title, steps=steps[stage], times=_times(stage, searched, cfg), searched=keys[stage])
            for stage in StageId
        ]
        totals = {stage: one.steps * one.times for stage, one in zip(StageId, stages, strict=True)}
        first, at_once = searched.configure(cfg, searched.first(cfg)), sharing.max_concurrent(searched, cfg)
        cost = estimate_search(plan, SearchWork(first, totals, searched.trials(cfg), at_once))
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


def _times(stage: StageId, space: Space, cfg: Config) -> int:
    if stage in sharing.common_stages(space, cfg):
        return 1
    inherited = stage != StageId.ENHANCEMENT and sharing.has_two_phases(space, cfg)
    inherited &= bool(pruning.after_stage_one(cfg))
    return sharing.exploring_trials(cfg) if inherited else space.trials(cfg)
