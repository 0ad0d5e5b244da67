"""The grid error, known as GAME. A false person and a missed one cancel in a total, but not in different squares."""

import numpy as np
from PIL import Image

from ifckt_ray.config.schema import STRIDE
from ifckt_ray.data.density import between_edges
from ifckt_ray.data.images import cap_factor, resized_size

GRID = 4


def squares_of_map(density: np.ndarray, image: Image.Image, max_size: int) -> np.ndarray:
    """Return the people in each square, from a counter's map of an image."""
    width, height = resized_size(image, cap_factor(image, max_size))

    def edges(pixels: int, cells: int) -> np.ndarray:
        """The last cell may reach past the image, and holds people only in its part within it."""
        bounds = np.minimum(STRIDE * np.arange(cells + 1), pixels)
        return np.interp(np.linspace(0, pixels, GRID + 1), bounds, np.linspace(0, 1, cells + 1))

    return between_edges(density, edges(height, density.shape[0]), edges(width, density.shape[1]))


def squares_of_points(points: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Return the heads in each square. One that lies outside the image is in the nearest square."""
    across, down = points.clip(0, size).T
    return np.histogram2d(down, across, GRID, [(0, size[1]), (0, size[0])])[0]


def grid_error(predicted: np.ndarray, true: np.ndarray) -> float:
    return float(np.abs(predicted - true).sum())
