"""``run.json``: which experiment an output folder holds, and whether a config is still that experiment."""

import hashlib
import re
from typing import Any

from pydantic import BaseModel

from ifckt_ray.config import Config
from ifckt_ray.config.schema import SETTINGS
from ifckt_ray.config.stages import first_stage, last_stage, settings_until
from ifckt_ray.runs.results import Scoring
from ifckt_ray.utils import Location

STARTING_WEIGHTS, TEACHERS_WEIGHTS, SEARCH_SPACE = "the starting weights", "the teachers' weights", "the search space"
_VALIDATION = "target_validation's images and labels"
"""Only version 1 has this key."""


def content_key(data_set: str, part: str) -> str:
    """Return the key under which claims and cache keys hold the digest of a data set's images or labels."""
    return f"the {data_set}'s {part}"


def weights_digest(file: Location) -> str:
    return hashlib.sha256(file.read()).hexdigest()[:16]


def weight_digests(cfg: Config) -> dict[str, str]:
    """Return the digests of the files that a config's networks start from, under their keys in a claim."""
    files = {STARTING_WEIGHTS: cfg.init or cfg.model.weights_file}
    if cfg.init and cfg.teacher.encoders:
        files[TEACHERS_WEIGHTS] = cfg.model.weights_file
    return {key: weights_digest(Location.of(path)) for key, path in files.items() if path}


def role_of(key: str) -> str | None:
    """Return the setting whose data set a `content_key` describes: ``source`` for the images of ``source-2``."""
    found = re.fullmatch(r"the (\w+)(-\d+)?'s \w+", key)
    return found and found[1]


class Claim(BaseModel):
    """The record of the experiment that a folder holds. The first command on the folder writes it, once."""

    job: str
    experiment: dict[str, Any]
    """That command's settings, the digests of the files that it trained on, and a search's space."""
    preset_by_hardware: bool = False
    chosen: list[str]
    """The keys that did not come from the preset."""

    def defaults(self) -> dict[str, Any]:
        """Return the settings that came from the preset, as it was in the release that claimed the folder."""
        kept = (key for key, setting in SETTINGS.items() if setting.affects.stage is not None or key == "score.images")
        return {key: self.experiment[key] for key in kept if key in self.experiment and key not in self.chosen}

    def changed_settings(self, cfg: Config) -> list[str]:
        """Describe each changed setting that would train other weights. Files count by content, not by path."""
        before, now = self.experiment, cfg.flat()
        deciding = set(settings_until(last_stage(cfg), cfg))
        if self.job == "search":  # its trials may be of any variant
            deciding = {key for key in SETTINGS if first_stage(key, cfg) is not None}
        if cfg.model.weights_file and before["model.weights"] not in ("pretrained", "random"):
            deciding.remove("model.weights")
        changed = [key for key in now if key in deciding and before.get(key, now[key]) != now[key]]
        if changed and before["preset"] != cfg.preset:
            return [f"preset: was {before['preset']}, now {cfg.preset}. To resume it, add preset={before['preset']}"]
        return [f"{key}: was {before[key]}, now {now[key]}" for key in changed]

    def changed_contents(self, contents: dict[str, Any]) -> list[str]:
        """Describe each digest, or the search space, that differs from the experiment's."""
        keys = sorted({*self.experiment, *contents} - {*SETTINGS, _VALIDATION})
        hints = {SEARCH_SPACE: ". To resume it, give no --space"}
        return [f"{key} changed{hints.get(key, '')}" for key in keys if self.experiment.get(key) != contents.get(key)]

    def knows_images(self, data_set: str, sha256: str) -> bool:
        """Return whether the first command read images with this digest from the data set."""
        digest = self.experiment.get(
            _VALIDATION if data_set == "target_validation" else content_key(data_set, "images")
        )
        return digest is not None and digest[:8] == sha256[:8]

    def scoring(self) -> Scoring:
        """Return what the scores in version 1 files were measured on. Later files record that themselves."""
        return Scoring(images=self.experiment["score.images"], validation=self.experiment.get(_VALIDATION, ""))
