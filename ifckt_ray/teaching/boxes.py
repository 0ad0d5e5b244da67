"""Turns a detector's boxes into maps.

Shapes: boxes are [n, 5], as in a `Sighting`. `cells` is the (rows, columns) of a map, whose cells are square.
"""

import numpy as np
import torch
from scipy.ndimage import label
from torchvision.ops import nms

from ifckt_ray.data.density import density_map

SAME_PERSON = 0.5
"""The intersection over union from which two boxes show one person."""
HEAD_SIGMA = 0.5
"""The width of a head's Gaussian, in cells."""


def without_repeats(boxes: np.ndarray) -> np.ndarray:
    rows = torch.from_numpy(boxes).float()
    return boxes[nms(rows[:, :4], rows[:, 4], SAME_PERSON).numpy()]


def corners(boxes: np.ndarray, cells: tuple[int, ...]) -> np.ndarray:
    """Return the boxes' left, top, right and bottom in cells, [4, n]."""
    return (boxes[:, :4] * np.tile(cells[::-1], 2)).T


def heads(boxes: np.ndarray, cells: tuple[int, ...]) -> np.ndarray:
    """Return the (x, y) of each head, in cells. The width places it well for standing and for seated people."""
    left, top, right, bottom = corners(boxes, cells)
    return np.stack([(left + right) / 2, top + np.minimum(0.3 * (right - left), 0.25 * (bottom - top))], axis=1)


def at_heads(values: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Return a map's value at each box's head."""
    across, down = heads(boxes, values.shape).astype(int).clip(0, np.array(values.shape[::-1]) - 1).T
    return values[down, across]


def head_map(boxes: np.ndarray, cells: tuple[int, ...], weights: np.ndarray | None = None) -> np.ndarray:
    """Return a density map with one person, or a box's weight, at each head."""
    return density_map(heads(boxes, cells), np.full(len(boxes), HEAD_SIGMA), (cells[1], cells[0]), 1, weights)


def covered(boxes: np.ndarray, cells: tuple[int, ...]) -> np.ndarray:
    """Return a mask of the cells where a counter would put these people: around their heads and shoulders."""
    mask = np.zeros(cells, bool)
    for left, top, right, bottom in corners(boxes, cells).T:
        width = right - left
        start = np.array([top - 0.25 * width, left - 0.1 * width]).clip(0).astype(int)
        stop = np.ceil([min(bottom, top + 1.5 * width), right + 0.1 * width]).astype(int)
        mask[start[0] : stop[0], start[1] : stop[1]] = True
    return mask


def grouped(boxes: np.ndarray, cells: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Number the groups of boxes that touch. Return each cell's group, which is 0 outside them, and each box's."""
    groups = label(covered(boxes, cells))[0]
    return groups, at_heads(groups, boxes)
