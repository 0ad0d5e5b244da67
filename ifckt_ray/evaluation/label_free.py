"""Scoring a model without target labels.

The score uses no training loss, so it means the same whatever γ1, γ2, γ3 and λ were.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageEnhance

from ifckt_ray.data.images import resized
from ifckt_ray.evaluation.labelled import count_errors
from ifckt_ray.runs.results import Score


class Count(NamedTuple):
    predicted: float
    true: int


class TargetCounts(NamedTuple):
    views: list[float]
    """The count of the image itself, then of its altered views."""
    pixels: int
    """Within its region."""


def altered_views(image: Image.Image) -> tuple[Image.Image, ...]:
    """The same people as they are, mirrored, smaller, and in dimmer, paler light."""
    pale = ImageEnhance.Color(ImageEnhance.Brightness(image).enhance(0.7)).enhance(0.5)
    return image, image.transpose(Image.Transpose.FLIP_LEFT_RIGHT), resized(image, 0.75), pale


def label_free_score(
    source: Sequence[Count], target: Sequence[TargetCounts], learnt: np.ndarray, source_mean: float
) -> Score:
    """`learnt` is the source slice's counts by reverse validation."""
    predicted, true = np.array(source).T
    source_mae = count_errors(predicted, true).mae
    source_error, reverse_error = (mae / max(true.mean(), 1) for mae in (source_mae, count_errors(learnt, true).mae))
    views = np.array([counts.views for counts in target])
    inconsistency = _ratio(np.abs(views - views.mean(axis=1, keepdims=True)).mean(), views.mean())
    densities = views[:, 0] / [counts.pixels for counts in target]
    return Score(
        value=0,
        made_of="",
        reverse_error=reverse_error,
        source_error=source_error,
        target_inconsistency=inconsistency,
        source_mae=source_mae,
        constant_mae=count_errors(np.full_like(true, source_mean), true).mae,
        target_mean_count=views[:, 0].mean(),
        target_variation=_ratio(densities.std(), densities.mean()),
    ).validated([])


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else 0.0
