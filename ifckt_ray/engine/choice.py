"""The choice between an adapted and the unadapted model, for runs and searches alike."""

from typing import Any, NamedTuple

from ifckt_ray.engine.candidates import holds_model
from ifckt_ray.engine.job import Job
from ifckt_ray.runs.folder import RunFolder
from ifckt_ray.runs.results import RunResult, Score, evidence_name


class Choice(NamedTuple):
    winner: Job | None
    """None if neither model is usable."""
    adapted_score: Score | None
    unadapted_score: Score | None
    reason: str

    def fields(self) -> dict[str, Any]:
        """Return the fields of a `Result` that describe this choice."""
        winner = self.winner and ("adapted" if self.winner.cfg.adapts else "unadapted")
        return self._asdict() | {"winner": winner, "unadapted_wins": winner == "unadapted"}


def choose(adapted: Job | None, unadapted: Job | None) -> Choice:
    """Choose the usable model with the lower score; the adapted one wins a tie. Pass None for a job not run."""
    first, second = (job.usable_score() if job else None for job in (adapted, unadapted))
    if first and second:
        wins = first.value <= second.value
        reason = (
            f"{'Adapting scores better' if wins else 'Adapting did not help'}: by "
            f"{evidence_name(first.target_mae is not None)}, the adapted model has {first.value:.3f} "
            f"against the unadapted model's {second.value:.3f}; lower is better."
        )
        return Choice(adapted if wins else unadapted, first, second, reason)
    if first:
        alone = f"The unadapted model failed. {_failure(unadapted)}" if unadapted else "No unadapted model was trained."
        return Choice(adapted, first, None, f"Nothing shows whether adapting helped. {alone}")
    reason = f"Adapting failed. {_failure(adapted)}" if adapted else "No model was adapted."
    return Choice(unadapted if second else None, None, second, reason)


def hand_out(jobs: list[Job], folder: RunFolder) -> RunResult:
    """Copy the winner to the top of the folder. Keep the model that is already there if no score has changed."""
    by_kind = {job.cfg.adapts: job for job in jobs}
    choice = choose(by_kind.get(True), by_kind.get(False))
    if choice.winner and folder.finished() and holds_model(folder):
        stored = folder.result()
        scores = {stored.score, stored.adapted_score, stored.unadapted_score} - {None}
        if stored.winner and scores == {choice.adapted_score, choice.unadapted_score} - {None}:
            return stored
    own = jobs[0].candidate.result()
    result = (choice.winner.candidate.result() if choice.winner else own).model_copy(
        update=choice.fields() | own.model_dump(include={"steps", "reused_steps", "seconds"})
    )
    if choice.winner:
        folder.copy_model(choice.winner.candidate, result)
    else:
        folder.write_result(result)
        folder.model.remove()
    return folder.result()


def _failure(job: Job) -> str:
    return job.candidate.result().failure or f"{job.candidate.model} is missing."
