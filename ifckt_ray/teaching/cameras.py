"""Groups the target's frames into cameras. Files or folders that show one fixed view are one camera."""

from typing import NamedTuple

import numpy as np

from ifckt_ray.data.looks import looks_by_folder
from ifckt_ray.data.shards import Images
from ifckt_ray.runs.appearance import Appearance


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
    """Describe each folder or video as a camera of its own."""
    folders = []
    for name, (sizes, looks) in looks_by_folder(target).items():
        size, longest = sizes[0] if len(set(sizes)) == 1 else None, int(np.median([*map(max, sizes)]))
        folders.append(TargetCamera(name, np.flatnonzero(target.cameras == name), size, longest, Appearance.of(looks)))
    return folders
