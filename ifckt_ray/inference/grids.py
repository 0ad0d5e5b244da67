"""The size at which a network sees a frame, and the way from its own cells back to cells of 8 x 8 pixels."""

import numpy as np

from ifckt_ray.config.schema import STRIDE
from ifckt_ray.model.counting_spec import CountingSpec


def network_size(height: int, width: int, spec: CountingSpec, scale: float, max_size: int) -> tuple[int, int]:
    """Return the height and the width at which the network sees an image that is within `max_size`."""
    if spec.stride == STRIDE and scale == 1:
        return height, width
    return fitted(height, width, scale, max_size, multiple=spec.stride)


def fitted(height: int, width: int, scale: float, max_size: int, multiple: int = 1) -> tuple[int, int]:
    """Return the size after resizing by `scale`, within `max_size`, to the nearest `multiple`.

    The sizes go through integer arithmetic only, so that an exported ONNX graph finds the same.
    """
    longest = max(height, width)
    wanted = min(longest * round(100 * scale) // 100, max_size)
    rows, columns = ((2 * side * wanted + longest * multiple) // (2 * longest * multiple) for side in (height, width))
    return multiple * max(rows, 1), multiple * max(columns, 1)


def regrid(density: np.ndarray, height: int, width: int, stride: int = 1) -> np.ndarray:
    """Resample a density that covers `height` x `width` pixels to cells of `stride`, and keep its total.

    Each cell is divided among the new cells that it overlaps. The last new cells may reach past the edge.
    """
    return _new_rows(_new_rows(density.T, width, stride).T, height, stride)


def _new_rows(density: np.ndarray, length: int, stride: int) -> np.ndarray:
    """A product of matrices would do this too, but would wake BLAS's threads, which then spin on every core."""
    edges = np.arange(0, length + stride, stride).clip(max=length) * len(density) / length
    cut = edges.astype(int).clip(max=len(density) - 1)  # the old row that each edge cuts
    above = np.zeros((len(density), density.shape[1]))
    np.cumsum(density[:-1], 0, np.float64, out=above[1:])
    return np.diff(above[cut] + (edges - cut)[:, None] * density[cut], axis=0)
