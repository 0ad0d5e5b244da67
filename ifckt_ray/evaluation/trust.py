"""Decides whether a model's counts can be trusted. Labelled frames of the target outweigh what the teachers say."""

from collections.abc import Sequence

from ifckt_ray.runs.results import DISTRUST, Score, Verdict

MAX_ERROR_SHARE, MAX_ERROR_PEOPLE = 0.5, 1
"""A model that is wrong by more than this share of the true count, and this many people more, cannot count."""
_CURE = "Mark the heads in a few frames with `ifckt label`, and adapt again with target_labels."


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
