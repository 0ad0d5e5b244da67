"""Scoring a model without target labels, and the guard against models that only look consistent.

The score uses no training loss, so it means the same whatever γ1, γ2, γ3 and λ were.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageEnhance

from ifckt_ray.data.images import resized
from ifckt_ray.evaluation.labelled import count_errors
from ifckt_ray.runs.results import Score

INCONSISTENCY_WEIGHT = 4
"""It varies between models about a quarter as much as the two errors do."""
FEWEST_PEOPLE = 0.1
LEAST_VARIATION = 1e-3


class Count(NamedTuple):
    predicted: float
    true: int


class TargetCounts(NamedTuple):
    views: list[float]
    """The count of the image itself, then of its altered views."""
    pixels: int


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
        value=source_error + INCONSISTENCY_WEIGHT * inconsistency + reverse_error,
        made_of=f"source_error + {INCONSISTENCY_WEIGHT} * target_inconsistency + reverse_error",
        reverse_error=reverse_error,
        source_error=source_error,
        target_inconsistency=inconsistency,
        source_mae=source_mae,
        constant_mae=count_errors(np.full_like(true, source_mean), true).mae,
        target_mean_count=views[:, 0].mean(),
        target_variation=_ratio(densities.std(), densities.mean()),
    )


def collapse(score: Score, target_images: int) -> str | None:
    """Why the score is not to be believed, if it is not: a constant is perfectly consistent."""
    if score.target_mean_count < FEWEST_PEOPLE:
        return f"it finds nobody in the target images ({score.target_mean_count:.2g} people on average)"
    if target_images > 1 and score.target_variation < LEAST_VARIATION:
        return "it predicts the same density for every target image"
    if score.source_mae >= score.constant_mae:
        return (
            f"its error on the source's validation slice, {score.source_mae:.1f}, is no better than "
            f"a constant guess's, {score.constant_mae:.1f}"
        )
    return None


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else 0.0
