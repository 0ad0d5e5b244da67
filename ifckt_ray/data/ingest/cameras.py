"""The cameras of a data set. A camera is a video, a stream, or the folder that holds frames."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from ifckt_ray.data.ingest.readers.paths import named_split
from ifckt_ray.data.manifest import Manifest
from ifckt_ray.data.video import is_video
from ifckt_ray.utils import Location
from ifckt_ray.utils.storage import as_bytes

_FRAME = re.compile(r"(.*)#t=[\d.]+", re.DOTALL)


class Picture(NamedTuple):
    name: str
    size: tuple[int, int]


class Camera(NamedTuple):
    frames: int
    width: int
    height: int
    """The size that most of its frames have."""
    sizes: int
    """The number of different sizes."""


def camera_names(pictures: Iterable[str]) -> dict[str, str]:
    """Return the camera of each image, and of each frame ``VIDEO#t=SECONDS``.

    It is the folder or the video, without a split's folder. The top folder is ``.``. A video keeps its suffix only
    where the name would be another camera's too.
    """
    places = {name: _place(name) for name in pictures}
    short = {place: posixpath.splitext(place[0])[0] if place[1] else place[0] for place in set(places.values())}
    uses = Counter(short.values())
    return {name: short[place] if uses[short[place]] == 1 else place[0] for name, place in places.items()}


def first_frame(name: str) -> str:
    """Return the name that a frame would have at the start of its video or stream. A photo keeps its own."""
    return f"{frame[1]}#t=0" if (frame := _FRAME.fullmatch(name)) else name


def _place(name: str) -> tuple[str, bool]:
    """Return the path of a picture's camera, and whether it ends in a video's suffix. A stream's name may hold dots."""
    frame = _FRAME.fullmatch(name)
    *folders, file = as_bytes(frame[1] if frame else name).decode().split("/")
    parts = [folder for folder in folders if not named_split(f"{folder}/")] + [file] * bool(frame)
    return "/".join(parts) or ".", bool(frame) and is_video(file)


def cameras_of(pictures: Iterable[Picture]) -> dict[str, Camera]:
    pictures = list(pictures)
    names, sizes = camera_names(picture.name for picture in pictures), defaultdict[str, Counter](Counter)
    for name, size in pictures:
        sizes[names[name]][size] += 1
    return {name: _camera(sizes[name]) for name in sorted(sizes)}


def _camera(sizes: Counter[tuple[int, int]]) -> Camera:
    (width, height), _ = sizes.most_common(1)[0]
    return Camera(sizes.total(), width, height, len(sizes))


def stored_pictures(root: Location, manifest: Manifest) -> dict[str, list[Picture]]:
    """Return the pictures of each split of an ingested data set, in the order of its rows."""

    def pictures(file: str) -> Iterator[Picture]:
        table = pq.read_table(pa.BufferReader((root / file).read()), columns=["name", "width", "height"])
        return (Picture(row["name"], (row["width"], row["height"])) for row in table.to_pylist())

    splits = manifest.splits.items()
    return {name: [picture for shard in split.shards for picture in pictures(shard.file)] for name, split in splits}
