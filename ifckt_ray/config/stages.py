"""Which steps each stage takes, and which settings can change what it trains."""

from enum import IntEnum
from typing import Any

from ifckt_ray.config.schema import Config


class StageId(IntEnum):
    WARM_UP = 0
    ALIGNMENT = 1
    ENHANCEMENT = 2

    @property
    def title(self) -> str:
        return ("warm-up", "stage I", "stage II")[self]


RESOURCES = ("runtime", "workers", "gpus_per_worker", "cpus_per_worker")
PATHS = ("source", "target", "target_validation", "output", "init", "cache")
_TRAIN_NOTHING = (*RESOURCES, *PATHS, "preset", "data.fps", "train.log_every", "train.checkpoint_every")
_GRAPH = ("method.graphs", "method.N", "method.K")
_ADAPTATION = ("method.gamma1", "method.gamma2", "method.repaired", "method.bridge", "train.critic_lr")
_FROM_ALIGNMENT = (*_ADAPTATION, "method.variant", "train.stage1_steps", "train.lr")
_FROM_ENHANCEMENT = ("method.gamma3", "method.lambda", "method.ranking", "train.stage2_steps")


def steps_of(cfg: Config) -> dict[StageId, range]:
    """`no-adapt` keeps the full method's steps, so it is a fair baseline."""
    warm = cfg.train.warmup_steps
    aligned = warm + cfg.train.stage1_steps
    end = aligned + (0 if cfg.method.variant == "ifckt" else cfg.train.stage2_steps)
    return dict(zip(StageId, (range(warm), range(warm, aligned), range(aligned, end)), strict=True))


def warms_up_without_graph(cfg: Config) -> bool:
    """A graph with a shortcut starts idle, unless `init` brings a trained one."""
    return cfg.model.shortcut and not cfg.init


def first_stage(key: str, cfg: Config) -> StageId | None:
    """The first stage that `key` can change, if any. A key that is not listed here changes them all."""
    if key in _TRAIN_NOTHING or key.startswith(("score.", "search.")):
        return None
    if key in _FROM_ALIGNMENT or (key in _GRAPH and warms_up_without_graph(cfg)):
        return StageId.ALIGNMENT
    return StageId.ENHANCEMENT if key in _FROM_ENHANCEMENT else StageId.WARM_UP


def deciding_settings(cfg: Config, any_variant: bool) -> dict[str, Any]:
    """The settings that can change the final weights: of this config's variant, or of any."""
    unused = {
        "no-adapt": (*_ADAPTATION, "method.gamma3", "method.lambda", "method.ranking"),
        "ifckt": _FROM_ENHANCEMENT,
    }.get("" if any_variant else cfg.method.variant, ())
    deciding = {k: v for k, v in cfg.flat().items() if first_stage(k, cfg) is not None and k not in unused}
    return deciding | {"data.fps": cfg.data.fps}


def settings_until(stage: StageId, cfg: Config) -> dict[str, Any]:
    """The settings that decide the state after `stage`. Files count by their contents, which are not here."""
    settings = {k: v for k, v in cfg.flat().items() if (first := first_stage(k, cfg)) is not None and first <= stage}
    if cfg.model.weights not in ("pretrained", "random"):
        settings["model.weights"] = "a file"
    if cfg.model.train_batch_norm:  # each worker then normalises its own share of the batch
        settings["workers"] = cfg.workers if cfg.runtime == "ray" else 1
    if stage == StageId.ALIGNMENT and cfg.method.variant == "ifckt":
        settings["method.variant"] = "ifckt-plus"
    return {k: v for k, v in settings.items() if not (cfg.method.variant == "no-adapt" and k in _ADAPTATION)}
