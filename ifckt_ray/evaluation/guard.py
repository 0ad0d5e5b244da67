"""Detect collapse. A model that gives one answer for every image is perfectly consistent, and would score well.

A sound model gives one answer too, if the scene is empty or the frames are all alike. That is no collapse.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image

from ifckt_ray.runs.results import Score
from ifckt_ray.utils.errors import NEW_SETTINGS

MIN_PEOPLE, FEW_PEOPLE = 0.1, 0.5
MIN_VARIATION = 1e-3
LONE_IMAGE_SHARE, LONE_IMAGE_PEOPLE = 0.75, 3
"""On a single image, a healthy model can be wrong by this fraction of the count plus this many people."""
MIN_SHARE = 0.1
"""An error below this fraction of the count is never a collapse, however little the source's counts vary."""
SOUND_SHARE = 0.5
"""A model within this fraction of the source's count can find people, even if a constant guess is nearer."""
STILL_LEVELS = 8
"""Frames are alike if their thumbnails differ by fewer grey levels than this at every pixel."""

_ACCEPT = "Set score.guard=false to accept it"
_OTHER_FRAMES = f"give a target with people in it, filmed at different times {NEW_SETTINGS}"


def collapse_failure(score: Score, source_counts: Sequence[int], pictures: int, adapted: bool) -> str | None:
    """Return why the model cannot be used, and the cure, or None.

    `source_counts` are the validation slice's labels. `pictures` is how many different target images were scored.
    """
    on_target = None if _teachers_find_nobody(score) else _on_target(score, pictures)
    if score.source_mae is None or score.source_error is None or score.constant_mae is None:
        return on_target and f"The model collapsed: {on_target}. {_ACCEPT}, or raise train.warmup_steps {NEW_SETTINGS}."
    if not any(source_counts) and not score.constant_mae:
        return f"The source's labels mark nobody. {_ACCEPT}, or give a source with people in it {NEW_SETTINGS}."
    on_source = _on_source(score.source_mae, score.constant_mae, source_counts)
    is_sound = score.source_mae < score.constant_mae or (_finds_nobody(score) and score.source_error < SOUND_SHARE)
    if reason := on_source or (None if is_sound else on_target):
        if not score.constant_mae:
            return (
                f"The model collapsed: {reason}. The source has one image, or all its images hold the same number of "
                f"people. {_ACCEPT}, or add labelled images of other scenes {NEW_SETTINGS}."
            )
        return f"The model collapsed: {reason}. {_ACCEPT}, or raise train.warmup_steps {NEW_SETTINGS}."
    if on_target and adapted:
        return (
            f"The model can count the source, but {on_target}. If the scene is empty or still, {_OTHER_FRAMES}. "
            f"If it is not, adapting has done harm: use method.variant=no-adapt. {_ACCEPT}."
        )
    return None


def is_still(score: Score, images: Iterable[Image.Image]) -> bool:
    """Return whether the model gives one answer because the scored images show one picture."""
    return (_finds_nobody(score) or score.target_variation < MIN_VARIATION) and are_alike(images)


def still_failure(score: Score, frames: int) -> str | None:
    """Return why adapting to a target that shows one picture has failed. Labels can judge it all the same."""
    if score.target_mae is not None or _teachers_find_nobody(score) or (frames == 1 and not _finds_nobody(score)):
        return None
    cause = "The target has only one frame" if frames == 1 else "The target's frames all show the same picture"
    empty = ", and the scene seems empty: the model finds nobody" if _finds_nobody(score) else ""
    return f"{cause}{empty}. So nothing can show whether adapting works. {_ACCEPT}, or {_OTHER_FRAMES}."


def are_alike(images: Iterable[Image.Image]) -> bool:
    """Return whether images show one picture, apart from noise and a change of brightness."""
    thumbnails = (np.asarray(image.convert("L").resize((64, 64), Image.Resampling.BOX), float) for image in images)
    first = next(thumbnails)
    return all(np.abs(other - first - (other - first).mean()).max() < STILL_LEVELS for other in thumbnails)


def _finds_nobody(score: Score) -> bool:
    return score.target_mean_count < MIN_PEOPLE


def _teachers_find_nobody(score: Score) -> bool:
    """A hall may be empty in all the scored frames. A model that says so is right."""
    return score.teachers_mean_count is not None and score.teachers_mean_count < FEW_PEOPLE


def _on_target(score: Score, pictures: int) -> str | None:
    if _finds_nobody(score):
        return f"it finds nobody in the target images ({score.target_mean_count:.2g} people on average)"
    if pictures > 1 and score.target_variation < MIN_VARIATION:
        return "it predicts the same density for every target image"
    return None


def _on_source(mae: float, constant_mae: float, counts: Sequence[int]) -> str | None:
    """Check that the model beats a constant guess. A constant can win by luck, so fewer images need a larger error."""
    mean = sum(counts) / len(counts)
    by_chance = max(MIN_SHARE * mean, (LONE_IMAGE_SHARE * mean + LONE_IMAGE_PEOPLE) / math.sqrt(len(counts)))
    if mae >= max(constant_mae, by_chance):
        return (
            f"its error on the source's validation slice, {mae:.1f}, is no better than "
            f"a constant guess's, {constant_mae:.1f}"
        )
    return None
