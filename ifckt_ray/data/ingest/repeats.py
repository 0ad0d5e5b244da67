"""Points that a label holds more than once."""

import numpy as np


def without_copies(points: np.ndarray) -> np.ndarray:
    """Undo a doubling: if most of an image's points are repeated, its rows were pasted or exported twice.

    A few repeats stay. Published sets have them, and their true counts include them.
    """
    _, first, times = np.unique(points, axis=0, return_index=True, return_counts=True)
    if 2 * (times > 1).sum() <= len(times):
        return points
    copies = np.bincount(times[times > 1]).argmax()
    return points[np.sort(np.repeat(first, -(-times // copies)))]


def repeats(points: np.ndarray) -> int:
    return len(points) - len(np.unique(points, axis=0))
