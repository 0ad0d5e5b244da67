"""Which steps each stage takes, and which settings decide what it trains."""

from itertools import accumulate, pairwise
from typing import Any

from ifckt_ray.config.schema import SETTINGS, Config
from ifckt_ray.config.settings import StageId

STEP_KEYS = dict(zip(StageId, ("train.warmup_steps", "train.stage1_steps", "train.stage2_steps"), strict=True))
OBJECTIVE_KEYS = {
    stage: f"method.{name}_objective" for stage, name in zip(StageId, ("warmup", "stage1", "stage2"), strict=True)
}


def last_stage(cfg: Config) -> StageId:
    return StageId.ALIGNMENT if cfg.method.variant == "ifckt" else StageId.ENHANCEMENT


def steps_of(cfg: Config) -> dict[StageId, range]:
    """Return each stage's range of steps. `no-adapt` has as many as the full method, to be a fair baseline."""
    settings = cfg.flat()
    ends = accumulate(settings[key] if stage <= last_stage(cfg) else 0 for stage, key in STEP_KEYS.items())
    return {stage: range(*bounds) for stage, bounds in zip(StageId, pairwise([0, *ends]), strict=True)}


def warms_up_without_graph(cfg: Config) -> bool:
    """Return whether the warm-up skips the graph. One with a shortcut adds nothing at first, unless from `init`."""
    return cfg.model.shortcut and not cfg.init


def first_stage(key: str, cfg: Config) -> StageId | None:
    """Return the first stage whose weights `key` can change, if there is one."""
    affects = SETTINGS[key].affects
    return StageId.WARM_UP if affects.graph and not warms_up_without_graph(cfg) else affects.stage


def settings_until(stage: StageId, cfg: Config) -> dict[str, Any]:
    """Return the settings that decide the weights after `stage`. The contents of files are not among them."""
    settings = {
        key: value
        for key, value in cfg.flat().items()
        if (first := first_stage(key, cfg)) is not None and first <= stage
        if cfg.adapts or not SETTINGS[key].affects.adapting
    }
    return settings | ({"model.weights": "a file"} if cfg.model.weights_file else {})
