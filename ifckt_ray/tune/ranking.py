"""Ranks a search's trials. With counted frames, it combines their MAE with the label-free score.

Nine frames cannot tell twenty similar models apart, and the one with the lowest MAE on them is mostly the luckiest.
The label-free score has other frames and another kind of error, so the two together rank better than either.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import stats

from ifckt_ray.engine.job import Job
from ifckt_ray.runs.evidence import Evidence
from ifckt_ray.runs.results import Score, Trial
from ifckt_ray.tune.trials import TrialStore

MIN_TRIALS = 4
"""Among fewer trials, luck has little to choose from, and the MAE alone ranks them."""
LEAST_WEIGHT = 1 / 3


@dataclass(frozen=True)
class Ranking:
    trials: list[Trial]
    """Those that have ended."""
    weight: float = 1
    """The weight of the MAE on counted frames, if there are any. The label-free score has the rest."""
    can_judge: bool = True
    """False if the order means nothing: the teachers cannot see, and no frame is counted."""

    @classmethod
    def of(cls, store: TrialStore) -> Self:
        trials = [store.trial(number) for number in store.ended()]
        counted = [one for one in trials if one.score and one.score.target_mae is not None and not one.failure]
        verdict = store.job(trials[0].number).verdict() if trials else None
        has_own_judge, teachers_see = bool(store.base.cfg.score.judge), not verdict or verdict.can_judge
        if not counted:
            return cls(trials, can_judge=has_own_judge or teachers_see)
        # A user's score has units of its own, so it cannot be added to people.
        ranking = cls(trials, _weight(store, counted) if teachers_see and not has_own_judge else 1)
        combined = {one.number: ranking.value(one.score) for one in counted}
        trials = [one.model_copy(update={"combined_score": combined.get(one.number)}) for one in trials]
        return cls(trials, ranking.weight)

    def objectives(self) -> dict[int, float]:
        return {trial.number: trial.objective for trial in self.trials}

    def best_first(self) -> list[int]:
        """Return the trials that can win. In a tie, the earlier one comes first."""
        objectives = self.objectives()
        return sorted((number for number in objectives if objectives[number] < math.inf), key=objectives.__getitem__)

    def value(self, score: Score | None) -> float:
        if score is None:
            return math.inf
        if score.target_mae is None:
            return score.value
        return self.weight * score.target_mae + (1 - self.weight) * _in_people(score) * score.target_error

    def frame_error(self, first: Job, second: Job) -> float:
        """Return the standard error of the difference between two models' values, paired by frame."""
        one, other, score = first.candidate.evidence(), second.candidate.evidence(), first.usable_score()
        if not (one and other and score):  # their folders were deleted
            return 0
        label_free = _standard_error(one.frame_scores, other.frame_scores)
        if score.target_mae is None:
            return label_free
        counted = _standard_error(_errors(one), _errors(other))
        return math.hypot(self.weight * counted, (1 - self.weight) * _in_people(score) * label_free)


def weight_of_counts(errors: np.ndarray, label_free: np.ndarray) -> float:
    """Return how far to believe the counted frames: `errors` [trials, frames], against `label_free` [trials].

    Both are in people. Where a trial's MAE departs from its label-free score, that is partly truth and partly the
    luck of the frames. The weight is the share that luck does not explain, as in the James-Stein estimator. It is
    measured on the better half of the trials, since the choice is among those.
    """
    better = np.argsort(errors.mean(1) + label_free)[: max(MIN_TRIALS, len(errors) // 2)]
    errors, (trials, frames) = errors[better], errors[better].shape
    spread = np.var(errors.mean(1) - label_free[better], ddof=1) if trials >= MIN_TRIALS else 0
    if frames < 2 or not spread:
        return 1
    residuals = errors - errors.mean(0) - errors.mean(1, keepdims=True) + errors.mean()
    luck = np.square(residuals).sum() / (trials - 1) / (frames - 1) / frames
    return max(LEAST_WEIGHT, float(1 - luck / spread))


def _weight(store: TrialStore, trials: Sequence[Trial]) -> float:
    known = [
        (_errors(evidence), _in_people(trial.score) * trial.score.target_error)
        for trial in trials
        if trial.score and trial.score.teachers_mean_count is not None
        if (evidence := store.folder.trial(trial.number).evidence())
    ]
    return weight_of_counts(*map(np.array, zip(*known, strict=True))) if known else 1


def _in_people(score: Score) -> float:
    """Return the people a frame that a label-free score of 1 stands for."""
    return max(score.teachers_mean_count or 0, 1)


def _errors(evidence: Evidence) -> list[float]:
    return [abs(predicted - true) for predicted, true in evidence.target_counts]


def _standard_error(first: Sequence[float], second: Sequence[float]) -> float:
    """Of one frame, the whole difference may be chance."""
    if not first or len(first) != len(second):  # version 1 of the format has only the score
        return 0
    differences = np.subtract(first, second)
    return float(stats.sem(differences) if len(differences) > 1 else abs(differences[0]))
