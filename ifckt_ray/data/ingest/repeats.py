"""Handle duplicate points in a label."""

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


def repeats(points: np.ndarray) -> int:
    return len(points) - len(np.unique(points, axis=0))
