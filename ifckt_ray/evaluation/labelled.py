"""Errors against labels, and how far a sample of frames pins them down."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, Field
from scipy import stats

from ifckt_ray.evaluation.frames import ScoredFrame
from ifckt_ray.runs.calibration import Calibration

RESAMPLES = 2000
INTERVAL = 0.95


class Errors(NamedTuple):
    images: int
    mae: float
    rmse: float
    """The paper calls this MSE."""
    bias: float
    """The mean signed error. It is negative if the model counts too few."""


class CameraErrors(BaseModel):
    images: int
    mae: float
    bias: float


class Evaluation(BaseModel):
    """What `evaluate` returns. Errors are in people an image."""

    images: int
    mae: float
    """With `scenes`, the unweighted mean of the scenes' MAEs."""
    rmse: float
    bias: float
    grid_error: float | None
    """The absolute errors of the squares of a 4 x 4 grid, summed, in a mean frame. None unless all have points."""
    mae_interval: tuple[float, float]
    """A 95% bootstrap interval, which allows for frames that follow each other."""
    cameras: dict[str, CameraErrors]
    scenes: dict[str, float] | None = None
    """The MAE of each scene, if the data set is scored by scene."""
    left_out: int
    """The number of frames that were not counted, because their labels trained, chose or calibrated the model."""
    level: float | None = None
    coverage: float | None = None
    """The share of true counts within a calibrated model's range. It should be about `level`."""
    without_range: int | None = None
    """The frames that `coverage` leaves out, because no counted frames vouch for their camera."""
    rows: list[dict[str, str | int | float | None]] = Field(exclude=True, repr=False)
    """A row a frame, as in the CSV table."""


def count_errors(predicted: np.ndarray, true: np.ndarray) -> Errors:
    errors = np.asarray(predicted, dtype=np.float64) - true
    mae, rmse = np.abs(errors).mean(), np.sqrt(np.square(errors).mean())
    return Errors(len(errors), float(mae), float(rmse), float(errors.mean()))


def summarise(frames: Sequence[ScoredFrame], calibration: Calibration | None, left_out: int) -> Evaluation:
    by_scene = _grouped(frames, "scene")
    scenes = {scene: _errors(group).mae for scene, group in by_scene.items()}
    covered = [frame.range[0] <= frame.true <= frame.range[1] for frame in frames if frame.range]
    grid = [frame.grid_error for frame in frames if frame.grid_error is not None]
    rows = [
        {"path": one.name, "camera": one.camera, "true": one.true, "count": one.predicted}
        | {"error": one.predicted - one.true}
        | (dict(zip(("low", "high"), one.range or (None, None), strict=True)) if calibration else {})
        for one in frames
    ]
    return Evaluation.model_validate(
        _errors(frames)._asdict()
        | {
            "mae": np.mean(list(scenes.values())),
            "grid_error": np.mean(grid) if len(grid) == len(frames) else None,
            "mae_interval": _interval(list(by_scene.values())),
            "cameras": {name: _errors(group)._asdict() for name, group in _grouped(frames, "camera").items()},
            "scenes": {scene: mae for scene, mae in scenes.items() if scene} or None,
            "left_out": left_out,
            "level": calibration and calibration.level,
            "coverage": np.mean(covered) if covered else None,
            "without_range": len(frames) - len(covered) if calibration else None,
            "rows": rows,
        }
    )


def _errors(frames: Sequence[ScoredFrame]) -> Errors:
    return count_errors(*np.array([(frame.predicted, frame.true) for frame in frames]).T)


def _grouped(frames: Sequence[ScoredFrame], field: str) -> dict[str, list[ScoredFrame]]:
    groups = defaultdict(list)
    for frame in frames:
        groups[getattr(frame, field) or ""].append(frame)
    return groups


def _interval(scenes: Sequence[Sequence[ScoredFrame]]) -> list[float]:
    errors = [np.array([abs(frame.predicted - frame.true) for frame in scene]) for scene in scenes]
    return [max(0, end) for end in interval_of_mean(errors, sum(map(independent_frames, errors)))]


def interval_of_mean(scenes: Sequence[np.ndarray], independent: float) -> tuple[float, float]:
    """Draw each scene's values again with replacement, many times, and return the middle of the scenes' mean.

    That takes the frames to be many and independent. So the interval is widened as Student's t is for the number of
    `independent` frames that they are worth.
    """
    rng, ends = np.random.default_rng(0), [(1 - INTERVAL) / 2, (1 + INTERVAL) / 2]
    means = [np.mean([rng.choice(scene, len(scene)).mean() for scene in scenes]) for _ in range(RESAMPLES)]
    freedom = max(1, independent - 1)
    widening = (sum(map(len, scenes)) / freedom) ** 0.5 * stats.t.ppf(ends[1], freedom) / stats.norm.ppf(ends[1])
    mean = np.mean([scene.mean() for scene in scenes])
    low, high = mean + widening * (np.quantile(means, ends) - mean)
    return float(low), float(high)


def independent_frames(errors: np.ndarray) -> float:
    """Return the effective sample size, from the correlation of each frame's error with the next one's."""
    centred = errors - errors.mean()
    measured = centred[1:] @ centred[:-1] / (centred @ centred or 1)
    correlation = float(np.clip(measured * (1 + 5 / len(errors)), 0, 1))  # a short series understates it
    return len(errors) * (1 - correlation) / (1 + correlation)
