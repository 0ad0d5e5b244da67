"""The description of one training run, which the driver sends to its workers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ifckt_ray.config import Config, StageId
from ifckt_ray.config.stages import steps_of
from ifckt_ray.config.teaching import teachers_preset, teaching_config
from ifckt_ray.data.pseudo_labelled import PseudoLabels
from ifckt_ray.data.shards import Images, LabelledImages
from ifckt_ray.engine.data import LabelledFrames, TrainingData
from ifckt_ray.evaluation.guard import collapse_failure, is_still, still_failure
from ifckt_ray.evaluation.trust import SMOKE_TEACHERS, lag_warning, warning
from ifckt_ray.runs.arrays import NO_STORE, ArrayStore
from ifckt_ray.runs.claim import STARTING_WEIGHTS, TEACHERS_WEIGHTS, weight_digests
from ifckt_ray.runs.evidence import Evidence
from ifckt_ray.runs.folder import RunFolder
from ifckt_ray.runs.results import JUDGE, RunResult, Score, Scoring, Verdict
from ifckt_ray.runs.user_code import NO_CODE, UserCode
from ifckt_ray.utils import Location


class Cache(NamedTuple):
    """Where runs keep what later ones can reuse."""

    stages: Location
    borrowed_stages: tuple[Location, ...]
    """Those of the runs that this one continues from. They are read, and never written."""
    labels: ArrayStore
    """The results of the labelling stage."""
    arrays: ArrayStore
    """Crops, frozen features and each teacher's maps."""

    @classmethod
    def at(cls, root: Location, borrowed: tuple[Location, ...]) -> "Cache":
        stores = (ArrayStore(root / name, tuple(one / name for one in borrowed)) for name in ("labels", "arrays"))
        return cls(root, borrowed, *stores)


class Milestone(NamedTuple):
    """A step at which a search scores a trial, and may prune it."""

    step: int
    stage: StageId

    def __str__(self) -> str:
        return f"{self.stage.title}, step {self.step}"


class SearchHooks(NamedTuple):
    """What a search adds to the job of a trial."""

    largest: Config | None = None
    """The settings whose step takes the most memory."""
    milestones: Sequence[Milestone] = ()
    should_continue: Callable[[Milestone, float | None], bool] | None = None
    """Called with the score at each milestone; False prunes the trial. The score is None for a collapsed model."""
    slowest: float | None = None
    """A network that takes more seconds than this for a frame is not trained."""


