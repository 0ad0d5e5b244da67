"""Score a model without target labels. It uses no training loss, so scores compare across γ1, γ2, γ3 and λ."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ifckt_ray.evaluation.labelled import count_errors
from ifckt_ray.runs.results import Score


class TargetCount(NamedTuple):
    model: float
    teachers: float
    pixels: int
    """The number of pixels within the image's region."""


def label_free_score(
    source: Sequence[tuple[float, int]], target: Sequence[TargetCount], source_mean: float
) -> tuple[Score, list[float]]:
    """Return the score, and each target image's part of it. `source` holds predicted and true counts."""
    (predicted, true), (own, taught, pixels) = np.array(source).T, np.array(target).T
    errors, densities = np.abs(own - taught) / max(taught.mean(), 1), own / pixels
    source_mae = count_errors(predicted, true).mae
    score = Score(
        value=errors.mean(),
        made_of="target_error",
        target_error=errors.mean(),
        source_error=source_mae / max(true.mean(), 1),
        source_mae=source_mae,
        constant_mae=count_errors(np.full_like(true, source_mean), true).mae,
        target_mean_count=own.mean(),
        target_variation=densities.std() / (densities.mean() or 1),
    )
    return score, errors.tolist()
