"""Which target frames train, and which are held back for the score. Each camera has an equal share of both."""

from typing import NamedTuple

import numpy as np

FRAMES_PER_HELD, MIN_HELD, MAX_HELD = 5, 4, 500
MAX_REPEATS = 8
"""A small camera's frames are used this many times at most. Beyond that, its share would teach only those frames."""


class TargetSplit(NamedTuple):
    """Indices of frames. In each order the cameras take turns, so the start of one is as balanced as the whole."""

    every: np.ndarray
    held: np.ndarray
    trained: np.ndarray
    """A small camera's frames may be here several times."""


def fixed_order(images: int) -> np.ndarray:
    """Return a permutation that ignores the run's seed, so that all runs are scored on the same images."""
    return np.random.default_rng(0).permutation(images)


def split_target(cameras: np.ndarray, holds_back: bool) -> TargetSplit:
    """Split frames, given each one's camera. Folders that are too small to hold one back count as one camera."""
    _, numbers, sizes = np.unique(cameras, return_inverse=True, return_counts=True)
    cameras = np.where(sizes[numbers] < FRAMES_PER_HELD, -1, numbers)
    order = fixed_order(len(cameras))
    _, numbers, sizes = np.unique(cameras[order], return_inverse=True, return_counts=True)
    groups = np.split(order[np.argsort(numbers, kind="stable")], np.cumsum(sizes)[:-1])
    most = max(1, MAX_HELD // len(groups))
    held = [min(most, len(group) // FRAMES_PER_HELD) for group in groups]
    if not holds_back or sum(held) < MIN_HELD:
        held = [0] * len(groups)
    rest = [group[number:] for group, number in zip(groups, held, strict=True)]
    longest = max(map(len, rest))
    return TargetSplit(
        every=_in_turns(groups),
        held=_in_turns([group[:number] for group, number in zip(groups, held, strict=True)]),
        trained=_in_turns([np.tile(group, MAX_REPEATS)[:longest] for group in rest]),
    )


def _in_turns(groups: list[np.ndarray]) -> np.ndarray:
    turns = np.concatenate([np.arange(len(group)) for group in groups])
    return np.concatenate(groups)[np.argsort(turns, kind="stable")]
