"""Turn a density map into points, as a first guess for the user to correct."""

import numpy as np
from scipy import ndimage

ZOOM = 2
"""Peaks are looked for on a grid this many times finer than the map, since a cell can hold several heads."""
REACH = 12
"""The farthest that a head's density is taken to spread, in cells of the finer grid."""
MAX_GUESSES = 20_000


def guess_points(density: np.ndarray, cell: float, size: tuple[int, int]) -> np.ndarray:
    """Return as many points [n, 2] as the map counts, within an image of this size. A cell is `cell` pixels wide.

    Each point is the highest remaining peak. One person's worth of density is then removed around it, nearest first,
    so a blob of three people gets three points.
    """
    density = np.nan_to_num(density.astype(np.float64), posinf=0).clip(0)
    fine = ndimage.zoom(density, ZOOM, order=1, mode="nearest", grid_mode=True) / ZOOM**2
    left = np.pad(fine, REACH)
    offsets = np.mgrid[-REACH : REACH + 1, -REACH : REACH + 1].reshape(2, -1)
    offsets = offsets[:, np.argsort((offsets**2).sum(0), kind="stable")]
    points = []
    for _ in range(min(round(density.sum()), MAX_GUESSES)):
        peak = np.unravel_index(left.argmax(), left.shape)
        if left[peak] <= 0:
            break
        rows, columns = around = offsets + np.array(peak)[:, None]
        near = left[rows, columns]
        taken = np.diff(near.cumsum().clip(max=1), prepend=0)
        left[rows, columns] = near - taken
        points.append(np.average(around[::-1, :9], axis=1, weights=taken[:9]))  # the peak and its eight neighbours
    pixels = (np.reshape(points, (-1, 2)) - REACH + 0.5) * cell / ZOOM
    return np.unique(pixels.clip(0, size).round(1), axis=0)
