"""Process large images one tile at a time, so that the engine's memory use does not grow with the image size."""

from collections.abc import Callable

import numpy as np

from ifckt_ray.model.counting_spec import CountingSpec


def tiled(density: Callable[[np.ndarray], np.ndarray], image: np.ndarray, spec: CountingSpec) -> np.ndarray:
    down, across = (_spans(length, spec.tile, spec.tile_margin, spec.stride) for length in image.shape[:2])
    if len(down) == len(across) == 1:
        return density(image)
    return np.block([[density(image[y, x])[rows, cells] for x, cells in across] for y, rows in down])


def _spans(length: int, tile: int, margin: int, stride: int) -> list[tuple[slice, slice]]:
    """Return, for each tile along one side, the pixels that it reads and the cells of its map that are kept."""
    if length <= tile + 2 * margin:
        return [(slice(None), slice(None))]
    spans = []
    for start in range(0, length, tile):
        before = min(start, margin)
        spans.append((slice(start - before, start + tile + margin), slice(before // stride, (before + tile) // stride)))
    return spans
