"""Joins the teachers' maps of a frame into its pseudo-label. ``docs/method.md`` has the formulas and an example.

The default teachers make different mistakes. The first, a transformer, seldom sees a person where there is none, but
counts a doubtful person as a fraction. The second, a convolutional network, counts such people fully, but also finds
people in signs and hedges.

Shapes: a map is [H, W], in people per cell.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter, uniform_filter

from ifckt_ray.config.schema import TeacherSection
from ifckt_ray.data.density import regridded


class Joined(NamedTuple):
    density: np.ndarray
    uncertainty: float
    """How far the teachers disagree, from 0 to 1."""


def join(maps: Sequence[np.ndarray], enlarged: np.ndarray | None, settings: TeacherSection) -> Joined:
    """Join one map from each teacher, on the first one's grid. `enlarged` is the first's map of an enlarged frame."""
    first, *others = on_one_grid(maps)
    if enlarged is not None:
        first = blend(first, regridded(enlarged, first.shape), settings)
    density = whole_people(raised(first, others, settings), settings)
    return Joined(density.astype(np.float32), disagreement([[first, *others]]))


def on_one_grid(maps: Sequence[np.ndarray]) -> list[np.ndarray]:
    return [regridded(one, maps[0].shape) for one in maps]


def blend(plain: np.ndarray, enlarged: np.ndarray, settings: TeacherSection) -> np.ndarray:
    """Mix the maps of two views. Enlarging resolves small heads, but overcounts a crowd that stays a blur.

    So the enlarged view has all the weight where people stand apart, and half of it at one person a cell.
    """
    return plain + (enlarged - plain) / (1 + local_mean(plain, settings.patch_radius))


def raised(first: np.ndarray, others: Sequence[np.ndarray], settings: TeacherSection) -> np.ndarray:
    """Return the first teacher's map, multiplied up to another's count where that is higher nearby.

    People whom only the others find are left out, and go to no other cell.
    """
    means = [local_mean(one, settings.compare_radius) for one in (first, *others)]
    return first * (np.max(means, axis=0) / means[0].clip(1e-10)).clip(1, settings.max_gain)


def whole_people(density: np.ndarray, settings: TeacherSection) -> np.ndarray:
    """Move each patch that holds less than one person towards nobody, or towards one.

    That removes the haze over empty ground, and completes a doubtful person. Crowds stay as they are.
    """
    side = 2 * settings.patch_radius + 1
    # Take the fullest of the neighbouring patches, so that a person's fringe is treated as their centre is.
    people = maximum_filter(side**2 * uniform_filter(density, side, mode="constant"), 3, mode="constant")
    occupied = ((people - settings.nobody) / max(settings.somebody - settings.nobody, 1e-6)).clip(0, 1)
    return density * occupied / people.clip(1 / settings.max_completion, 1)


def disagreement(frames: Sequence[Sequence[np.ndarray]]) -> float:
    """Return the distance of the other teachers' maps from the first's, over their sum, for all the frames together."""
    distance = people = 0.0
    for maps in frames:
        first, *others = (local_mean(one, 1) for one in on_one_grid(maps))
        for other in others:
            distance += np.abs(first - other).sum()
            people += (first + other).sum() + 2  # Add a person to each map, so that empty frames get a low value.
    return float(distance / people) if people else 0.0


def local_mean(density: np.ndarray, radius: int) -> np.ndarray:
    """Return the mean of the cells within `radius` of each cell, leaving out those beyond the map's edge."""
    sums, cells = (uniform_filter(one, 2 * radius + 1, mode="constant") for one in (density, np.ones_like(density)))
    return sums / cells
