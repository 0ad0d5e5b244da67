"""Large images, a tile at a time, so that memory does not grow with them."""

from collections.abc import Callable

import torch
from torch import Tensor

from ifckt_ray.config.schema import STRIDE

CORE = 1024
MARGIN = 256
"""Pixels of context on each side of a tile's core. Both are multiples of the coarsest scale, so its grid stays put."""


def tiled(density: Callable[[Tensor], Tensor], image: Tensor) -> Tensor:
    rows = [
        torch.cat([density(image[down, across])[rows, columns] for across, columns in _spans(image.shape[1])], dim=1)
        for down, rows in _spans(image.shape[0])
    ]
    return torch.cat(rows)


def _spans(length: int) -> list[tuple[slice, slice]]:
    """Along one side: the pixels that each tile sees, and the cells of its map that are kept."""
    if length <= CORE + 2 * MARGIN:
        return [(slice(None), slice(None))]
    spans = []
    for start in range(0, length, CORE):
        before = min(start, MARGIN)
        spans.append((slice(start - before, start + CORE + MARGIN), slice(before // STRIDE, (before + CORE) // STRIDE)))
    return spans
