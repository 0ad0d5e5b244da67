"""Fits a `Calibration` to pairs of predicted and true counts."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import stats

from ifckt_ray.runs.calibration import Calibration, spread

LEVEL = 0.9
CONFIDENCE = 0.95
"""The total is corrected if a two-sided t-test at this level finds a bias."""
MIN_FRAMES, MIN_PEOPLE = 3, 10
"""With fewer frames, or fewer people in all, the total is never corrected."""


def frames_needed(level: float) -> int:
    """A new frame's error is the largest of n + 1 once in n + 1 times, so n frames give n / (n + 1) at most."""
    return max(1, math.ceil(round(level / (1 - level), 9)))


def fit(
    counts: Sequence[tuple[float, int]], level: float = LEVEL, trained: Sequence[tuple[float, int]] = ()
) -> Calibration:
    """Calibrate on at least `frames_needed` frames that trained nothing.

    The range is split-conformal. A frame must not flatter its own error, so that is measured with the factor that
    the other frames give. The `trained` frames have already set the total. They have their say in the factor, so that
    a few others do not overrule them by chance, but none in the range.
    """
    pairs, frames = np.array([*counts, *trained], dtype=np.float64), len(counts)
    predicted, true = pairs[:frames].T
    corrected = predicted * [_factor(np.delete(pairs, frame, axis=0)) for frame in range(frames)]
    errors = np.sort(np.abs(true - corrected) / spread(corrected))
    rank = max(1, math.ceil(round(level * (frames + 1), 9)))
    return Calibration(factor=_factor(pairs), margin=errors[rank - 1], level=level, frames=frames)


def ratio_of_totals(pairs: np.ndarray) -> tuple[float, float]:
    """Return the true total over the predicted one, and its standard error. That is infinite on too little evidence."""
    predicted, true = pairs.T
    if len(pairs) < MIN_FRAMES or not np.minimum(predicted.sum(), true.sum()) >= MIN_PEOPLE:
        return 1.0, math.inf
    ratio = float(true.sum() / predicted.sum())
    return ratio, float(stats.sem(true - ratio * predicted) / predicted.mean())


def _factor(pairs: np.ndarray) -> float:
    """Return the ratio of the totals, or 1 if chance could explain their difference."""
    ratio, standard_error = ratio_of_totals(pairs)
    return ratio if abs(ratio - 1) > stats.t.ppf((1 + CONFIDENCE) / 2, len(pairs) - 1) * standard_error else 1.0
