"""YOLO: a text file an image, with a row ``class x y width height`` a box, in shares of the image's size.

A row may instead be an outline, or add keypoints to its box. The classes are named in ``data.yaml`` or a list.
"""

import math
import posixpath
import re
from collections.abc import Sequence
from functools import cache

import numpy as np
import yaml
from pydantic import Field

from ifckt_ray.data.ingest.framing import Framed
from ifckt_ray.data.ingest.readers import folder
from ifckt_ray.data.ingest.readers.base import Listing, Reader, as_text
from ifckt_ray.data.ingest.readers.documents import Loose, checked
from ifckt_ray.data.ingest.readers.heads import heads
from ifckt_ray.data.ingest.readers.keypoints import head_mark
from ifckt_ray.data.ingest.readers.marks import Entry, Mark
from ifckt_ray.data.ingest.readers.number_rows import files_of_rows, is_yolo, number_rows
from ifckt_ray.data.ingest.readers.pairing import candidates, one_to_one
from ifckt_ray.data.ingest.readers.sidecars import matching
from ifckt_ray.utils import Location, UserError

_CLASS_LISTS = r"(?:.*/)?(?:_?(?:classes|labels|labelmap)\.txt|[^/]+\.(?:names|labels))"
_NO_LABELS = r"(?:.*/)?(?:[^/]+\.data|notes\.json)"
"""Darknet's settings, and Label Studio's copy of the class names."""
_COCO_SKELETON = ["nose", "eye", "eye", "ear", "ear", *[""] * 12]


class _Settings(Loose):
    names: dict[int, str] | list[str] = Field(default_factory=list)
    kpt_shape: tuple[int, int] | None = None
    kpt_names: dict[int, list[str]] = Field(default_factory=dict)

    def classes(self) -> dict[int, str]:
        return self.names if isinstance(self.names, dict) else dict(enumerate(self.names))


def _settings_files(listing: Listing) -> list[str]:
    starts = listing.starts(listing.ending(".yaml", ".yml"))
    documents = [name for name, start in starts if re.search(r"\bnames\W?\s*:", as_text(start))]
    return documents + matching(_CLASS_LISTS, listing)


def _read_settings(file: Location) -> _Settings:
    if not file.name.lower().endswith((".yaml", ".yml")):
        return _Settings(names=list(filter(str.strip, file.read_text().splitlines())))
    try:
        return checked(
            yaml.load(file.read_text(), yaml.BaseLoader), _Settings, file
        )  # all is text: a class may be `no`
    except (yaml.YAMLError, RecursionError) as error:
        raise UserError(f"{file} is not YAML: {error}. Mend it, since it names the classes.") from None


def _keypoints(numbers: np.ndarray, settings: _Settings) -> np.ndarray | None:
    """Return the rows (x, y, visibility) that follow a box. Return None if the numbers are an outline."""
    rest = numbers[4:]
    if settings.kpt_shape and len(rest) == math.prod(settings.kpt_shape) + 1:  # a confidence follows them
        rest = rest[:-1]
    if len(rest) < 2:  # a single number is a confidence or a track's id
        return np.empty((0, 3))
    if settings.kpt_shape == (len(rest) / 2, 2):
        return np.column_stack([rest.reshape(-1, 2), rest.reshape(-1, 2).any(1)])
    is_pose = len(rest) % 3 == 0 and (settings.kpt_shape or len(rest) % 2 or np.isin(rest[2::3], (0, 1, 2)).all())
    return rest.reshape(-1, 3) if is_pose else None


def _mark(row: list[float], settings: _Settings, kind: str) -> Mark:
    numbers = np.array(row[1:])
    if (keypoints := _keypoints(numbers, settings)) is None:
        return Mark.around(kind, 100 * numbers[: len(numbers) // 2 * 2])
    x, y, width, height = 100 * numbers[:4]
    names = settings.kpt_names.get(int(row[0]), _COCO_SKELETON if len(keypoints) == len(_COCO_SKELETON) else [])
    return head_mark(Mark.box(kind, (x, y), (width, height)), keypoints * (100, 100, 1), names)


def _ends_in_track_ids(rows: Sequence[list[float]], settings: _Settings) -> bool:
    """Return whether a file's rows end in a tracker's id, which may follow a confidence."""
    if not all(len(row) > 5 and row[-1].is_integer() for row in rows):
        return False
    if settings.kpt_shape:
        return all(len(row) == 7 + math.prod(settings.kpt_shape) for row in rows)
    # No share of the image, and no keypoint's visibility, is above 2. A corner hardly ever lies exactly on an edge.
    return any(row[-1] > 2 for row in rows) or all(len(row) == 7 and 0 < row[5] <= 1 for row in rows)


def _entry(file: Location, settings: _Settings) -> Entry:
    marks, classes = [], settings.classes()
    rows = dict(number_rows(file.read_text()))
    is_tracked = _ends_in_track_ids(list(rows.values()), settings)
    for line, row in rows.items():
        row = row[:-1] if is_tracked else row
        if not is_yolo(row):
            raise UserError(f"{file}, line {line}: not class x y width height, in shares of the image. Mend the line.")
        if len(row) == 7 and not settings.kpt_shape:
            raise UserError(f"{file}, line {line}: a triangle, or a box with one keypoint? Set kpt_shape in data.yaml.")
        marks.append(_mark(row, settings, classes.get(int(row[0]), f"{row[0]:.0f}")))
    return Entry([], "percent", marks, list(classes.values()))


def _claims(listing: Listing) -> list[str]:
    files = files_of_rows(listing, (".txt",), is_yolo)
    return files and files + _settings_files(listing) + matching(_NO_LABELS, listing)


def _label_files(listing: Listing) -> dict[str, str]:
    files = set(listing.ending(".txt")).intersection(listing.claimed).difference(matching(_CLASS_LISTS, listing))
    return one_to_one(listing, candidates(listing, sorted(files)))


def _labels(listing: Listing, images: Sequence[str]) -> dict[str, Framed]:
    files, read = _settings_files(listing), cache(_read_settings)

    @cache
    def settings_for(place: str) -> _Settings:
        """Take the file whose folder shares the most of its path with `place`."""

        def nearness(file: str) -> tuple[int, int, bool]:
            own, name = posixpath.split(file)
            return len(posixpath.commonpath([place, own])), -len(own), name in ("data.yaml", "dataset.yaml")

        nearest = max(files, key=nearness, default="")
        return read(listing.root / nearest) if nearest else _Settings()

    labelled = _label_files(listing).items()
    entries = {image: _entry(listing.root / file, settings_for(posixpath.dirname(file))) for image, file in labelled}
    return heads(listing, entries, images)


READER = Reader("yolo", _claims, folder.images, _label_files, _labels, by_content=True, has_marks=True)
