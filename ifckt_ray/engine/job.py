"""The description of one training run, which the driver sends to its workers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ifckt_ray.config import Config, StageId
from ifckt_ray.config.stages import steps_of
from ifckt_ray.data.batches import target_views
from ifckt_ray.data.shards import Images, LabelledImages
from ifckt_ray.engine.target import TargetSplit, fixed_order, split_target
from ifckt_ray.evaluation.guard import collapse_failure, is_still, still_failure
from ifckt_ray.runs.arrays import NO_STORE, ArrayStore, digest
from ifckt_ray.runs.calibration import Camera
from ifckt_ray.runs.claim import content_key
from ifckt_ray.runs.evidence import Evidence
from ifckt_ray.runs.folder import RunFolder
from ifckt_ray.runs.results import RunResult, Score, Scoring
from ifckt_ray.utils import Location

MAX_VALIDATION_IMAGES = 500


class Milestone(NamedTuple):
    """A step at which a search scores a trial, and may prune it."""

    step: int
    stage: StageId

    def __str__(self) -> str:
        return f"{self.stage.title}, step {self.step}"


@dataclass(frozen=True)
class Job:
    cfg: Config
    folder: RunFolder
    """Where the checkpoints and the metrics are written."""
    candidate: RunFolder
    """Where the model and its result are written. It is `folder`, unless that holds the winner of several jobs."""
    source: LabelledImages
    source_mean: float
    """The source's mean count, which the constant baseline predicts for every image."""
    target: Images
    target_validation: LabelledImages | None
    """Read only to score a finished model. It includes the `val` frames of `target_labels`."""
    contents: dict[str, str]
    """Digests of the training files. They identify the experiment in an output folder, and are part of cache keys."""
    regions_digest: str
    validation_digest: str
    stage_cache: Location
    """The folder of the stage cache."""
    borrowed_stages: tuple[Location, ...]
    """The stage caches of the runs that this one continues from. They are read, and never written."""
    store: ArrayStore
    names: dict[str, str]
    """The names of the source and the target, for the model file."""
    target_labels: LabelledImages | None = None
    """The labelled target frames that stage II trains on."""
    gain_frames: LabelledImages | None = None
    """Those of them that show the target's cameras. They set the model's total."""
    scored_on: str = "target_validation"
    """What `target_validation` holds, in words."""
    calibrates: bool = False
    unlabelled_cameras: Sequence[Camera] = ()
    """The target's cameras that `target_validation` does not show."""
    largest: Config | None = None
    """In a search, the settings whose step takes the most memory."""
    milestones: Sequence[Milestone] = ()
    should_continue: Callable[[Milestone, float | None], bool] | None = None
    """Called with the score at each milestone; False prunes the trial. The score is None for a collapsed model."""

    @property
    def scoring(self) -> Scoring:
        return Scoring(images=self.cfg.score.images, regions=self.regions_digest, validation=self.validation_digest)

    @property
    def trained_frames(self) -> int:
        """The number of labelled target frames that train this job's model."""
        learns = self.cfg.adapts and steps_of(self.cfg)[StageId.ENHANCEMENT]
        return len(self.target_labels) if self.target_labels and learns else 0

    def digests(self, role: str) -> list[str | None]:
        """Return the digests of the images and the labels of each data set of one setting."""
        keys = (content_key(key, part) for key in self.cfg.paths(role) for part in ("images", "labels"))
        return [*map(self.contents.get, keys), *(self.grouping().values() if role == "target" else ())]

    def split_source(self) -> tuple[LabelledImages, LabelledImages]:
        return split_source(self.source, self.cfg.data.val_share)

    @property
    def arrays(self) -> ArrayStore:
        """Where crops, frozen features and pseudo-labels are kept. That pays only if crops are reused."""
        return self.store if self.cfg.data.views else NO_STORE

    def trained_target(self) -> Images:
        """Return the target's images without those held back for the score, and no more than there are crops."""
        return self.target.subset(np.sort(self._target_split.trained[: target_views(self.cfg.data.views)]))

    def scored_target(self) -> Images:
        every, held, _ = self._target_split
        return self.target.subset((held if len(held) else every)[: self.cfg.score.images])

    def sampled_target(self, most: int) -> Images:
        return self.target.subset(self._target_split.every[:most])

    @cached_property
    def _target_split(self) -> TargetSplit:
        """The teachers' labels for the held frames train nothing. Without teachers, as in the paper, all are alike."""
        return split_target(self._cameras, holds_back=bool(self.cfg.teacher.encoders))

    @cached_property
    def _cameras(self) -> np.ndarray:
        numbers = np.unique(self.target.cameras, return_inverse=True)[1]
        return numbers if self.cfg.teacher.encoders else np.zeros_like(numbers)

    def grouping(self) -> dict[str, str]:
        """Return a digest of which frames share a camera, if that decides which of them train."""
        return {"cameras": digest(self._cameras)} if self._cameras.any() else {}

    def baseline(self, folder: RunFolder) -> "Job":
        """Return the job of the unadapted baseline: the `no-adapt` variant, trained for as many steps."""
        steps = len(steps_of(self.cfg)[StageId.ENHANCEMENT])
        if claim := folder.claimed():  # keep the stored length: in a version 1 folder, `ifckt`'s baseline is longer
            steps = claim.experiment["train.stage2_steps"]
        cfg = self.cfg.changed({"method.variant": "no-adapt", "train.stage2_steps": steps, "output": str(folder.root)})
        return replace(self, cfg=cfg, folder=folder, candidate=folder, milestones=())

    def needs_workers(self) -> bool:
        """Return whether the model must be trained, or scored again (other images or regions, or lost evidence)."""
        if not self.candidate.finished():
            return True
        result, wanted = self.candidate.result(), self.scoring
        if result.score is None or result.scoring is None or not self.candidate.model.is_file():
            return False
        stale = (result.scoring.images, result.scoring.regions) != (wanted.images, wanted.regions)
        return stale or self.candidate.evidence() is None

    def usable_score(self) -> Score | None:
        """Return the candidate's score, or None if it failed or was not scored the way this job scores."""
        result = self.candidate.result() if self.candidate.finished() else None
        return result.score if result and not result.failure and result.scoring == self.scoring else None

    def collapse(self, score: Score, evidence: Evidence) -> str | None:
        """Return the failure that the collapse guard finds in a scored model, if the guard is on."""
        if not self.cfg.score.guard:
            return None
        scored, true_counts = self.scored_target(), [true for _, true in evidence.source_counts]
        still = is_still(score, map(scored.image, range(len(scored))))
        if still and self.cfg.adapts and (failure := still_failure(score, len(self.target))):
            return failure
        return collapse_failure(score, true_counts, 1 if still else len(scored), self.cfg.adapts)

    def result(self, steps: int, seconds: float, score: Score | None, failure: str | None, **more: Any) -> RunResult:
        result = RunResult(
            output=str(self.candidate.root),
            model_path=str(self.candidate.model),
            preset=str(self.cfg.preset),
            variant=self.cfg.method.variant,
            winner=None if failure or not score else "adapted" if self.cfg.adapts else "unadapted",
            target_labels_used=self.target_validation is not None,
            scored_on=self.scored_on,
            trained_frames=self.trained_frames,
            steps=steps,
            seconds=seconds,
            score=score,
            scoring=self.scoring,
            failure=failure,
        )
        return result.model_copy(update=more)


def split_source(source: LabelledImages, val_share: float) -> tuple[LabelledImages, LabelledImages]:
    """Split the source into the images to train on and the validation slice."""
    images = len(source)
    held = min(max(1, round(val_share * images)), images - 1, MAX_VALIDATION_IMAGES)
    order = fixed_order(images)
    return source.subset(order[held:]), source.subset(order[:held])
