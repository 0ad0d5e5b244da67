"""Score a model without target labels. It uses no training loss, so scores compare across γ1, γ2, γ3 and λ."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageEnhance

from ifckt_ray.data.images import resized
from ifckt_ray.evaluation.labelled import count_errors
from ifckt_ray.runs.results import INCONSISTENCY_WEIGHT, Score


class Count(NamedTuple):
    predicted: float
    true: int


class TargetCounts(NamedTuple):
    views: list[float]
    """The model's count of the image, then the counts that it is compared with."""
    pixels: int
    """The number of pixels within the image's region."""


def altered_views(image: Image.Image) -> tuple[Image.Image, ...]:
    """Return four views with the same people: unchanged, mirrored, smaller, and dimmer with paler colours."""
    pale = ImageEnhance.Color(ImageEnhance.Brightness(image).enhance(0.7)).enhance(0.5)
    return image, image.transpose(Image.Transpose.FLIP_LEFT_RIGHT), resized(image, 0.75), pale


def score_by_teachers(
    source: Sequence[Count], target: Sequence[TargetCounts], source_mean: float
) -> tuple[Score, np.ndarray]:
    """Return the score, and each target image's part of it. An image's second count is the teachers'."""
    own, taught = np.array([counts.views for counts in target]).T
    errors = np.abs(own - taught) / max(taught.mean(), 1)
    return _score(source, target, source_mean, target_error=errors.mean()), errors


def score_by_consistency(
    source: Sequence[Count], target: Sequence[TargetCounts], learnt: np.ndarray, source_mean: float
) -> tuple[Score, np.ndarray]:
    """The same, without teachers. `learnt` holds the counts that reverse validation predicts for the source slice."""
    true, views = np.array(source)[:, 1], np.array([counts.views for counts in target])
    spreads = np.abs(views - views.mean(axis=1, keepdims=True)).mean(axis=1) / (views.mean() or 1)
    reverse_error = count_errors(learnt, true).mae / max(true.mean(), 1)
    score = _score(source, target, source_mean, target_inconsistency=spreads.mean(), reverse_error=reverse_error)
    return score, INCONSISTENCY_WEIGHT * spreads


def _score(source: Sequence[Count], target: Sequence[TargetCounts], source_mean: float, **parts: float) -> Score:
    predicted, true = np.array(source).T
    source_mae, own = count_errors(predicted, true).mae, np.array([counts.views[0] for counts in target])
    densities = own / [counts.pixels for counts in target]
    return Score(
        value=0,
        made_of="",
        source_error=source_mae / max(true.mean(), 1),
        source_mae=source_mae,
        constant_mae=count_errors(np.full_like(true, source_mean), true).mae,
        target_mean_count=own.mean(),
        target_variation=_ratio(densities.std(), densities.mean()),
        **parts,
    ).validated([])


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else 0.0
