"""Compares two models on the same labelled frames. A frame that is hard for both cancels in their difference."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field
from scipy.signal import correlate

from ifckt_ray.evaluation.frames import ScoredFrame
from ifckt_ray.evaluation.labelled import Evaluation, independent_frames, interval_of_mean


class Comparison(BaseModel):
    """What `compare` returns."""

    a: Evaluation
    b: Evaluation
    difference: float
    """The MAE of `a` less that of `b`. It is negative if `a` is better."""
    difference_interval: tuple[float, float] | None
    """A 95% bootstrap interval, which allows for frames that follow each other. None for a single frame."""
    better: Literal["a", "b"] | None
    """None unless the whole interval lies on one side of zero."""
    rows: list[dict[str, str | int | float | None]] = Field(exclude=True, repr=False)
    """A row a frame, as in the CSV table."""


def compared(pairs: Sequence[tuple[ScoredFrame, ScoredFrame]], a: Evaluation, b: Evaluation) -> Comparison:
    """`pairs` holds each frame as the two models counted it, and `a` and `b` their summaries."""
    rows, scenes = list[dict[str, Any]](), dict[str | None, list[float]]()
    for first, second in pairs:
        errors = first.predicted - first.true, second.predicted - second.true
        scenes.setdefault(first.scene, []).append(difference := abs(errors[0]) - abs(errors[1]))
        rows.append(
            {"path": first.name, "camera": first.camera, "true": first.true}
            | {"count_a": first.predicted, "count_b": second.predicted}
            | {"error_a": errors[0], "error_b": errors[1], "difference": difference}
        )
    ends = difference_interval([np.array(one) for one in scenes.values()]) if len(pairs) > len(scenes) else None
    better: Literal["a", "b"] | None = None
    if ends and not ends[0] <= 0 <= ends[1]:
        better = "a" if ends[1] < 0 else "b"
    return Comparison(a=a, b=b, difference=a.mae - b.mae, difference_interval=ends, better=better, rows=rows)


def difference_interval(scenes: Sequence[np.ndarray]) -> tuple[float, float]:
    """Return a 95% interval of the mean difference. Each scene has its frames' differences, in their order."""
    return interval_of_mean(scenes, sum(min(independent_frames(one), _despite_drift(one)) for one in scenes))


def _despite_drift(differences: np.ndarray) -> float:
    """Return the effective sample size from the correlations at all distances: Geyer's initial positive sequence.

    One model may lead while the light or the crowd stays the same. Each frame's own noise hides such a slow drift
    from the correlation of neighbours alone.
    """
    centred, frames = differences - differences.mean(), len(differences)
    correlations = correlate(centred, centred)[frames - 1 :] / (centred @ centred or 1)
    pairs = correlations[: frames - frames % 2].reshape(-1, 2).sum(1)
    before_noise = np.logical_and.accumulate(pairs > 0)
    return frames / max(1.0, 2 * float(pairs[before_noise].sum()) - 1)
