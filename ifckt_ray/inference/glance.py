"""Measures a frame's light, sharpness and edges on a small grey copy, to tell whether its camera works."""

import base64
import zlib
from typing import NamedTuple, Self

import numpy as np
from PIL import Image

from ifckt_ray.data.picture import Picture

SIDE, GRID, BLOCKS = 256, 64, 8
"""The side of the grey copy in pixels, and how many cells and how many blocks lie along it."""
BLACK = 24
"""A frame shows nothing if 99% of it is darker than this level."""
FAINT_EDGE = 0.03
"""A cell that differs from those around it by less than this share of its brightness is mostly noise."""


class Glance(NamedTuple):
    light: float
    """The level, from 0 to 255, below which nine tenths of the frame lie. A lamp or a burnt-in clock is above it."""
    is_black: bool
    sharpness: float
    """The ratio of fine to coarse detail, in a typical block among those that have any. Light does not change it."""
    clutter: float
    """The detail that three quarters of the blocks have. It is high only if no plain floor or wall can be seen."""
    edges: np.ndarray
    """For each cell, from -1 if it is darker than those around it to 1 if it is brighter."""
    fingerprint: int
    """Two frames have the same only if their pictures are the same, noise included."""

    @classmethod
    def of(cls, picture: Picture) -> Self:
        grey = Image.fromarray(picture.pixels((SIDE, SIDE))).convert("L")
        cells = np.asarray(grey.reduce(SIDE // GRID), np.float32)
        light, brightest = np.sort(cells, None)[[cells.size * 9 // 10, cells.size * 99 // 100]].tolist()
        fine, coarse = _detail(np.asarray(grey, np.int16)), _detail(cells)
        ratios = (fine - 1).clip(0) / (coarse + 1)  # rounding to whole levels gives even a smooth slope a detail of 1
        order = coarse.argsort()
        sharpness = float(np.sort(ratios[order[len(order) // 2 :]])[len(order) // 4])
        clutter = float(coarse[order[len(order) // 4]]) / (light + 1)
        return cls(light, brightest < BLACK, sharpness, clutter, _edges(cells), zlib.crc32(grey.tobytes()))


def packed(edges: np.ndarray) -> str:
    """Keep two bits of each cell, in base64: whether it is clearly brighter, and whether clearly darker."""
    return base64.b64encode(np.packbits([edges > 0.3, edges < -0.3]).tobytes()).decode()


def unpacked(view: str) -> np.ndarray:
    """Return a view as a vector of length 1."""
    brighter, darker = np.unpackbits(np.frombuffer(base64.b64decode(view), np.uint8)).reshape(2, -1).astype(np.float32)
    return (brighter - darker) / max(1.0, float(np.sqrt((brighter + darker).sum())))


def similarities(edges: np.ndarray, views: np.ndarray) -> np.ndarray:
    """Return the correlation of a frame's edges with each of the `unpacked` views. The frame may shake by one cell."""
    padded = np.pad(edges, 1)
    shaken = np.stack([padded[y : y + GRID, x : x + GRID].ravel() for y in range(3) for x in range(3)])
    # Without a least length, a burnt-in clock on a covered lens would pass for the whole view.
    length = max(float(np.sqrt(np.square(edges).sum())), 0.4 * GRID)
    return np.einsum("vc,sc->vs", views, shaken).max(1) / length  # `dot` would wake BLAS's threads


def _detail(levels: np.ndarray) -> np.ndarray:
    """Return the mean size of the second differences in each block."""
    twice, detail = 2 * levels[1:-1, 1:-1], np.zeros(levels.shape, np.float32)
    across, down = twice - levels[1:-1, :-2] - levels[1:-1, 2:], twice - levels[:-2, 1:-1] - levels[2:, 1:-1]
    detail[1:-1, 1:-1] = np.abs(across) + np.abs(down)
    return np.asarray(Image.fromarray(detail).reduce(len(levels) // BLOCKS)).ravel()


def _edges(cells: np.ndarray) -> np.ndarray:
    """Compare logarithms, so that an edge is as strong in dim light as in bright."""
    logs = np.pad(np.log(cells + 8), 1, "edge")
    rows = logs[:-2] + logs[1:-1] + logs[2:]
    around = (rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]) / 9
    return np.tanh((logs[1:-1, 1:-1] - around) / FAINT_EDGE)
