"""The collapse guard. A model that gives one answer for every image is perfectly consistent, and so scores well."""

import math
from collections.abc import Sequence

from ifckt_ray.runs.results import Score
from ifckt_ray.utils.errors import NEW_SETTINGS

MIN_PEOPLE = 0.1
MIN_VARIATION = 1e-3
LONE_IMAGE_SHARE, LONE_IMAGE_PEOPLE = 0.75, 3
"""A sound model can be off by this share of the count, plus this many people, on a single image."""
MIN_SHARE = 0.1
"""An error under this share of the count is never a collapse, however steady the source's counts are."""


def collapse_failure(score: Score, source_counts: Sequence[int], target_images: int, adapted: bool) -> str | None:
    """Say why a model has collapsed, and the cure. `source_counts` are the true ones of the validation slice."""
    if reason := _on_target(score, target_images, adapted) or _on_source(score, source_counts):
        cure = f"Set score.guard=false to accept it, or raise train.warmup_steps {NEW_SETTINGS}."
        return f"The model collapsed: {reason}. {cure}"
    return None


def _on_target(score: Score, images: int, adapted: bool) -> str | None:
    """A model that counts the source and never saw the target has not collapsed: the scene is empty, or still."""
    if not adapted and score.source_mae < score.constant_mae:
        return None
    if score.target_mean_count < MIN_PEOPLE:
        return f"it finds nobody in the target images ({score.target_mean_count:.2g} people on average)"
    if images > 1 and score.target_variation < MIN_VARIATION:
        return "it predicts the same density for every target image"
    return None


def _on_source(score: Score, counts: Sequence[int]) -> str | None:
    """On a few images a constant can win by luck, so the fewer they are, the larger the error must be."""
    mean = sum(counts) / len(counts)
    by_chance = max(MIN_SHARE * mean, (LONE_IMAGE_SHARE * mean + LONE_IMAGE_PEOPLE) / math.sqrt(len(counts)))
    if score.source_mae >= max(score.constant_mae, by_chance):
        return (
            f"its error on the source's validation slice, {score.source_mae:.1f}, is no better than "
            f"a constant guess's, {score.constant_mae:.1f}"
        )
    return None
