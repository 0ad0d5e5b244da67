"""Handle duplicate points in a label."""

from collections.abc import Mapping

import numpy as np


def without_copies(points: np.ndarray) -> np.ndarray:
    """Remove duplicates if most of an image's points are repeated, which means its rows were pasted or exported twice.

    Keep a few duplicates: published data sets have them, and their true counts include them.
    """
    _, first, times = np.unique(points, axis=0, return_index=True, return_counts=True)
    if 2 * (times > 1).sum() <= len(times):
        return points
    copies = np.bincount(times[times > 1]).argmax()
    return points[np.sort(np.repeat(first, -(-times // copies)))]


def undo_doubling(labels: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Return the mended points of each image that has them doubled. One doubled point in all is just a duplicate."""
    mended = {name: once for name, points in labels.items() if len(once := without_copies(points)) < len(points)}
    return mended if sum(map(len, mended.values())) > 1 else {}


def repeats(points: np.ndarray) -> int:
    return len(points) - len(np.unique(points, axis=0))
