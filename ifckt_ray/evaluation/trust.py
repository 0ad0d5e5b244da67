"""Decides whether a model's counts can be trusted. Labelled frames of the target outweigh what the teachers say."""

import math
from collections.abc import Sequence

import numpy as np

from ifckt_ray.runs.results import DISTRUST, LAGS, Score, Verdict
from ifckt_ray.utils import some_of

MAX_ERROR_SHARE, MAX_ERROR_PEOPLE = 0.5, 1
"""A model that is wrong by more than this share of the true count, and this many people more, cannot count."""
MAX_GAP_SHARE, MAX_GAP_PEOPLE = 0.1, 1
"""A small network keeps up with its teachers if it is within this share of their count, and this many people more."""
MIN_FRAMES = 4
SMOKE_TEACHERS = f"{DISTRUST} Its teachers had the smoke preset, which only checks a set-up."
_CURE = "Mark the heads in a few frames with `ifckt label`, and adapt again with target_labels."


def lagging_cameras(own: np.ndarray, taught: np.ndarray, cameras: Sequence[str]) -> tuple[str, ...]:
    """Compare a model's counts with the teachers', by camera. Cameras with few frames are judged together."""
    names, numbers, sizes = np.unique(cameras, return_inverse=True, return_counts=True)
    groups = np.where(sizes[numbers] < MIN_FRAMES, -1, numbers)
    lags = [not _is_near(np.abs(own - taught)[groups == one].mean(), taught[groups == one].mean()) for one in groups]
    return tuple(np.unique(names[numbers][lags]).tolist())


def _is_near(gap: float, people: float) -> bool:
    return bool(gap <= MAX_GAP_SHARE * people + MAX_GAP_PEOPLE)


def gap_to_teachers(score: Score, held_back: bool) -> str:
    frames = "frames from times that it did not train on" if held_back else "the frames that trained it"
    return (
        f"On {frames}, it is {score.teachers_mae:.1f} people from its teachers, "
        f"who count {score.teachers_mean_count:.1f} on average."
    ) + ("" if held_back else " The target is too small to hold frames back, so expect more on new ones.")


def lag_warning(score: Score, trained_on_labels: bool, larger_preset: str) -> str:
    """Return why a small network cannot stand in for its teachers, or an empty text. Labels may overrule them."""
    error = math.inf if score.target_mae is None else score.target_mae
    if not score.lagging or trained_on_labels or _is_near(error, score.target_mean_true or 0):
        return ""
    where = "" if score.lagging == (".",) else f" on {some_of(score.lagging)}"
    return (
        f"{DISTRUST} {LAGS}{where}. It suits a few fixed cameras, and not "
        f"unrelated photos or dense crowds. Adapt this run again with preset={larger_preset}."
    )


def warning(teachers: Verdict | None, score: Score, trained_on_labels: bool, unlabelled: Sequence[str]) -> str:
    """Return why not, with the cure, or an empty text. Labels do not vouch for the `unlabelled` cameras."""
    doubt = f"{DISTRUST} {teachers.doubt} {_CURE}" if teachers and teachers.doubt else ""
    if score.target_mae is None or score.target_mean_true is None:
        return doubt
    if score.target_mae <= MAX_ERROR_SHARE * score.target_mean_true + MAX_ERROR_PEOPLE:
        return doubt if teachers and {*teachers.doubted} & {*unlabelled} else ""
    error = (
        f"On labelled frames with {score.target_mean_true:.1f} people on average, it is off by {score.target_mae:.1f}."
    )
    return (
        f"{DISTRUST} {error} {'Label more frames with `ifckt label`, and adapt again.' if trained_on_labels else _CURE}"
    )
