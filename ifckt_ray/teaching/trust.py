"""Decides whether the teachers' evidence supports any count of a camera, and says what the user can do about it."""

from collections.abc import Sequence
from enum import Enum

import numpy as np

from ifckt_ray.config.schema import TeacherSection
from ifckt_ray.runs.calibration import UNNAMED
from ifckt_ray.teaching.boxes import head_map
from ifckt_ray.teaching.joining import Testimony, local_mean, possible, sure
from ifckt_ray.utils import some_of

FEW_PEOPLE = 2
"""Teachers who find fewer than this in all the frames together have not shown that they can see this camera's."""
CROWDED_BOXES = 25
"""With this many boxes in a frame, a detector misses a quarter of the people or more."""


class Finding(Enum):
    """Each value is the sentence for the user."""

    BLIND = (
        "The teachers cannot see the people of {}: they do not agree on where anyone is. That happens with thermal "
        "pictures, views from straight above, and very small people."
    )
    NOBODY = "The teachers found nobody in {}. Either the scene was empty all the time, or they cannot see its people."
    ONLY_SCENERY = "All that looks like a person in {} is scenery, so nothing shows that its people would be found."
    CROWDED = (
        "Most frames of {} are too crowded for the detector, so the counts are too low. Add source= with labelled "
        "crowd photos; docs/data.md says where to get them."
    )
    SOME_CROWDED = "Some frames of {} are too crowded for the detector, and their counts are too low. Add source=."
    TOO_SHORT = (
        "The footage of {} is too short, or has no times, to tell scenery such as empty seats from people who keep "
        "still. Record a whole day, at a frame every few minutes, with its empty hours and all its kinds of light. "
        "Keep the time in the files' names."
    )


DOUBTS = (Finding.BLIND, Finding.NOBODY, Finding.ONLY_SCENERY, Finding.CROWDED)
"""With any of these, a model's counts cannot be trusted. The other findings are advice."""
UNSEEING = (Finding.BLIND, Finding.NOBODY)
"""With these, the teachers' labels neither judge a model, nor train one beside the user's labels."""


def findings(frames: Sequence[Testimony], labels: Sequence[np.ndarray], settings: TeacherSection) -> list[Finding]:
    """Return what must be said about one camera, from the teachers' testimony and their pseudo-labels."""
    found = []
    if sum(label.sum() for label in labels) < FEW_PEOPLE:
        has_scenery = sum(frame.lookalikes.sum() for frame in frames if frame.timed) > len(frames)
        found.append(Finding.ONLY_SCENERY if has_scenery else Finding.NOBODY)
    elif agreement(frames, settings) < settings.min_agreement:
        found.append(Finding.BLIND)
    elif not frames[0].counters:
        crowded = np.mean([len(possible(frame.boxes)) >= CROWDED_BOXES for frame in frames])
        found += [Finding.CROWDED] if crowded > 0.5 else [Finding.SOME_CROWDED] if crowded > 0.1 else []
    if np.mean([frame.fixed and not frame.timed for frame in frames]) > 0.5:
        found.append(Finding.TOO_SHORT)
    return found


def agreement(frames: Sequence[Testimony], settings: TeacherSection) -> float:
    """Return the share of the people whom any teacher finds that a second teacher finds too, in the same place.

    Those who move are also taken alone, since a counter's false people would outweigh those of a nearly empty scene.
    A detector that is alone has only its own doubt to go by: crowds apart, it is sure of most of its boxes.
    """
    if not frames[0].counters:
        apart = [frame for frame in frames if len(possible(frame.boxes)) < CROWDED_BOXES]
        boxes = sum(len(possible(frame.boxes)) for frame in apart)
        confidence = sum(possible(frame.boxes)[:, 4].sum() for frame in apart)
        return float(np.interp(confidence / boxes, (0.5, 1), (0, 1))) if boxes else 1.0
    by_two, by_any = np.zeros(2), np.zeros(2)
    for frame in frames:
        detected = [] if frame.boxes is None else [head_map(sure(frame.boxes, settings), frame.still.shape)]
        if len(maps := [*frame.counters, *detected]) < 2:
            return 1.0
        for number, share in enumerate((1, 1 - frame.still)):
            second, first = np.sort([local_mean(one * share, 2) for one in maps], axis=0)[-2:]
            by_two[number] += second.sum()
            by_any[number] += first.sum()
    return float((by_two / (by_any + 1)).max())


def sentences(by_camera: dict[str, list[Finding]], kinds: Sequence[Finding]) -> list[str]:
    """Return a sentence for each of these `kinds` of finding that some camera has."""
    named = {kind: [name for name, found in by_camera.items() if kind in found] for kind in kinds}
    alone = len(by_camera) == 1 or [*by_camera] == [UNNAMED]
    return [kind.value.format("the target" if alone else some_of(names)) for kind, names in named.items() if names]
