"""Choose the frames to label. These are pure functions of the frames' numbers and cameras.

Frames are numbered camera by camera, and in order of time within each camera.
"""

import collections
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

VALIDATION_SHARE = 9 / 25
FRAMES_FOR_A_RANGE = {80: 4, 90: 9}
"""The fewest validation frames that give a split-conformal range, by its level in percent."""


class Draw(NamedTuple):
    train: list[int]
    val: list[int]


def validation_size(frames: int) -> int:
    """Return how many of the frames to keep for validation: about a third, or up to half if that gives a range."""
    affordable = (size for size in FRAMES_FOR_A_RANGE.values() if 2 * size <= frames)
    return max([round(VALIDATION_SHARE * frames), *affordable])


def draw_frames(cameras: Sequence[Hashable], train: int, val: int, seed: int = 0) -> Draw:
    """Draw `val` validation frames at random, and a training frame from each of `train` stretches of the rest.

    `cameras` has each frame's camera, for at least `train + val` frames. No drawn frame lies within a gap of a
    validation frame. The gap is a quarter of the mean distance between labelled frames, or less if that does not fit.
    """
    rng = np.random.default_rng(seed)
    order, gap = rng.permutation(len(cameras)).tolist(), max(1, len(cameras) // (4 * (train + val)))
    while True:
        drawn, free = _take_apart(order, cameras, val, gap, spare_cameras=len(set(cameras)) <= train)
        if gap == 0 or (len(drawn) == val and len(free) >= train):
            break
        gap //= 2
    stretches = _stretches([cameras[index] for index in free], train)
    return Draw([free[rng.choice(stretch)] for stretch in stretches], sorted(drawn))


def _take_apart(
    order: Sequence[int], cameras: Sequence[Hashable], size: int, gap: int, spare_cameras: bool
) -> tuple[list[int], list[int]]:
    """Take up to `size` frames in this order, each over `gap` from the others. Return them and the frames still free.

    With `spare_cameras`, leave every camera at least one free frame.
    """
    taken, free, left = list[int](), set(order), collections.Counter(cameras)
    for index in order:
        if len(taken) == size:
            break
        if index in free:
            camera = cameras[index]
            near = [
                other for other in range(index - gap, index + gap + 1) if other in free and cameras[other] == camera
            ]
            if len(near) < left[camera] or not spare_cameras:
                taken.append(index)
                free.difference_update(near)
                left[camera] -= len(near)
    return taken, sorted(free)


def _stretches(cameras: Sequence[Hashable], number: int) -> list[np.ndarray]:
    """Split the positions in `cameras` into `number` consecutive stretches.

    Each camera gets one, and more in proportion to its frames. With more cameras than stretches, cameras share them.
    """
    places: dict[Hashable, list[int]] = collections.defaultdict(list)
    for place, camera in enumerate(cameras):
        places[camera].append(place)
    if len(places) > number:
        return np.array_split(np.arange(len(cameras)), number)
    shares = dict.fromkeys(places, 1)
    for _ in range(number - len(places)):
        shares[max(shares, key=lambda camera: len(places[camera]) / shares[camera])] += 1
    return [stretch for camera, share in shares.items() for stretch in np.array_split(places[camera], share)]
