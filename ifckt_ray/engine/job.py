"""One training run, as it is handed to its workers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ifckt_ray.config import Config, StageId
from ifckt_ray.config.stages import steps_of
from ifckt_ray.data.shards import Images, LabelledImages
from ifckt_ray.runs.folder import RunFolder
from ifckt_ray.runs.results import RunResult, Score, Scoring
from ifckt_ray.utils import Location

MAX_VALIDATION_IMAGES = 500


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
    """Takes the checkpoints and the metrics."""
    candidate: RunFolder
    """Takes the model and its result. It is `folder`, unless that hands out the winner of several."""
    source: LabelledImages
    source_mean: float
    """The source's mean count: the constant guess."""
    target: Images
    target_validation: LabelledImages | None
    """Read only to score a finished model."""
    contents: dict[str, str]
    """Digests of the files that it trains on, by which a folder knows its experiment."""
    regions_digest: str
    validation_digest: str
    stages: Location
    """Where finished stages are looked for, and left."""
    milestones: Sequence[Milestone] = ()
    should_continue: Callable[[Milestone, float | None], bool] | None = None
    """Asked at each milestone. A collapsed model has no score."""

    @property
    def scoring(self) -> Scoring:
        return Scoring(images=self.cfg.score.images, regions=self.regions_digest, validation=self.validation_digest)

    def split_source(self) -> tuple[LabelledImages, LabelledImages]:
        return split_source(self.source, self.cfg.data.val_share)

    def scored_target(self) -> Images:
        return self.target.subset(_fixed_order(len(self.target))[: self.cfg.score.images])

    def baseline(self, folder: RunFolder) -> "Job":
        """The job that this one must beat: `no-adapt`, for as many steps."""
        steps = len(steps_of(self.cfg)[StageId.ENHANCEMENT])
        if claim := folder.claimed():  # version 1 gave `ifckt` a longer baseline, which stays what it is
            steps = claim.experiment["train.stage2_steps"]
        cfg = self.cfg.changed({"method.variant": "no-adapt", "train.stage2_steps": steps, "output": str(folder.root)})
        return replace(self, cfg=cfg, folder=folder, candidate=folder, milestones=())

    def needs_workers(self) -> bool:
        """Whether the model must be trained, or scored: on other images or regions, or for its lost evidence."""
        if not self.candidate.finished():
            return True
        result, wanted = self.candidate.result(), self.scoring
        if result.score is None or result.scoring is None or not self.candidate.model.is_file():
            return False
        stale = (result.scoring.images, result.scoring.regions) != (wanted.images, wanted.regions)
        return stale or self.candidate.evidence() is None

    def usable_score(self) -> Score | None:
        """The candidate's score, if it has not failed and was scored as this job would score it."""
        result = self.candidate.result() if self.candidate.finished() else None
        return result.score if result and not result.failure and result.scoring == self.scoring else None

    def result(self, steps: int, seconds: float, score: Score | None, failure: str | None, **more: Any) -> RunResult:
        result = RunResult(
            output=str(self.candidate.root),
            model_path=str(self.candidate.model),
            preset=str(self.cfg.preset),
            variant=self.cfg.method.variant,
            winner=None if failure or not score else "adapted" if self.cfg.adapts else "unadapted",
            target_labels_used=self.target_validation is not None,
            steps=steps,
            seconds=seconds,
            score=score,
            scoring=self.scoring,
            failure=failure,
        )
        return result.model_copy(update=more)


def split_source(source: LabelledImages, val_share: float) -> tuple[LabelledImages, LabelledImages]:
    """The images to train on, and the validation slice."""
    images = len(source)
    held = min(max(1, round(val_share * images)), images - 1, MAX_VALIDATION_IMAGES)
    order = _fixed_order(images)
    return source.subset(order[held:]), source.subset(order[:held])


def _fixed_order(images: int) -> np.ndarray:
    """Not drawn from the run's seed: scores compare only if all runs are scored on the same images."""
    return np.random.default_rng(0).permutation(images)
