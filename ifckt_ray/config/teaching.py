"""The config of a run's teachers, where it is not the run's own. A small network is taught by larger ones."""

import json
from collections.abc import Callable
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
    """Return the config under which the teachers train and label. A file of weights serves them too, if it fits."""
    if cfg.teacher.settings is None:
        return cfg
    if shared := [one for one in cfg.teacher.settings if not is_recipe(one.partition("=")[0])]:
        raise UserError(f"teacher.settings: the teachers take {shared[0]} from the run. Give it outside this list.")
    settings = {key: value for key, value in cfg.given().items() if not is_recipe(key)}
    settings |= {"teacher.settings": None} | ({"model.weights": file} if (file := cfg.model.weights_file) else {})
    try:
        return load_config(settings, cfg.teacher.settings)
    except UserError as error:
        raise UserError(f"teacher.settings: {error}") from None


def teachers_preset(cfg: Config) -> str:
    """Return the preset of a run's teachers. If their settings name none, they have the defaults, which are `cpu`."""
    return teaching_config(cfg).preset or "cpu"


def shared_by_teachers(cfg: Config) -> dict[str, Any]:
    """Return what the teachers' own preset says of the keys that they share with the run."""
    of_preset = Config(preset=teaching_config(cfg).preset).given() if cfg.teacher.settings is not None else {}
    of_preset.pop("teacher.settings", None)
    return {key: value for key, value in of_preset.items() if key.startswith("teacher.") or key in _OF_THE_FOOTAGE}


def with_teachers_files(cfg: Config, absolute: Callable[[str, str], str]) -> Config:
    """Replace each path in `teacher.settings` by what `absolute` returns for its key and itself."""
    if cfg.teacher.settings is None:
        return cfg
    teachers = teaching_config(cfg)
    files = {"init": teachers.init, "model.weights": teachers.model.weights_file}
    found = {f"{key}={path}": f"{key}={absolute(key, path)}" for key, path in files.items() if path}
    return cfg.changed({"teacher.settings": [found.get(one, one) for one in cfg.teacher.settings]})


def taught_by(teachers: Config) -> dict[str, Any]:
    """Return the settings that give another preset these teachers, and so the frames that they have labelled."""
    usual, settings = Config(preset=teachers.preset).flat(), teachers.flat()
    usual |= dict.fromkeys(("preset", "model.weights"))  # these are always named, so the new run's own do not apply
    del settings["method.variant"]  # it changes no teacher, and the way back to their preset must adapt
    recipe = [_assignment(key, value) for key, value in settings.items() if is_recipe(key) and value != usual[key]]
    shared = {key: value for key, value in teachers.given().items() if not is_recipe(key)}
    return shared | {"teacher.settings": recipe}


def _assignment(key: str, value: Any) -> str:
    return f"{key}={value if isinstance(value, str) else json.dumps(value)}"
