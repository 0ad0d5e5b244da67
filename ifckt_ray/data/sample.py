"""One image and its heads. Points are [n, 2] arrays of (x, y): pixels from the top left, as displayed."""

from dataclasses import dataclass

import numpy as np

SPLITS = ("train", "val", "test")
MAX_POINTS = 1_000_000

Label = np.ndarray | int
"""The points, or only their number."""


@dataclass(frozen=True)
class Sample:
    name: str
    content: bytes
    """The image file, as it came."""
    size: tuple[int, int]
    label: Label | None

    @property
    def points(self) -> np.ndarray | None:
        """Empty if nobody is in the image."""
        return self.label if isinstance(self.label, np.ndarray) else None

    @property
    def count(self) -> int | None:
        return len(self.label) if isinstance(self.label, np.ndarray) else self.label


def inside(points: np.ndarray, size: tuple[float, float]) -> np.ndarray:
    """Which points lie within (width, height); the border counts."""
    return np.logical_and.reduce((points >= 0) & (points <= size), axis=1)
