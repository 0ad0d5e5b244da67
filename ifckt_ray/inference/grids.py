"""From a model's own cells to cells of 8 x 8 pixels. `xp` is NumPy, or torch for training and for the ONNX export."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from ifckt_ray.config.schema import STRIDE
from ifckt_ray.model.counting_spec import CountingSpec


def density_map(image: Any, spec: CountingSpec, cells: Callable, resize: Callable, xp: ModuleType = np) -> Any:
    """Return the density map [H, W] of an RGB image [8H, 8W, 3] that is within the size cap.

    The image is resized by the model's scale, and `cells` counts the people in each of the model's own cells.
    """
    if spec.stride == STRIDE and spec.scale == 1:
        return spec.gain_correction.applied(cells(image))
    height, width = image.shape[:2]
    enlarged = resize(image, *fitted(height, width, spec.scale, spec.max_size, multiple=spec.stride))
    return spec.gain_correction.applied(regrid(cells(enlarged), height, width, STRIDE, xp))


def fitted(height: int, width: int, scale: float, max_size: int, multiple: int = 1) -> tuple[int, int]:
    """Return the size after resizing by `scale`, within `max_size`, to the nearest `multiple`.

    The sizes go through integer arithmetic only, so that this exports to ONNX.
    """
    longest = max(height, width)
    wanted = min(longest * round(100 * scale) // 100, max_size)
    rows, columns = ((2 * side * wanted + longest * multiple) // (2 * longest * multiple) for side in (height, width))
    return multiple * max(rows, 1), multiple * max(columns, 1)


def regrid(density: Any, height: int, width: int, stride: int = 1, xp: ModuleType = np) -> Any:
    """Resample a density that covers `height` x `width` pixels to cells of `stride`, and keep its total.

    Each cell is divided among the new cells that it overlaps. The last new cells may reach past the edge.
    """

    def shares(old: int, length: int) -> Any:
        pixels = xp.arange(0, length + stride, stride, device=density.device).clip(max=length)
        edges = pixels[:, None] * old / pixels[-1]
        before = (edges - xp.arange(old, device=density.device)).clip(0, 1)
        return before[1:] - before[:-1]

    return shares(density.shape[-2], height) @ density @ shares(density.shape[-1], width).T
