"""One training run, as it is handed to its workers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ifckt_ray.config import Config
from ifckt_ray.config.stages import StageId
from ifckt_ray.data.shards import Images, LabelledImages
from ifckt_ray.runs.folder import MODEL, RunFolder
from ifckt_ray.runs.results import RunResult, Score
from ifckt_ray.storage import Location

MOST_VALIDATION_IMAGES = 500
TARGET_IMAGES, VALIDATION = "the target's images", "target_validation's images and labels"
"""The `Job.contents` that not every stage reads."""


class Milestone(NamedTuple):
    """Where a search scores a trial on its way."""

    step: int
    stage: StageId

    def __str__(self) -> str:
        return f"{self.stage.title}, step {self.step}"


@dataclass(frozen=True)
class Job:
    cfg: Config
    folder: RunFolder
    source: LabelledImages
    source_mean: float
    """The source's mean count: the constant guess."""
    target: Images
    target_validation: LabelledImages | None
    """Read only to score a finished model."""
    compares: bool
    """Whether to train the unadapted model too. In a search, one trial does so for all."""
    contents: dict[str, str]
    """Digests of the files that it reads, by which a folder knows its experiment."""
    stages: Location
    """Where finished stages are looked for, and left."""
    milestones: Sequence[Milestone] = ()
    goes_on: Callable[[Milestone, float | None], bool] | None = None
    """Asked at each milestone. A collapsed model has no score."""

    def split_source(self) -> tuple[LabelledImages, LabelledImages]:
        return split_source(self.source, self.cfg.data.val_share)

    def scored_target(self) -> Images:
        return self.target.subset(_fixed_order(len(self.target))[: self.cfg.score.images])

    def unadapted(self) -> "Job | None":
        """The run that this one must beat: the same, with `no-adapt`."""
        if not self.compares or self.cfg.method.variant == "no-adapt":
            return None
        folder = self.folder.unadapted
        cfg = self.cfg.changed({"method.variant": "no-adapt", "output": str(folder.root)})
        return replace(self, cfg=cfg, folder=folder, milestones=())

    def result(self, steps: int, seconds: float, score: Score | None, failure: str | None) -> RunResult:
        unadapted = self.folder.unadapted.usable_score() if self.unadapted() else None
        beaten = unadapted is not None and (bool(failure) or score is None or unadapted.value < score.value)
        return RunResult(
            output=str(self.folder.root),
            model_path=str(self.folder.root / MODEL),
            preset=str(self.cfg.preset),
            variant=self.cfg.method.variant,
            target_labels_used=self.target_validation is not None,
            unadapted_score=unadapted,
            unadapted_wins=beaten,
            steps=steps,
            seconds=seconds,
            score=score,
            failure=failure,
        )


def split_source(source: LabelledImages, val_share: float) -> tuple[LabelledImages, LabelledImages]:
    """The images to train on, and the validation slice."""
    images = len(source)
    held = min(max(1, round(val_share * images)), images - 1, MOST_VALIDATION_IMAGES)
    order = _fixed_order(images)
    return source.subset(order[held:]), source.subset(order[:held])


def _fixed_order(images: int) -> np.ndarray:
    """Not drawn from the run's seed: scores compare only if all runs are scored on the same images."""
    return np.random.default_rng(0).permutation(images)
