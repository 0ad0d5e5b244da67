"""The config of a run's teachers, where it is not the run's own. A small network is taught by larger ones."""

import json
from typing import Any

from ifckt_ray.config.loading import load_config
from ifckt_ray.config.schema import Config
from ifckt_ray.utils import UserError

_RECIPE = ("preset", "init", "method", "model", "data", "train")
_OF_THE_FOOTAGE = ("data.max_size", "data.max_camera_size", "data.fps", "data.val_share")


def is_recipe(key: str) -> bool:
    """Return whether a key says how a network is built or trained. A run and its teachers share all other keys."""
    return key.partition(".")[0] in _RECIPE and key not in _OF_THE_FOOTAGE


def teaching_config(cfg: Config) -> Config:
    """Return the config under which the teachers train and label the target."""
    if cfg.teacher.settings is None:
        return cfg
    if shared := [one for one in cfg.teacher.settings if not is_recipe(one.partition("=")[0])]:
        raise UserError(f"teacher.settings: the teachers take {shared[0]} from the run. Give it outside this list.")
    settings = {key: value for key, value in cfg.given().items() if not is_recipe(key)}
    try:
        return load_config(settings | {"teacher.settings": None}, cfg.teacher.settings)
    except UserError as error:
        raise UserError(f"teacher.settings: {error}") from None


def taught_by(teachers: Config) -> dict[str, Any]:
    """Return the settings that give another preset these teachers, and so the frames that they have labelled."""
    usual, settings = Config(preset=teachers.preset).flat() | {"preset": None}, teachers.flat()
    recipe = [_assignment(key, value) for key, value in settings.items() if is_recipe(key) and value != usual[key]]
    shared = {key: value for key, value in teachers.given().items() if not is_recipe(key)}
    return shared | {"teacher.settings": recipe}


def _assignment(key: str, value: Any) -> str:
    return f"{key}={value if isinstance(value, str) else json.dumps(value)}"
