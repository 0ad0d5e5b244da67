"""Score a model without target labels. It uses no training loss, so scores compare across γ1, γ2, γ3 and λ."""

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
    """The number of pixels within the image's region."""


def altered_views(image: Image.Image) -> tuple[Image.Image, ...]:
    """Return four views with the same people: unchanged, mirrored, smaller, and dimmer with paler colours."""
    pale = ImageEnhance.Color(ImageEnhance.Brightness(image).enhance(0.7)).enhance(0.5)
    return image, image.transpose(Image.Transpose.FLIP_LEFT_RIGHT), resized(image, 0.75), pale


def label_free_score(
    source: Sequence[Count], target: Sequence[TargetCounts], learnt: np.ndarray, source_mean: float
) -> Score:
    """Compute the label-free score. `learnt` holds the counts that reverse validation predicts for the source slice."""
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
