"""``run.json``: which experiment an output folder holds, and whether a config is still that experiment."""

from typing import Any

from pydantic import BaseModel

from ifckt_ray.config import Config
from ifckt_ray.config.stages import deciding_settings
from ifckt_ray.runs.results import Scoring

SOURCE_IMAGES, SOURCE_LABELS = "the source's images", "the source's labels"
TARGET_IMAGES, STARTING_WEIGHTS = "the target's images", "the starting weights"
SEARCH_SPACE = "the search space"
_VALIDATION = "target_validation's images and labels"


class Claim(BaseModel):
    """It is written once, by the first command on the folder."""

    job: str
    experiment: dict[str, Any]
    """That command's settings, the digests of the files that it trained on, and a search's space."""
    preset_by_hardware: bool = False

    def changed_settings(self, cfg: Config) -> list[str]:
        """Describe each setting of `cfg` that would train other weights. Paths never count: their contents do."""
        before = self.experiment
        changes = [
            f"{key}: was {before[key]}, now {value}"
            for key, value in deciding_settings(cfg, any_variant=self.job == "search").items()
            if before.get(key, value) != value and not (key == "model.weights" and _are_files(before[key], value))
        ]
        if changes and before["preset"] != cfg.preset:
            return [f"preset: was {before['preset']}, now {cfg.preset}. To resume it, add preset={before['preset']}"]
        return changes

    def changed_contents(self, contents: dict[str, Any]) -> list[str]:
        keys = SOURCE_IMAGES, SOURCE_LABELS, TARGET_IMAGES, STARTING_WEIGHTS, SEARCH_SPACE
        return [key for key in keys if self.experiment.get(key) != contents.get(key)]

    def scoring(self) -> Scoring:
        """How the scores of version 1 files were measured. Later ones record that themselves."""
        return Scoring(images=self.experiment["score.images"], validation=self.experiment.get(_VALIDATION, ""))


def _are_files(*weights: str) -> bool:
    return not {"pretrained", "random"}.intersection(weights)
