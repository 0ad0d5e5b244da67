"""Which of the searched keys moved the score: by Optuna's importance, and by a test against the noise."""

import math
import warnings
from collections.abc import Sequence

import numpy as np
import optuna
from optuna.trial import create_trial
from scipy import stats

from ifckt_ray.tune.space import Dimension, Params, Space

MIN_TRIALS = 8
SIGNIFICANCE = 0.05
"""The chance that any key is named, if none has an effect."""
SEEDS_SPREAD = 2
"""A key must move the score by this many standard deviations of the seeds."""


def importance(space: Space, params: Sequence[Params], scores: Sequence[float]) -> dict[str, float]:
    """Return each key's PED-ANOVA importance: how much the best quarter of the trials cluster within its range."""
    if len(scores) < MIN_TRIALS or len(set(scores)) < 2:
        return {}
    study = optuna.create_study()
    for values, score in zip(params, scores, strict=True):
        place = sum(other < score for other in scores)  # finite even for a pruned or failed trial
        study.add_trial(create_trial(params=values, distributions=space.distributions(), value=place))
    with warnings.catch_warnings(action="ignore"):
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.25)
        return optuna.importance.get_param_importances(study, evaluator=evaluator)


def mattered(
    space: Space, params: Sequence[Params], scores: Sequence[float], seed_deviation: float
) -> list[str] | None:
    """Return the keys whose effect is beyond the noise, the clearest first; None if there are too few trials.

    It is a stepwise regression on the scores' ranks, so that one ruinous trial decides nothing. A key is taken if it
    explains more of what is left than chance would, by an F-test. A failed trial has an infinite score, and ranks last.
    """
    if len(scores) < MIN_TRIALS:
        return None
    ranks, found = stats.rankdata(scores), list[str]()
    finite = sorted(score for score in scores if score < math.inf) or [0]
    terms = {key: _terms(one, [values[key] for values in params]) for key, one in space.dimensions.items()}
    model = np.ones((len(ranks), 1))
    while terms:
        chances = {key: _chance(model, own, ranks) for key, own in terms.items()}
        key = min(chances, key=chances.__getitem__)
        if chances[key] > SIGNIFICANCE / len(space.dimensions):
            break
        own = terms.pop(key)
        model = np.hstack([model, own])
        effect = own @ np.linalg.lstsq(model, ranks)[0][-own.shape[1] :]
        in_scores = np.interp(effect - effect.mean() + ranks.mean(), 1 + np.arange(len(finite)), finite)
        found += [key] if np.ptp(in_scores) >= SEEDS_SPREAD * seed_deviation else []
    return found


def _terms(dimension: Dimension, values: Sequence[object]) -> np.ndarray:
    """Return a key's columns in the regression: one for each choice, or a parabola over its range."""
    if dimension.is_list:
        return np.equal.outer(names := np.array([*map(str, values)]), np.unique(names)).astype(float)
    numbers = np.array(values, dtype=float)
    numbers = np.log(numbers) if dimension.kind.startswith("log") else numbers
    centred = (numbers - numbers.mean()) / (numbers.std() or 1)
    return np.stack([centred, centred**2], axis=1)


def _chance(model: np.ndarray, more: np.ndarray, ranks: np.ndarray) -> float:
    """Return the probability that columns without an effect would improve the fit as much as `more` does."""
    (before, used), (after, all_used) = _fit(model, ranks), _fit(np.hstack([model, more]), ranks)
    added, free = all_used - used, len(ranks) - all_used
    if added < 1 or free < 2 or before < 1e-9:
        return 1
    return float(stats.f.sf((before - after) / added / (max(after, 1e-12) / free), added, free))


def _fit(columns: np.ndarray, ranks: np.ndarray) -> tuple[float, int]:
    """Return the sum of the squared residuals, and the number of independent columns."""
    weights, _, independent, _ = np.linalg.lstsq(columns, ranks)
    return float(np.square(ranks - columns @ weights).sum()), int(independent)
