"""Detect collapse. A model that gives one answer for every image is perfectly consistent, and would score well."""

import math
from collections.abc import Sequence

from ifckt_ray.runs.results import Score
from ifckt_ray.utils.errors import NEW_SETTINGS

MIN_PEOPLE = 0.1
MIN_VARIATION = 1e-3
LONE_IMAGE_SHARE, LONE_IMAGE_PEOPLE = 0.75, 3
"""On a single image, a healthy model can be wrong by this fraction of the count plus this many people."""
MIN_SHARE = 0.1
"""An error below this fraction of the count is never a collapse, however little the source's counts vary."""


def collapse_failure(score: Score, source_counts: Sequence[int], target_images: int, adapted: bool) -> str | None:
    """Return why the model has collapsed and the fix, or None. `source_counts` are the validation slice's labels."""
    if reason := _on_target(score, target_images, adapted) or _on_source(score, source_counts):
        cure = f"Set score.guard=false to accept it, or raise train.warmup_steps {NEW_SETTINGS}."
        return f"The model collapsed: {reason}. {cure}"
    return None


def _on_target(score: Score, images: int, adapted: bool) -> str | None:
    """Detect empty or constant output. If an unadapted model counts the source, the scene is just empty or still."""
    if not adapted and score.source_mae < score.constant_mae:
        return None
    if score.target_mean_count < MIN_PEOPLE:
        return f"it finds nobody in the target images ({score.target_mean_count:.2g} people on average)"
    if images > 1 and score.target_variation < MIN_VARIATION:
        return "it predicts the same density for every target image"
    return None


def _on_source(score: Score, counts: Sequence[int]) -> str | None:
    """Check that the model beats a constant guess. A constant can win by luck, so fewer images need a larger error."""
    mean = sum(counts) / len(counts)
    by_chance = max(MIN_SHARE * mean, (LONE_IMAGE_SHARE * mean + LONE_IMAGE_PEOPLE) / math.sqrt(len(counts)))
    if score.source_mae >= max(score.constant_mae, by_chance):
        return (
            f"its error on the source's validation slice, {score.source_mae:.1f}, is no better than "
            f"a constant guess's, {score.constant_mae:.1f}"
        )
    return None