@dataclass(frozen=True)
class Job:
    cfg: Config
    folder: RunFolder
    """Where the checkpoints and the metrics are written."""
    candidate: RunFolder
    """Where the model and its result are written. It is `folder`, unless that holds the winner of several jobs."""
    data: TrainingData
    labelled: LabelledFrames
    cache: Cache
    hooks: SearchHooks = field(default_factory=SearchHooks)
    pseudo_labels: PseudoLabels | None = None
    """The driver adds them before it sends a job that is `scored` to the workers."""
    scored: bool = True
    """If false, the job only trains its stages into the cache, and leaves no model."""
    code: UserCode = NO_CODE

    @property
    def scoring(self) -> Scoring:
        judge = self.code.identity(name) if (name := self.cfg.score.judge) else ""
        return Scoring(
            images=self.cfg.score.images, regions=self.data.regions_digest, validation=self.labelled.digest, judge=judge
        )

    @property
    def trained_frames(self) -> int:
        """The number of labelled target frames that train this job's model."""
        learns = self.cfg.adapts and steps_of(self.cfg)[StageId.ENHANCEMENT]
        return len(self.labelled.train) if self.labelled.train and learns else 0

    @property
    def crop_store(self) -> ArrayStore:
        """Where crops and their frozen features are kept. That pays only if crops are reused."""
        return self.cache.arrays if self.cfg.data.views else NO_STORE

    def split_source(self) -> tuple[LabelledImages, LabelledImages]:
        return self.data.split_source(self.cfg.data.val_share)

    def trained_target(self) -> Images:
        return self.data.target.subset(self.data.trained_frames(self.cfg.data.views))

    def ranked_target(self) -> Images:
        """Return the target frames of stage II. If it learns from the teachers, those are the ones they labelled."""
        return self.pseudo_labels.trained if self.pseudo_labels and self.cfg.taught else self.trained_target()

    def scored_target(self) -> Images:
        return self.data.target.subset(self.data.scored_frames(self.cfg.score.images))

    def baseline(self, folder: RunFolder) -> "Job":
        """Return the job of the unadapted baseline: the `no-adapt` variant, trained for as many steps."""
        steps = len(steps_of(self.cfg)[StageId.ENHANCEMENT])
        if claim := folder.claimed():  # a baseline that is stored keeps its length
            steps = claim.experiment["train.stage2_steps"]
        cfg = self.cfg.changed({"method.variant": "no-adapt", "train.stage2_steps": steps, "output": str(folder.root)})
        return replace(self, cfg=cfg, folder=folder, candidate=folder)

    def of_teachers(self) -> "Job":
        """Return the job under which the teachers train and label. It is this one, unless they have own settings."""
        if (cfg := teaching_config(self.cfg)) is self.cfg:
            return self
        data = {key: one for key, one in self.data.contents.items() if key not in (STARTING_WEIGHTS, TEACHERS_WEIGHTS)}
        return replace(self, cfg=cfg, data=replace(self.data, contents=data | weight_digests(cfg)))

    def needs_workers(self) -> bool:
        """Return whether the model must be trained, or scored again (other images or regions, or lost evidence)."""
        if not self.candidate.finished():
            return True
        result, wanted = self.candidate.result(), self.scoring
        if result.score is None or result.scoring is None or not self.candidate.model.is_file():
            return False
        stale = (result.scoring.images, result.scoring.regions) != (wanted.images, wanted.regions)
        stale |= result.scoring.judge != wanted.judge
        # Once the teachers judge one model, they must judge all that it is compared with.
        stale |= self.pseudo_labels is not None and result.score.judge != (self.cfg.score.judge or JUDGE)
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
        if still and self.cfg.adapts and (failure := still_failure(score, len(self.data.target))):
            return failure
        return collapse_failure(score, true_counts, 1 if still else len(scored), self.cfg.adapts)

    def verdict(self) -> Verdict | None:
        """Return the teachers' verdict. If they were not needed this time, it is the one that the result holds."""
        if self.pseudo_labels:
            return self.pseudo_labels.verdict
        return self.candidate.result().teachers if self.candidate.finished() else None

    def warning(self, score: Score) -> str:
        """Return why the counts of this job's model cannot be trusted, or an empty text if they can."""
        unlabelled = [camera.name for camera in self.labelled.unlabelled_cameras]
        found = warning(self.verdict(), score, self.trained_frames > 0, unlabelled)
        if found or not self.cfg.distils:
            return found
        larger = teachers_preset(self.cfg)
        return lag_warning(score, self.trained_frames > 0, larger) or (SMOKE_TEACHERS if larger == "smoke" else "")

    def result(self, steps: int, seconds: float, score: Score | None, failure: str | None, **more: Any) -> RunResult:
        verdict, warning = self.verdict(), self.warning(score) if score and not failure else ""
        result = RunResult(
            reason=warning,
            trusted=not warning if warning or (verdict and score and not failure) else None,
            teachers=verdict,
            output=str(self.candidate.root),
            model_path=str(self.candidate.model),
            preset=str(self.cfg.preset),
            variant=self.cfg.method.variant,
            winner=None if failure or not score else "adapted" if self.cfg.adapts else "unadapted",
            target_labels_used=self.labelled.validation is not None,
            scored_on=self.labelled.scored_on,
            trained_frames=self.trained_frames,
            steps=steps,
            seconds=seconds,
            score=score,
            scoring=self.scoring,
            failure=failure,
        )
        return result.model_copy(update=more)
