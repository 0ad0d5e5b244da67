"""One image and its heads. Points are [n, 2] arrays of (x, y): pixels from the top left, as displayed."""

from dataclasses import dataclass

import numpy as np

SPLITS = ("train", "val", "test")
MAX_POINTS = 1_000_000


@dataclass(frozen=True)
class Sample:
    name: str
    content: bytes
    """The image file, as it came."""
    size: tuple[int, int]
    points: np.ndarray | None
    """None if the image has no label; empty if nobody is in it."""


def inside(points: np.ndarray, size: tuple[float, float]) -> np.ndarray:
    """Which points lie within (width, height); the border counts."""
    return np.logical_and.reduce((points >= 0) & (points <= size), axis=1)
