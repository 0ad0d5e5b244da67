"""Settings that a config takes from elsewhere, where the user left them open."""

from collections.abc import Mapping
from typing import Any

from ifckt_ray.config.schema import Config
from ifckt_ray.config.teaching import teaching_config

FINE_TUNING = {"train.warmup_lr": 3e-4, "train.lr": 2e-4, "train.clip_norm": 100, "data.views": None, "data.zoom": 1.3}
FINE_TUNING |= {"train.critic_lr": 1e-4}
"""What an encoder that trains needs, in place of the values that suit a frozen one."""
FROM_INIT = {
    "frozen": "model.frozen",
    "light": "model.light",
    "encoder": "model.encoder",
    "encoder_strides": "model.encoder_strides",
    "width": "model.width",
    "shortcut": "model.shortcut",
    "density_scale": "data.density_scale",
}
"""The settings that `init` brings, by their fields in a model's spec."""
MAX_CAMERA_SIZE = 4096


def chosen_keys(cfg: Config) -> list[str]:
    """List the keys that the user gave. One that repeats a value from the preset's file cannot be told from it."""
    preset = Config(preset=cfg.preset).given()
    return [key for key, value in cfg.given().items() if key not in preset or value != preset[key]]


def inheriting(cfg: Config, values: Mapping[str, Any]) -> Config:
    chosen = chosen_keys(cfg)
    return cfg.changed({key: value for key, value in values.items() if key not in chosen})


def teacher_steps(cfg: Config) -> int:
    """Teachers never start from `init`, so a warm-up that was shortened for that is not enough for them."""
    cfg = teaching_config(cfg)
    own = 0 if cfg.init else cfg.train.warmup_steps
    return cfg.teacher.steps or own or Config(preset=cfg.preset).train.warmup_steps or Config().train.warmup_steps


def max_camera_size(cfg: Config) -> int:
    """A `data.max_size` that the user chose is a limit for every frame."""
    if "data.max_size" in (chosen := chosen_keys(cfg)) and "data.max_camera_size" not in chosen:
        return cfg.data.max_size
    return cfg.data.max_camera_size or MAX_CAMERA_SIZE


def needs_fine_tuning(cfg: Config) -> bool:
    """Return whether the encoder trains, although the preset was made for a frozen one."""
    return Config(preset=cfg.preset).model.frozen and not cfg.model.frozen
