"""Groups the target's frames into cameras. Files or folders that show one fixed view are one camera."""

from typing import NamedTuple

import numpy as np

from ifckt_ray.data.shards import Images
from ifckt_ray.runs.appearance import MAX_VIEWS, MIN_FRAMES, Appearance, Look
from ifckt_ray.utils.prefetch import parallel_map

MOST_LOOKS = 400
"""The frames that are looked at, in all. Each folder has at least `MIN_FRAMES`."""


class TargetCamera(NamedTuple):
    name: str
    places: np.ndarray
    """Its frames' places in the target, in order."""
    size: tuple[int, int] | None
    """The width and height of its frames, if they all have the same."""
    longest: int
    """The longer side of a typical frame."""
    appearance: Appearance


def target_cameras(target: Images) -> list[TargetCamera]:
    """Return the cameras, the one with the most frames first."""
    cameras: list[TargetCamera] = []
    for own in _folders(target):
        same = (n for n, one in enumerate(cameras) if one.size == own.size and _same_view(one, own))
        if (number := next(same, None)) is None:
            cameras.append(own)
        else:
            cameras[number] = cameras[number]._replace(places=np.union1d(cameras[number].places, own.places))
    return sorted(cameras, key=lambda one: -len(one.places))


def _same_view(first: TargetCamera, second: TargetCamera) -> bool:
    return first.size is not None and first.appearance.shares_view(second.appearance)


def _folders(target: Images) -> list[TargetCamera]:
    """Describe each folder or video, from some frames that are spread evenly over it."""

    def looked_at(place: int) -> tuple[tuple[int, int], Look]:
        return (image := target.image(place)).size, Look.of(image)

    names, numbers = np.unique(target.cameras, return_inverse=True)
    most, folders = min(MAX_VIEWS, max(MIN_FRAMES, MOST_LOOKS // len(names))), []
    for number, name in enumerate(names):
        places = np.flatnonzero(numbers == number)
        chosen = places[np.linspace(0, len(places) - 1, min(most, len(places))).astype(int)]
        sizes, looks = zip(*parallel_map(looked_at, chosen.tolist()), strict=True)
        size, longest = sizes[0] if len(set(sizes)) == 1 else None, int(np.median([*map(max, sizes)]))
        folders.append(TargetCamera(name, places, size, longest, Appearance.of(looks)))
    return folders
