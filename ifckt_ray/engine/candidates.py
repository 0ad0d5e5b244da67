"""The driver's work on a candidate: train and score it once, and keep its stored result up to date.

A candidate is a model that may become the output: a run's own, a trial's, or the unadapted one. If the scoring
settings change for an existing folder, its candidates are scored again but not trained again.
"""

from collections.abc import Callable

from ifckt_ray.config import StageId
from ifckt_ray.config.stages import steps_of
from ifckt_ray.engine.job import Job
from ifckt_ray.runs.checkpoints import Checkpoints
from ifckt_ray.runs.folder import RunFolder
from ifckt_ray.utils import TrainingError, Update, UserError, log, progress
from ifckt_ray.utils.errors import is_out_of_memory

Train = Callable[[Job], None]
"""A runtime's function that calls `run_worker` on every rank."""


def complete(job: Job, train: Train) -> None:
    """Train and score the candidate if needed. Store a training failure as its result; raise any other error."""
    if job.needs_workers():
        job.folder.claim(job.cfg, job.data.contents)
        if job.cfg.taught and Checkpoints(job.folder.root).set_aside(steps_of(job.cfg)[StageId.ENHANCEMENT]):
            log.info(
                f"An earlier release began stage II of {job.folder.root} with other pseudo-labels. Its checkpoints "
                "are kept in checkpoints/earlier/, and training goes on from the last stage that still holds."
            )
        try:
            train(job)
        except TrainingError as error:
            if job.candidate.finished():  # it was only being scored again, and its model is as good as before
                raise
            job.candidate.write_result(job.result(steps=0, seconds=0, score=None, failure=str(error)))
    if job.candidate.finished():
        _judge_again(job)


def forget_out_of_memory(job: Job) -> None:
    """Remove the job's result if it ran out of memory, so that it is retried: the memory may be free again."""
    if job.candidate.finished() and is_out_of_memory(job.candidate.result().failure):
        log.info(f"{job.candidate.root} ran out of memory before. Trying it again.")
        job.candidate.remove_result()


def forget_lost_model(job: Job) -> None:
    """Remove the job's result if its model is missing or damaged, so that its last checkpoint rebuilds it."""
    candidate = job.candidate
    if candidate.finished() and candidate.result().score and not holds_model(candidate):
        log.info(f"{candidate.model} is missing or damaged. Rebuilding it.")
        candidate.remove_result()


def recover(job: Job, winner: RunFolder) -> None:
    """Copy the job's model back from the `winner` folder, if the job's own folder lacks it."""
    if not (job.candidate.finished() and holds_model(job.candidate)) and holds_model(winner):
        job.candidate.copy_model(winner, winner.result().without_choice(), _uncalibrated(winner))


def _uncalibrated(winner: RunFolder) -> bytes | None:
    """Return the winner's model as its candidate was, or None if they are the same."""
    from ifckt_ray.model.file import model_bytes, read_model

    if winner.result().calibration is None:
        return None
    network, provenance, _ = read_model(winner.model)
    network.calibrate(None)
    return model_bytes(network, provenance)


def holds_model(folder: RunFolder) -> bool:
    from ifckt_ray.model.file import read_model  # timm takes seconds to import

    if not folder.model.is_file():
        return False
    try:
        read_model(folder.model)
    except UserError:
        folder.model.read()  # raises if it was the storage that failed, and not the file
        return False
    return True


def _judge_again(job: Job) -> None:
    """Apply this command's `target_validation` and `score.guard` to a stored result."""
    candidate = job.candidate
    stored, evidence = candidate.result(), candidate.evidence()
    if stored.score is None or stored.scoring is None or evidence is None:
        return
    score, scoring = stored.score, stored.scoring
    if scoring.validation != job.scoring.validation and candidate.model.is_file():
        evidence = evidence.model_copy(update={"target_counts": _count_validation(job)})
        score = score.validated(evidence.target_counts)
        scoring = scoring.model_copy(update={"validation": job.scoring.validation})
        candidate.write_evidence(evidence)
    failure = job.collapse(score, evidence)
    if (scoring, failure, job.labelled.scored_on) != (stored.scoring, stored.failure, stored.scored_on):
        kept = stored.of_training() | {"scoring": scoring}
        candidate.write_result(job.result(stored.steps, stored.seconds, score, failure, **kept))


def _count_validation(job: Job) -> list[tuple[float, int]]:
    from ifckt_ray.inference.counter import Counter
    from ifckt_ray.inference.engines.pytorch import TorchEngine
    from ifckt_ray.model.file import read_model

    if (images := job.labelled.validation) is None:
        return []
    counter, counts = Counter(TorchEngine(read_model(job.candidate.model).network)), []
    with progress() as show:
        for index in range(len(images)):
            predicted = counter.count(images.image(index), images.region(index), images.cameras[index])
            counts.append((predicted, images.count(index)))
            show(
                Update(f"{job.candidate.root.name}, scoring on target_validation", len(counts), len(images), minor=True)
            )
    return counts
