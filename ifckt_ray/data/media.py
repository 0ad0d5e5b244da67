"""Decide whether a file is an image or a video: by its suffix if that is a known one, else by its content."""

from contextlib import suppress
from pathlib import PurePosixPath
from typing import Literal

from ifckt_ray.data.images import is_image, starts_like_photo
from ifckt_ray.data.video import holds_video, is_video
from ifckt_ray.utils import Location, UserError

Kind = Literal["image", "video"]

LABEL_SUFFIXES = ".csv .h5 .hdf5 .json .labels .list .mat .names .npy .odgt .tsv .txt .xml .yaml .yml"
_OTHER_DATA = f"{LABEL_SUFFIXES} .db .html .ini .log .md .npz .parquet .pdf .zip"
_COPIES = ".bak .crdownload .lrf .lrv .old .orig .part .thm .tmp"
"""Backups, unfinished downloads, and the small previews that cameras save. Reading them would count a scene twice."""
_CAMERA_RAW = ".arw .cr2 .cr3 .dng .nef .orf .raf .rw2"
"""Only the preview inside such a file could be read."""
_NEVER_OPENED = frozenset(f"{_OTHER_DATA} {_COPIES} {_CAMERA_RAW}".split())
_MOST_IN_A_PHOTO = 4
"""A phone's JPEG holds a few pictures, such as a depth map. A file with more is a raw MJPEG video."""


def kind_of(file: Location) -> Kind | None:
    """Return what a file is, or None if it is neither. A file with a known suffix is not opened, and may be damaged."""
    if is_image(file.name):
        return "image"
    if is_video(file.name):
        return "video"
    return kind_by_content(file) if has_unknown_suffix(file.name) else None


def kind_by_content(file: Location) -> Kind | None:
    is_photo = False
    with suppress(UserError):
        if not file.is_file():  # reading a pipe or a device would never end
            return None
        is_photo = starts_like_photo(file.read(limit=32))
        if holds_video(file, least=_MOST_IN_A_PHOTO + 1 if is_photo else 1):
            return "video"
    return "image" if is_photo else None


def has_unknown_suffix(name: str) -> bool:
    """Return whether only the file's content can tell if it is an image or a video."""
    suffix = PurePosixPath(name).suffix.lower()
    return not (is_image(name) or is_video(name) or suffix in _NEVER_OPENED or suffix.endswith(("~", "_original")))
