"""The data of a job, and which of its images train, and which are held back for the score."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ifckt_ray.data.batches import target_views
from ifckt_ray.data.shards import Images, LabelledImages
from ifckt_ray.runs.arrays import digest
from ifckt_ray.runs.calibration import Camera

MAX_VALIDATION_IMAGES = 500
FRAMES_PER_HELD, MIN_HELD, MAX_HELD = 5, 4, 500
MAX_STRETCHES = 4
MAX_REPEATS = 8
"""A small camera's frames are used this many times at most. Beyond that, its share would teach only those frames."""


class TargetSplit(NamedTuple):
    """Indices of frames. In each order the cameras take turns, so the start of one is as balanced as the whole."""

    every: np.ndarray
    held: np.ndarray
    trained: np.ndarray
    """A small camera's frames may be here several times."""


@dataclass(frozen=True)
class TrainingData:
    source: LabelledImages | None
    source_mean: float
    """The source's mean count, which the constant baseline predicts for every image."""
    target: Images
    contents: dict[str, str]
    """Digests of the training files. They identify the experiment in an output folder, and are part of cache keys."""
    footage_digest: str
    """A digest of all that a teacher can see of the target: its frames, their cameras and their times."""
    regions_digest: str
    names: dict[str, str]
    """The names of the source and the target, for the model file."""

    def split_source(self, val_share: float) -> tuple[LabelledImages, LabelledImages]:
        """Split the source into the images to train on and the validation slice."""
        assert self.source is not None
        images = len(self.source)
        held = min(max(1, round(val_share * images)), images - 1, MAX_VALIDATION_IMAGES)
        order = fixed_order(images)
        return self.source.subset(order[held:]), self.source.subset(order[:held])

    @cached_property
    def split(self) -> TargetSplit:
        return split_target(self._camera_numbers)

    def trained_frames(self, views: int | None, most: int | None = None) -> np.ndarray:
        """Return the places of the target frames that train: at most `most`, and no more than there are crops."""
        return np.sort(self.split.trained[: target_views(views)][:most])

    def scored_frames(self, most: int) -> np.ndarray:
        """Return the places of the frames that are held back for the score. A small target has to use any."""
        return (self.split.held if len(self.split.held) else self.split.every)[:most]

    def grouping(self) -> dict[str, str]:
        """Return a digest of which frames share a camera, if there are several. That decides which of them train."""
        return {"cameras": digest(self._camera_numbers)} if self._camera_numbers.any() else {}

    @cached_property
    def _camera_numbers(self) -> np.ndarray:
        """Cameras are numbered in the order of their frames, so that renaming a data set changes nothing."""
        _, firsts, numbers = np.unique(self.target.cameras, return_index=True, return_inverse=True)
        return firsts.argsort().argsort()[numbers]


class LabelledFrames(NamedTuple):
    """The target frames that the user has labelled, by what they are used for."""

    train: LabelledImages | None = None
    """Stage II trains on these."""
    gain: LabelledImages | None = None
    """Those of `train` that show the target's cameras. They set the model's total."""
    validation: LabelledImages | None = None
    """`target_validation` and the `val` frames of `target_labels`. They only score a finished model."""
    digest: str = ""
    scored_on: str = "target_validation"
    """What `validation` holds, in words."""
    calibrates: bool = False
    unlabelled_cameras: Sequence[Camera] = ()
    """The target's cameras that `validation` does not show."""


def fixed_order(images: int) -> np.ndarray:
    """Return a permutation that ignores the run's seed, so that all runs are scored on the same images."""
    return np.random.default_rng(0).permutation(images)


def split_target(cameras: np.ndarray) -> TargetSplit:
    """Give each camera an equal share of both parts. Folders that are too small to hold a frame back count as one."""
    _, numbers, sizes = np.unique(cameras, return_inverse=True, return_counts=True)
    cameras = np.where(sizes[numbers] < FRAMES_PER_HELD, -1, numbers)
    order = fixed_order(len(cameras))
    _, numbers, sizes = np.unique(cameras[order], return_inverse=True, return_counts=True)
    groups = np.split(order[np.argsort(numbers, kind="stable")], np.cumsum(sizes)[:-1])
    most = max(1, MAX_HELD // len(groups))
    shares = [min(most, len(group) // FRAMES_PER_HELD) for group in groups]
    if sum(shares) < MIN_HELD:
        shares = [0] * len(groups)
    held, rest = zip(*map(_held_back, groups, shares), strict=True)
    longest = max(map(len, rest))
    return TargetSplit(
        every=_in_turns(groups),
        held=_in_turns(held),
        trained=_in_turns([np.tile(group, MAX_REPEATS)[:longest] for group in rest]),
    )


def _held_back(frames: np.ndarray, number: int) -> tuple[np.ndarray, np.ndarray]:
    """Split one camera's frames, and keep their order. The held ones are a few stretches, spread over the footage.

    A frame's neighbour shows nearly the same scene, so the frames next to a stretch are used for nothing.
    """
    stretches = min(max(1, number // MIN_HELD), MAX_STRETCHES)
    ranks, held, near = frames.argsort().argsort(), np.zeros(len(frames), bool), np.zeros(len(frames), bool)
    for stretch in range(stretches):
        length = (number + stretch) // stretches
        start, margin = round((stretch + 0.5) * len(frames) / stretches - length / 2), length // 4
        held |= (ranks >= start) & (ranks < start + length)
        near |= (ranks >= start - margin) & (ranks < start + length + margin)
    return frames[held], frames[~near]


def _in_turns(groups: Sequence[np.ndarray]) -> np.ndarray:
    turns = np.concatenate([np.arange(len(group)) for group in groups])
    return np.concatenate(groups)[np.argsort(turns, kind="stable")]
