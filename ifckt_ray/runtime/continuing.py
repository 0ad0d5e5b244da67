"""Lets a finished run or search stand in a config's place, so that its source, settings and stages serve again."""

from collections.abc import Mapping, Sequence
from typing import Any

from ifckt_ray.config import Config, ConfigLike, load_config
from ifckt_ray.config.documents import flatten, read_document
from ifckt_ray.config.loading import REQUIRED
from ifckt_ray.config.schema import SETTINGS, numbered_paths
from ifckt_ray.data.manifest import Manifest
from ifckt_ray.runs.claim import Claim
from ifckt_ray.runs.folder import CLAIM, CONFIG, STAGES, RunFolder, SearchFolder, open_folder
from ifckt_ray.utils import Location, UserError

_OF_ONE_CAMERA = ("target_labels", "target_validation")


def open_config(given: ConfigLike, assignments: Sequence[str] = (), changes: Mapping[str, Any] = {}) -> Config:
    """Load a config as `load_config` does, or take it from the folder of a run or search."""
    if not isinstance(given, Config | Mapping) and (Location.of(given).reachable() / CLAIM).is_file():
        new_camera = "target" in {*changes, *(assignment.partition("=")[0] for assignment in assignments)}
        given = _settings(open_folder(Location.of(given))) | dict.fromkeys(_OF_ONE_CAMERA if new_camera else ())
    return load_config(given, assignments, REQUIRED, changes)


def _settings(folder: RunFolder | SearchFolder) -> dict[str, Any]:
    claim = folder.claimed()
    if claim is None or not folder.finished():
        raise UserError(f"{folder.root} has not finished. Run its command again to resume it.")
    latest = flatten(read_document(folder.root / CONFIG)) if (folder.root / CONFIG).is_file() else {}
    settings = {key: value for key, value in (claim.experiment | latest).items() if key in SETTINGS}
    if isinstance(folder, SearchFolder):
        scored = [(trial.score.value, trial) for trial in folder.result().trials if trial.score and not trial.failure]
        settings |= min(scored, key=lambda pair: pair[0])[1].values if scored else {}
    for role in ("source", "target"):
        paths = numbered_paths(role, settings[role])
        settings[role] = [_as_trained_on(folder.root, claim, key) or path for key, path in paths.items()]
    return settings | {"output": None, "cache": settings["cache"] or str(folder.root / STAGES)}


def _as_trained_on(root: Location, claim: Claim, key: str) -> str | None:
    """Return the run's own copy of a raw folder, if it has one. The folder itself may have changed, or be gone."""
    copy = root / f"data/{key}"
    manifest = Manifest.find(copy)
    split = manifest.splits.get("train") if manifest else None
    return str(copy) if split and claim.knows_images(key, split.images_sha256) else None


def name_of(path: str) -> str:
    """Return the last part of a data set's path. A run's copy has the name of what it was copied from."""
    place = Location.of(path)
    role = place.name.partition("-")[0]
    if place.parent.name == "data" and role in ("source", "target"):
        claim = RunFolder(place.parent.parent).claimed()
        return Location.of(numbered_paths(role, claim.experiment[role]).get(place.name, path) if claim else path).name
    return place.name
