"""Score a model without target labels. It uses no training loss, so scores compare across γ1, γ2, γ3 and λ."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ifckt_ray.evaluation.grid import grid_error
from ifckt_ray.evaluation.labelled import count_errors
from ifckt_ray.evaluation.trust import lagging_cameras
from ifckt_ray.runs.results import JUDGE, Score


class TargetCount(NamedTuple):
    """The people in each square of a frame's grid."""

    model: np.ndarray
    teachers: np.ndarray
    pixels: int
    """The number of pixels within the image's region."""
    camera: str = ""


def label_free_score(
    source: Sequence[tuple[float, int]], target: Sequence[TargetCount], source_mean: float
) -> tuple[Score, list[float]]:
    """Return the score, and each target image's part of it. `source` holds predicted and true counts, if any.

    A frame's error is the mean of two distances from the teachers: that of the total, and that over the grid.
    """
    own, taught = np.array([(one.model.sum(), one.teachers.sum()) for one in target]).T
    places = np.array([grid_error(one.model, one.teachers) for one in target])
    errors = (np.abs(own - taught) + places) / 2 / max(taught.mean(), 1)
    densities = own / [one.pixels for one in target]
    score = Score(
        value=errors.mean(),
        made_of="target_error",
        target_error=errors.mean(),
        judge=JUDGE,
        target_mean_count=own.mean(),
        teachers_mean_count=taught.mean(),
        teachers_mae=np.abs(own - taught).mean(),
        lagging=lagging_cameras(own, taught, [one.camera for one in target]),
        target_variation=densities.std() / (densities.mean() or 1),
    )
    if source:
        predicted, true = np.array(source).T
        mae, constant = (count_errors(one, true).mae for one in (predicted, np.full_like(true, source_mean)))
        on_source = {"source_mae": mae, "source_error": mae / max(float(true.mean()), 1), "constant_mae": constant}
        score = score.model_copy(update=on_source)
    return score, errors.tolist()
