"""Makes density maps from head points, and moves them between grids. Each head adds exactly one to a map."""

import math

import numpy as np
from scipy.spatial import KDTree
from scipy.special import ndtr

NEIGHBOURS = 3
SHARE_OF_DISTANCE = 0.3
MIN_SIGMA = 0.5
_HEADS_PER_CHUNK = 4096


def head_widths(heads: np.ndarray, crowd: np.ndarray, widest: float) -> np.ndarray:
    """Return MCNN's σ for `heads`, a subset of `crowd`: 0.3 of the mean distance to the three nearest other heads.

    σ is at most `widest`, so the kernel has a fixed width in sparse scenes.
    """
    neighbours = min(NEIGHBOURS, len(crowd) - 1)
    if neighbours < 1 or not len(heads):
        return np.full(len(heads), widest)
    distances, _ = KDTree(crowd).query(heads, k=neighbours + 1)  # the nearest is the head itself
    return (SHARE_OF_DISTANCE * distances[:, 1:].mean(axis=1)).clip(MIN_SIGMA, widest)


def density_map(
    heads: np.ndarray, widths: np.ndarray, size: tuple[int, int], stride: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """Return the people in each `stride` x `stride` cell of an image of (width, height), given the heads inside it.

    With `weights`, a head adds its weight instead of one.
    """
    density = np.zeros((math.ceil(size[1] / stride), math.ceil(size[0] / stride)))
    for start in range(0, len(heads), _HEADS_PER_CHUNK):
        part = slice(start, start + _HEADS_PER_CHUNK)
        across, down = (_shares(heads[part, axis], widths[part], size[axis], stride) for axis in (0, 1))
        density += np.einsum("ny,nx->yx", down if weights is None else down * weights[part, None], across)
    return density.astype(np.float32)


def _shares(centres: np.ndarray, widths: np.ndarray, length: int, stride: int) -> np.ndarray:
    """Return each Gaussian's mass in each cell along one axis, [n, cells], normalised to sum to 1 within the image."""
    edges = np.minimum(np.arange(0, length + stride, stride), length)
    mass = np.diff(ndtr((edges - centres[:, None]) / widths[:, None]), axis=1)
    return mass / mass.sum(axis=1, keepdims=True)


def regridded(density: np.ndarray, cells: tuple[int, ...]) -> np.ndarray:
    """Move a map to a grid of (rows, columns) `cells` that covers the same area. The total stays the same."""
    return between_edges(density, *(np.linspace(0, 1, number + 1) for number in cells))


def between_edges(density: np.ndarray, down: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Return the people in new cells, whose edges are given as fractions of the map's height and width."""

    def shares(edges: np.ndarray, cells: int) -> np.ndarray:
        return np.diff((edges[:, None] * cells - np.arange(cells)).clip(0, 1), axis=0)

    return shares(down, density.shape[0]) @ density @ shares(across, density.shape[1]).T
