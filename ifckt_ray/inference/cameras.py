"""Name the cameras among the inputs. `data/cameras.py` says which files belong to each."""

from collections import Counter
from collections.abc import Mapping
from pathlib import PurePosixPath

from ifckt_ray.utils import Location


def camera_names(cameras: Mapping[Location, tuple[int, bool]]) -> dict[Location, str]:
    """Return a name for each camera, from (how many parts of its path to use, whether it ends in a suffix).

    A video's name has no suffix. Cameras that would share a name get their suffix, or more of their path.
    """

    def name(camera: Location, extra: int, suffix: bool) -> str:
        (length, is_video), path = cameras[camera], PurePosixPath(camera.uri.replace("://", "/"))
        parts = (path.with_suffix("") if is_video and not suffix else path).parts
        return "/".join(parts[-length - extra :]).lstrip("/") or "."

    whole = Counter(name(camera, len(camera.uri), False) for camera in cameras)
    suffixes = {camera: whole[name(camera, len(camera.uri), False)] > 1 for camera in cameras}
    names = {camera: name(camera, 0, suffixes[camera]) for camera in cameras}
    for extra in range(1, max((camera.uri.count("/") for camera in cameras), default=0) + 1):
        uses = Counter(names.values())
        names |= {camera: name(camera, extra, suffixes[camera]) for camera in cameras if uses[names[camera]] > 1}
    return names
