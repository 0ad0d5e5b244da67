"""The cameras of a data set. `data/cameras.py` says which files belong to each."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from ifckt_ray.data.cameras import File, places_of
from ifckt_ray.data.ingest.readers.paths import named_split
from ifckt_ray.data.manifest import Manifest, Split
from ifckt_ray.data.video import is_video
from ifckt_ray.utils import Location
from ifckt_ray.utils.storage import as_bytes

_FRAME = re.compile(r"(.*)#t=[\d.]+", re.DOTALL)


class Picture(NamedTuple):
    name: str
    size: tuple[int, int]
    camera: str


class Camera(NamedTuple):
    frames: int
    width: int
    height: int
    """The size that most of its frames have."""
    sizes: int
    """The number of different sizes."""


def camera_names(pictures: Iterable[str], root: str = "") -> dict[str, str]:
    """Return the camera of each image, and of each frame ``VIDEO#t=SECONDS``, in the folder `root`.

    It is the path of the folder, the video or the stream, without its time and without a split's folder. The top folder
    is ``.``. A video keeps its suffix only where the name would be another camera's too.
    """
    files = {name: _file(name, root) for name in pictures}
    unique = list(dict.fromkeys(files.values()))
    whole, short = {}, {}
    for file, place in zip(unique, places_of(unique), strict=True):
        whole[file] = "/".join(place.path.split("/")[-place.depth :]) if place.depth else "."
        short[file] = posixpath.splitext(whole[file])[0] if place.has_suffix and is_video(file.path) else whole[file]
    uses = Counter(name for name, _ in {(short[file], whole[file]) for file in unique})
    return {name: short[file] if uses[short[file]] == 1 else whole[file] for name, file in files.items()}


def stored_cameras(split: Split, names: Sequence[str]) -> list[str]:
    """Return the camera of each row of an ingested split. Version 1 of the format has only the rows' `names`."""
    stated = [camera for camera, rows in split.cameras for _ in range(rows)]
    return stated or list(map(camera_names(names).__getitem__, names))


def first_frame(name: str) -> str:
    """Return the name that a frame would have at the start of its video or stream. A photo keeps its own."""
    return f"{frame[1]}#t=0" if (frame := _FRAME.fullmatch(name)) else name


def _file(name: str, root: str) -> File:
    frame = _FRAME.fullmatch(name)
    *folders, file = as_bytes(frame[1] if frame else name).decode().split("/")
    parts = [folder for folder in folders if not named_split(f"{folder}/")] + [file]
    return File(posixpath.join(root, *parts), bool(frame), len(parts))


def cameras_of(pictures: Iterable[Picture]) -> dict[str, Camera]:
    sizes = defaultdict[str, Counter](Counter)
    for picture in pictures:
        sizes[picture.camera][picture.size] += 1
    return {name: _camera(sizes[name]) for name in sorted(sizes)}


def _camera(sizes: Counter[tuple[int, int]]) -> Camera:
    (width, height), _ = sizes.most_common(1)[0]
    return Camera(sizes.total(), width, height, len(sizes))


def stored_pictures(root: Location, manifest: Manifest) -> dict[str, list[Picture]]:
    """Return the pictures of each split of an ingested data set, in the order of its rows."""

    def pictures(split: Split) -> list[Picture]:
        files = (pa.BufferReader((root / shard.file).read()) for shard in split.shards)
        rows = [row for file in files for row in pq.read_table(file, columns=["name", "width", "height"]).to_pylist()]
        cameras = stored_cameras(split, [row["name"] for row in rows])
        return [
            Picture(row["name"], (row["width"], row["height"]), one) for row, one in zip(rows, cameras, strict=True)
        ]

    return {name: pictures(split) for name, split in manifest.splits.items()}
