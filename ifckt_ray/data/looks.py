"""Looks at a few frames of each folder or video, to tell which camera took them."""

from typing import NamedTuple

import numpy as np

from ifckt_ray.data.shards import Images
from ifckt_ray.runs.appearance import MAX_VIEWS, MIN_FRAMES, Look
from ifckt_ray.utils.prefetch import parallel_map

MOST_LOOKS = 400
"""The frames that are looked at, in all. Each folder has at least `MIN_FRAMES`."""


class FolderLooks(NamedTuple):
    sizes: tuple[tuple[int, int], ...]
    """The width and height of each frame that was looked at."""
    looks: tuple[Look, ...]


def looks_by_folder(images: Images) -> dict[str, FolderLooks]:
    """Look at some frames of each folder or video, spread evenly over its time."""

    def looked_at(place: int) -> tuple[tuple[int, int], Look]:
        return (image := images.image(place)).size, Look.of(image)

    names, numbers = np.unique(images.cameras, return_inverse=True)
    most, found = min(MAX_VIEWS, max(MIN_FRAMES, MOST_LOOKS // len(names))), {}
    for number, name in enumerate(names):
        places = np.flatnonzero(numbers == number)
        chosen = places[np.linspace(0, len(places) - 1, min(most, len(places))).astype(int)]
        found[name] = FolderLooks(*zip(*parallel_map(looked_at, chosen.tolist()), strict=True))
    return found
