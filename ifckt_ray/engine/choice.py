"""The choice between an adapted and the unadapted model, for runs and searches alike."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from ifckt_ray.engine.candidates import holds_model
from ifckt_ray.engine.job import Job
from ifckt_ray.evaluation.trust import gap_to_teachers
from ifckt_ray.runs.evidence import Evidence
from ifckt_ray.runs.folder import RunFolder
from ifckt_ray.runs.results import RunResult, Score

CONFIDENCE, LABEL_FREE_CONFIDENCE = 0.95, 0.75
"""If the teachers can hardly tell two models apart, choosing wrongly costs little. Passing over a gain costs more."""
LARGE_DIFFERENCE = 1.5
"""The user is told if one model counts this many times the other's people, and one more."""


class Choice(NamedTuple):
    winner: Job | None
    """None if neither model is usable."""
    adapted_score: Score | None
    unadapted_score: Score | None
    reason: str

    def fields(self) -> dict[str, Any]:
        """Return the fields of a `Result` that describe this choice."""
        winner = self.winner and ("adapted" if self.winner.cfg.adapts else "unadapted")
        reason = f"{self.reason} {self.winner.candidate.result().warning() if self.winner else ''}".strip()
        return self._asdict() | {"winner": winner, "unadapted_wins": winner == "unadapted", "reason": reason}


def choose(adapted: Job | None, unadapted: Job | None) -> Choice:
    """Choose the usable model with the lower score. Pass None for a job not run.

    Without labels, the adapted model needs a lead that is larger than the noise. Once labels have trained it, it is
    the likelier to be right, and the unadapted model needs such a lead.
    """
    first, second = (job.usable_score() if job else None for job in (adapted, unadapted))
    if adapted and unadapted and first and second:
        labelled, lead = first.target_mae is not None, second.value - first.value
        if not labelled and (verdict := adapted.verdict()) and not (verdict.can_judge or adapted.cfg.score.judge):
            return Choice(unadapted, first, second, "The teachers cannot judge here, so the unadapted model is kept.")
        confidence = CONFIDENCE if labelled else LABEL_FREE_CONFIDENCE
        noise = 0 if labelled and not adapted.trained_frames else _noise(adapted, unadapted, confidence)
        wins = lead >= (-noise if labelled else noise)
        verdicts = {
            (True, True): "Adapting scores better",
            (True, False): "Adapting is not clearly worse",
            (False, True): "Adapting is not clearly better",
            (False, False): "Adapting did not help",
        }
        reason = (
            f"{verdicts[wins, lead >= 0]}: by {adapted.candidate.result().evidence()}, the adapted model has "
            f"{first.value:.3f} against the unadapted model's {second.value:.3f}; lower is better."
        )
        if 0 < round(noise, 3) < math.inf:
            reason += f" A lead of under {noise:.3f} could be chance."
        elif noise == math.inf:
            reason += " One frame is too few to compare them on. Give more frames."
        return Choice(adapted if wins else unadapted, first, second, reason + _large_difference(first, second))
    if first and adapted and adapted.cfg.distils and not unadapted:
        return Choice(adapted, first, None, gap_to_teachers(first, len(adapted.data.split.held) > 0))
    if first and adapted and adapted.data.source is None:
        return Choice(adapted, first, None, "Without a source, there is no unadapted model to compare it with.")
    if first:
        alone = f"The unadapted model failed. {_failure(unadapted)}" if unadapted else "No unadapted model was trained."
        return Choice(adapted, first, None, f"Nothing shows whether adapting helped. {alone}")
    reason = f"Adapting failed. {_failure(adapted)}" if adapted else "No model was adapted."
    return Choice(unadapted if second else None, None, second, reason)


def _noise(adapted: Job, unadapted: Job, confidence: float) -> float:
    """Return the lead that chance stays below with this confidence: a paired t-test over the scored target images."""
    first, second = (_frame_scores(job.candidate.evidence()) for job in (adapted, unadapted))
    if not (first and second):
        return 0  # version 1 of the format has only the score
    leads = np.subtract(second, first)
    return float(stats.t.ppf(confidence, len(leads) - 1) * stats.sem(leads)) if len(leads) > 1 else math.inf


def _frame_scores(evidence: Evidence | None) -> list[float]:
    if evidence is None:
        return []
    return [abs(predicted - true) for predicted, true in evidence.target_counts] or evidence.frame_scores


def _large_difference(adapted: Score, unadapted: Score) -> str:
    fewer, more = sorted([adapted.target_mean_count, unadapted.target_mean_count])
    if more <= LARGE_DIFFERENCE * fewer + 1 or adapted.target_mae is not None:
        return ""
    return (
        f" The two differ widely: the adapted model counts {adapted.target_mean_count:.1f} people in an average frame, "
        f"and the unadapted one {unadapted.target_mean_count:.1f}. Count a few frames, and add target_validation."
    )


def publish_winner(jobs: list[Job], folder: RunFolder) -> RunResult:
    """Copy the winner to the top of the folder. Keep the model that is already there if no score has changed."""
    from ifckt_ray.engine.publishing import publish  # timm takes seconds to import

    by_kind = {job.cfg.adapts: job for job in jobs}
    choice = choose(by_kind.get(True), by_kind.get(False))
    if choice.winner and folder.finished() and holds_model(folder):
        stored = folder.result()
        scores = {stored.score, stored.adapted_score, stored.unadapted_score} - {None}
        if (
            stored.winner
            and stored.scored_on == jobs[0].labelled.scored_on
            and scores == {choice.adapted_score, choice.unadapted_score} - {None}
        ):
            return stored
    own = jobs[0].candidate.result()
    result = (choice.winner.candidate.result() if choice.winner else own).model_copy(
        update=choice.fields() | own.model_dump(include={"steps", "reused_steps", "seconds"})
    )
    if choice.winner:
        publish(choice.winner, jobs, folder, result)
    else:
        folder.write_result(result)
        folder.model.remove()
    return folder.result()


def _failure(job: Job) -> str:
    return job.candidate.result().failure or f"{job.candidate.model} is missing."
