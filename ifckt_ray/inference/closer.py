"""Counts a large frame whose people's size is not known. Shrinking it to the model's cap could hide most of them."""

from collections.abc import Callable

import numpy as np

MORE = 1.15
WORTH_A_LOOK = 1.4
"""A frame must be this many times larger than it was counted. Less would cost much, and show little."""


def finds_more(before: float, after: float, factor: float = MORE) -> bool:
    """Return whether a closer look found clearly more people. Any enlargement adds a few."""
    return bool(after > factor * before + 0.5)


def closer_sizes(counted: int, longest: int) -> list[int]:
    """Return the longer sides to try after `counted`, up to `longest`. Each is at most twice the one before."""
    if longest < WORTH_A_LOOK * counted:
        return []
    size = min(2 * counted, longest)
    return [size, *closer_sizes(size, longest)]


def looked_closer(density: np.ndarray, sizes: list[int], density_at: Callable[[int], np.ndarray]) -> np.ndarray:
    """Count again at each size in turn, as long as that finds more people. Return the last map that did."""
    for size in sizes:
        closer = density_at(size)
        if not finds_more(density.sum(), closer.sum()):
            break
        density = closer
    return density
