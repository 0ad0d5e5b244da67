"""Lets a run or search stand in a config's place, so that its source, settings and stages serve again."""

from collections.abc import Mapping, Sequence
from typing import Any

from ifckt_ray.config import Config, ConfigLike, load_config
from ifckt_ray.config.documents import flatten, read_document
from ifckt_ray.config.inheriting import max_camera_size
from ifckt_ray.config.loading import REQUIRED
from ifckt_ray.config.schema import SETTINGS, Preset, numbered_paths
from ifckt_ray.config.teaching import taught_by, teachers_preset, teaching_config
from ifckt_ray.runs.claim import Claim
from ifckt_ray.runs.folder import CLAIM, CONFIG, STAGES, RunFolder, SearchFolder, open_folder, owner_of
from ifckt_ray.runs.models import check_not_onnx
from ifckt_ray.runtime.inherited_inputs import check_inputs, holds_trained_data, is_copy_of_a_run
from ifckt_ray.utils import Location, UserError, log

_OF_ONE_CAMERA = ("target_labels", "target_validation")


def open_config(given: ConfigLike, assignments: Sequence[str] = (), changes: Mapping[str, Any] = {}) -> Config:
    """Load a config as `load_config` does, or take it from the folder of a run or search."""
    if isinstance(given, Config | Mapping):
        return load_config(given, assignments, REQUIRED, changes)
    place = Location.of(given).reachable()
    check_not_onnx(place)
    changed = {*flatten(changes), *(assignment.partition("=")[0] for assignment in assignments)}
    if not (place / CLAIM).is_file():
        cfg = load_config(given, assignments, REQUIRED, changes)
        if place.name == CONFIG and (place.parent / CLAIM).is_file():
            check_inputs(open_folder(place.parent), cfg, changed)
            return _with_size_limit(cfg, changed)
        return cfg
    settings = _settings(folder := open_folder(place), changed)
    cfg = load_config(settings, assignments, REQUIRED, changes)
    if cfg.preset != settings["preset"]:
        cfg = load_config(_for_preset(cfg.preset, settings, place), assignments, REQUIRED, changes)
    check_inputs(folder, cfg, changed)
    return _with_size_limit(cfg, changed)


def _for_preset(preset: Preset | None, earlier: dict[str, Any], place: Location) -> dict[str, Any]:
    """Return the settings with which another preset keeps the teachers of an earlier run, and their labels."""
    teachers = teaching_config(load_config(earlier))
    own = [key for key in SETTINGS if key.startswith(("score.", "search.")) and key != "score.images"]
    if preset == teachers_preset(teachers):
        settings = teachers.given() | {"preset": preset}
    elif Config(preset=preset).teacher.settings is not None:
        settings = taught_by(teachers)
    else:
        raise UserError(
            f"preset: {place} has the settings and stages of {earlier['preset']}. "
            f"For {preset}, leave that folder out, and give source= and target=."
        )
    own += [] if "gpus_per_worker" in earlier else ["gpus_per_worker"]  # the cpu preset would bring it back
    return {key: value for key, value in settings.items() if key not in own}


def _with_size_limit(cfg: Config, changed: set[str]) -> Config:
    """A `data.max_size` that the user gives now limits every frame, whatever limit the earlier run had."""
    limits = "data.max_size" in changed and "data.max_camera_size" not in changed
    return cfg.changed({"data.max_camera_size": cfg.data.max_size}) if limits else cfg


def _settings(folder: RunFolder | SearchFolder, changed: set[str]) -> dict[str, Any]:
    claim, owner = folder.claimed(), owner_of(folder.root)
    assert claim is not None
    latest = flatten(read_document(folder.root / CONFIG)) if (folder.root / CONFIG).is_file() else {}
    settings = {key: value for key, value in (claim.experiment | latest).items() if key in SETTINGS}
    if isinstance(folder, SearchFolder):
        settings |= _best_values(folder)
    if "target" in changed:
        settings |= dict.fromkeys(_OF_ONE_CAMERA)
    usual = Config(preset=settings["preset"])
    if claim.experiment["data.max_size"] == usual.data.max_size:  # so a run of an earlier release set no limit
        settings.setdefault("data.max_camera_size", max_camera_size(usual))
    if settings["gpus_per_worker"] in (0, 1):  # the hardware chose that, and may be other hardware now
        del settings["gpus_per_worker"]
    for role in ("source",) if "data.fps" in changed else ("source", "target"):
        paths = numbered_paths(role, settings[role])
        settings[role] = [_as_trained_on(owner, claim, key) or path for key, path in paths.items()]
    return settings | {"output": None} | _caches(owner, settings)


def _caches(owner: Location, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return where the new run finds stages. It never writes into another run, which would leave pictures there."""
    cache, reused = settings["cache"], [str(owner / STAGES), *numbered_paths("reuse", settings.get("reuse")).values()]
    if cache and Location.of(cache).name == STAGES and (Location.of(cache).parent / CLAIM).is_file():
        return {"cache": None, "reuse": [*reused, cache]}
    return {"cache": cache, "reuse": reused}


def _best_values(search: SearchFolder) -> dict[str, Any]:
    if not search.finished():
        log.warning(f"{search.root} has not finished, so it gives its config's own values, and not its best trial's.")
        return {}
    best = search.result().leader()
    return best.values if best else {}


def _as_trained_on(root: Location, claim: Claim, key: str) -> str | None:
    """Return the run's own copy of a raw folder, if it has one. The folder itself may have changed, or be gone."""
    copy = root / f"data/{key}"
    return str(copy) if holds_trained_data(copy, claim, key) else None


def name_of(path: str) -> str:
    """Return the last part of a data set's path. A run's copy has the name of what it was copied from."""
    place = Location.of(path)
    if is_copy_of_a_run(place):
        claim, role = RunFolder(place.parent.parent).claimed(), place.name.partition("-")[0]
        return Location.of(numbered_paths(role, claim.experiment[role]).get(place.name, path) if claim else path).name
    return place.name
