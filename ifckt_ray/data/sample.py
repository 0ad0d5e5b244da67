"""One image and its heads. Points are [n, 2] arrays of (x, y): pixels from the top left, as displayed."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ifckt_ray.data.region import Region

SPLITS = ("train", "val", "test")
MAX_POINTS = 1_000_000

Label = np.ndarray | int
"""The head points, or only their count."""


@dataclass(frozen=True)
class Sample:
    name: str
    content: bytes
    """The bytes of the image file, unchanged."""
    size: tuple[int, int]
    label: Label | None
    region: Region | None = None
    scene: str | None = None
    time: float | None = None
    """When it was taken, as `clock.timestamp` gives it."""

    def within_region(self) -> Self:
        """Return the sample without the points outside its region. A count is assumed to be that of the region."""
        if self.region is None:
            return self
        points = np.empty((0, 2)) if self.points is None else self.points
        held = points[self.region.holds(points, self.size)]  # which also checks the region's shape
        return self if self.points is None else replace(self, label=held)

    @property
    def points(self) -> np.ndarray | None:
        """The head points: empty if nobody is in the image, and None if the image has no point label."""
        return self.label if isinstance(self.label, np.ndarray) else None

    @property
    def count(self) -> int | None:
        return len(self.label) if isinstance(self.label, np.ndarray) else self.label


def inside(points: np.ndarray, size: tuple[float, float]) -> np.ndarray:
    """Return which points lie within (width, height), including the border."""
    return np.logical_and.reduce((points >= 0) & (points <= size), axis=1)
