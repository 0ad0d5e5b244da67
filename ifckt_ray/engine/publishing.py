"""Copies the winning model to the place where users find it, calibrated if there are `val` frames."""

from collections.abc import Sequence

from ifckt_ray.engine.job import Job
from ifckt_ray.evaluation.calibrating import calibration_of
from ifckt_ray.evaluation.conformal import LEVEL
from ifckt_ray.evaluation.frames import ScoredFrame
from ifckt_ray.model.file import model_bytes, read_model
from ifckt_ray.runs.calibration import Calibration
from ifckt_ray.runs.folder import RunFolder
from ifckt_ray.runs.results import RunResult
from ifckt_ray.utils import log, number_of

LEVELS = (LEVEL, 0.8)
"""A run takes the first of these levels for which it has enough frames."""


def publish(job: Job, candidates: Sequence[Job], folder: RunFolder, result: RunResult) -> None:
    """Copy `job`'s model, which won among `candidates`, to `folder`. The copy knows the frames that chose it."""
    network, made, _ = read_model(job.candidate.model)
    validation, warning = job.labelled.validation, result.warning() or None
    if validation is None and warning == made.warning:
        folder.copy_model(job.candidate, result)
        return
    if job.labelled.calibrates:
        network.calibrate(_calibration(job, candidates, set(made.trained_on)))
    judged_on = sorted({*made.judged_on, *(validation.fingerprints() if validation else ())})
    made = made.model_copy(update={"judged_on": judged_on, "warning": warning})
    result = result.model_copy(update={"calibration": network.spec.calibration})
    folder.copy_model(job.candidate, result, model_bytes(network, made))


def _calibration(job: Job, candidates: Sequence[Job], trained: set[str]) -> Calibration | None:
    images, evidence = job.labelled.validation, job.candidate.evidence()
    if images is None or evidence is None:
        return None
    frames = [
        ScoredFrame.of(images, place, images.image(place), one[0]) for place, one in enumerate(evidence.target_counts)
    ]
    unseen = [place for place, frame in enumerate(frames) if frame.fingerprint not in trained]
    if seen := len(frames) - len(unseen):
        log.warning(f"Left out of the range: {number_of(seen, 'val frame')} that the source or init trained on.")
    # A model that no labels trained wins over those that they did only by a clear lead, which one frame seldom turns.
    alike = [one for one in candidates if one.usable_score() and one.trained_frames == job.trained_frames]
    rivals = [
        [other.target_counts[place][0] for place in unseen] for one in alike if (other := one.candidate.evidence())
    ]
    frames = [frames[place] for place in unseen]
    return (
        calibration_of(frames, LEVELS, evidence.trained_counts, rivals, job.labelled.unlabelled_cameras)
        if frames
        else None
    )
