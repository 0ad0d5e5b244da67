"""Fits a correction and an error range to one camera's pairs of predicted and true counts."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import stats

from ifckt_ray.runs.correction import Correction, Fit, spread

LEVEL = 0.9
CONFIDENCE = 0.95
"""A correction needs a two-sided t-test at this level to find a bias."""
TOP_CONFIDENCE = 0.99
"""The shift of the greatest count is drawn towards zero by the share that noise at this level could explain."""
MIN_FRAMES, MIN_PEOPLE = 3, 10
"""With fewer frames, or fewer people in all by both the labels and the model, nothing is corrected."""
MIN_SLOPE = 0.25
"""A line that is flatter than this would give every frame nearly the same count."""
ODD_ERROR, LEAST_ERROR = 8, 0.15
"""A frame is odd if its error is this many times the others' median, or of this least median, in units of `spread`."""

Line = tuple[float, float]
"""A factor and an offset."""
Pairs = Sequence[tuple[float, int]] | np.ndarray
"""Predicted counts, each beside the true one."""


class Fitted(NamedTuple):
    fit: Fit
    odd: list[int]
    """The frames that lie far from what all others show. They count in the range, but not in the correction."""


def frames_needed(level: float) -> int:
    """A new frame's error is the largest of n + 1 once in n + 1 times, so n frames give n / (n + 1) at most."""
    return max(1, math.ceil(round(level / (1 - level), 9)))


def fit(counts: Pairs, level: float = LEVEL, trained: Pairs = (), stand_ins: Sequence[Pairs] = ()) -> Fitted:
    """Calibrate on at least `frames_needed` frames that trained nothing.

    The range is conformal. A frame must not flatter its own error, so that is measured with the correction that the
    other frames give. If the frames also chose the model, `stand_ins` has for each frame the counts of the model that
    other frames would have chosen, and the error is that model's. The `trained` frames count in the correction,
    so that a few others do not overrule them by chance, but none in the range.
    """
    pairs, known = (np.array(some, np.float64).reshape(-1, 2) for some in (counts, trained))
    frames = np.arange(len(pairs))
    odd = [frame for frame in frames.tolist() if _is_odd(pairs[frame], pairs[frames != frame])]
    usual = ~np.isin(frames, odd)
    errors = [
        _error(correction(model[usual & (frames != frame)], known), *model[frame])
        for frame, model in enumerate(np.array(one, np.float64) for one in stand_ins or [pairs] * len(pairs))
    ]
    margin = sorted(errors)[max(1, math.ceil(round(level * (len(pairs) + 1), 9))) - 1]
    found = correction(pairs[usual], known)
    return Fitted(Fit(**found.model_dump(), margin=margin, level=level, frames=len(pairs)), odd)


def correction(pairs: np.ndarray, trained: np.ndarray | None = None) -> Correction:
    """Return the simplest correction that the frames support: none, a factor or an offset, or both.

    Each is a least-squares line, with errors in units of `spread`. A further term must lower them beyond chance.
    """
    span = [pairs[:, 0].min(), pairs[:, 0].max()] if len(pairs) else None
    predicted, true = (pairs if trained is None else np.concatenate([pairs, trained])).T
    if span is None or len(true) < MIN_FRAMES or max(predicted.sum(), true.sum()) < MIN_PEOPLE:
        return Correction(span=span)
    weights, frames = spread(predicted) ** -2.0, len(true)

    def misfit(line: Line) -> float:
        return float(weights @ (line[0] * predicted + line[1] - true) ** 2) + 1e-9

    def improves(line: Line, simpler: Line, added: int, terms: int) -> bool:
        gain = (misfit(simpler) - misfit(line)) / added
        return frames > terms + 1 and gain * (frames - terms) > _critical(added, frames - terms) * misfit(line)

    none, factor = (1.0, 0.0), (true.sum() / max(predicted.sum(), 1e-9), 0.0)
    one_term = min(factor, (1.0, np.average(true - predicted, weights=weights)), key=misfit)
    line, added = (one_term, 1) if improves(one_term, none, 1, 1) else (none, 2)
    design = np.stack([predicted, np.ones(frames)], axis=1) * weights[:, None] ** 0.5
    both = tuple(np.linalg.lstsq(design, true * weights**0.5)[0])
    if both[0] >= MIN_SLOPE and improves(both, line, added, 2):
        line = both
    if line != none and span[1] - span[0] >= 1:
        line = _limited_at_the_top(line, span, predicted, true)
    return Correction(factor=line[0], offset=line[1], span=span)


def _limited_at_the_top(line: Line, span: list[float], predicted: np.ndarray, true: np.ndarray) -> Line:
    """Tilt a line so that it shifts the greatest count by no more than the frames near that count show.

    Otherwise many quiet frames would set the shift of the few busy ones, where the model may be right already.
    """
    (least, most), weights, freedom = span, spread(predicted) ** -1.0, len(true) - 2
    fitted, covariance = np.polyfit(predicted - most, true - predicted, 1, w=weights, cov=True)
    shown, noise = fitted[1], _critical(1, freedom, TOP_CONFIDENCE) * covariance[1, 1]
    supported = shown - noise / shown if shown**2 > noise else 0
    low, high = (line[0] * end + line[1] for end in span)
    limited = most + float(np.clip(high - most, min(0, supported), max(0, supported)))
    if math.isclose(limited, high, abs_tol=1e-6):
        return line
    factor = max((limited - low) / (most - least), min(line[0], MIN_SLOPE))
    return factor, limited - factor * most


@cache
def _critical(added: int, freedom: int, confidence: float = CONFIDENCE) -> float:
    """Return the F that chance exceeds as often as `confidence` allows. For one term, it is the square of a t."""
    return float(stats.f.ppf(confidence, added, freedom))


def _error(found: Correction, predicted: float, true: float) -> float:
    """Return the least margin with which the range holds the true count."""
    low, high = found.plausible(float(found.corrected(predicted)))
    return max(0.0, (low - true) / spread(low), (true - high) / spread(high))


def _is_odd(pair: np.ndarray, others: np.ndarray) -> bool:
    if len(others) < MIN_FRAMES:
        return False
    found = correction(others)
    corrected = found.corrected(others[:, 0])
    usual_error = max(LEAST_ERROR, np.median(np.abs(others[:, 1] - corrected) / spread(corrected)))
    return bool(_error(found, *pair) > ODD_ERROR * usual_error) and far_apart(found.corrected(pair[0]), pair[1])


def far_apart(first: float, second: float) -> bool:
    """Return whether one count is over twice the other, and by more than a few people."""
    return bool(max(first, second) > 2 * min(first, second) + 3)
