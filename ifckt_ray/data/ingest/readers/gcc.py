"""GCC (Wang et al., CVPR 2019): ``scene_00_0/pngs/<stamp>.png``, with ``jsons/`` or ``mats/`` beside it.

Its points are (row, column). ``txt_list/`` holds three ways to split it.
"""

import posixpath
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from ifckt_ray.data.ingest.readers.base import Listing, Reader
from ifckt_ray.data.ingest.readers.documents import read_json
from ifckt_ray.data.ingest.readers.matlab import as_points, open_mat
from ifckt_ray.data.ingest.readers.sidecars import Sidecars, matching
from ifckt_ray.utils import Location, UserError, log

_FOLDER = r"(?:.*/)?(?P<folder>scene_\d+_\d+)/"
_IMAGE = _FOLDER + r"pngs/(?P<n>\d+)\.png"
_JSONS, _MATS = (Sidecars(_IMAGE, _FOLDER + rf"{kind}s/(?P<n>\d+)\.{kind}") for kind in ("json", "mat"))
_LISTS = {"random": "", "cross-camera": "cross_camera_", "cross-location": "cross_location_"}
_MOST_AT_LEVEL = (10, 25, 50, 100, 300, 600, 1000, 2000, 4000)
_FAIR_WEATHER = (0, 1, 5, 6)


class ListLine(NamedTuple):
    split: str
    level: int
    hour: int
    weather: int
    people: int


class Likeness(NamedTuple):
    """A filter for the scenes that resemble a target data set. Ranges include both ends."""

    levels: tuple[int, int]
    hours: tuple[int, int]
    people: tuple[int, int]
    fill: float

    def keeps(self, row: ListLine) -> bool:
        ranges = (self.levels, row.level), (self.hours, row.hour), (self.people, row.people)
        within = all(low <= value <= high for (low, high), value in ranges)
        return within and row.weather in _FAIR_WEATHER and row.people / _MOST_AT_LEVEL[row.level] > self.fill


LIKE = {
    "shanghaitech-b": Likeness((1, 5), (6, 20), (10, 600), 0.3),
    "ucf-qnrf": Likeness((4, 8), (5, 21), (400, 4000), 0.6),
    "worldexpo": Likeness((2, 6), (6, 19), (0, 1000), 0),
    "mall": Likeness((1, 4), (8, 18), (0, 200), 0),
}


class _Labels(BaseModel):
    image_info: list[tuple[float, float]]


def listed(listing: Listing) -> dict[tuple[str, str], ListLine]:
    """Read the lists, keyed by scene and stamp (stamps repeat). Lines: ``level hour weather folder stamp count``."""
    rows = {}
    for split in ("train", "test"):
        wanted = f"{_LISTS[listing.options['split']]}{split}_list.txt"
        for file in (listing.root / name for name in listing.names if posixpath.basename(name).lower() == wanted):
            for number, line in enumerate(file.read_text().splitlines(), start=1):
                if found := re.fullmatch(
                    r"\s*([0-8])\s+(\d+)\s+(\d+)\s+\S*?(scene_\d+_\d+)/?\s+(\d+)\s+(\d+)\s*", line
                ):
                    rows[found[4], found[5]] = ListLine(split, *map(int, found.group(1, 2, 3, 6)))
                elif line.strip():
                    raise UserError(f"{file}, line {number}: not level hour weather folder name count.")
    return rows


def _images(listing: Listing) -> dict[str, str]:
    found, rows, like = _JSONS.images(listing), listed(listing), LIKE.get(listing.options["like"])
    if not rows:
        if like or listing.options["split"] != "random":
            raise UserError(f"{listing.root} lacks the lists in txt_list/ that this option needs.")
        log.warning(f"{listing.root} lacks GCC's lists in txt_list/, so all its images are train.")
        return {image.string: "train" for image in found}
    known = {image.string: row for image in found if (row := rows.get((image["folder"].lower(), image["n"])))}
    if len(known) < max(len(rows), len(found)):
        log.warning(
            f"{listing.root}: of {len(found):,} images and {len(rows):,} in its lists, {len(known):,} are in both."
        )
    return {image: row.split for image, row in known.items() if like is None or like.keeps(row)}


def _points(file: Location) -> np.ndarray:
    if file.name.lower().endswith(".json"):
        return as_points(read_json(file, _Labels).image_info)[:, ::-1]
    with open_mat(file, "image_info.location") as variables:
        return as_points(variables["image_info"]["location"])[:, ::-1]


def _claims(listing: Listing) -> list[str]:
    images = matching(_IMAGE, listing)
    others = _JSONS.label, _MATS.label, r"(?:.*/)?(?:cross_camera_|cross_location_)?(?:train|test)_list\.txt"
    return images and images + [name for pattern in others for name in matching(pattern, listing)]


def _files(listing: Listing) -> Sidecars:
    return _JSONS if len(_JSONS.labels(listing)) >= len(_MATS.labels(listing)) else _MATS


def _labels(listing: Listing, images: Sequence[str]) -> dict[str, np.ndarray]:
    return {image: _points(file) for image, file in _files(listing).files(listing, images).items()}


READER = Reader(
    "gcc",
    _claims,
    _images,
    lambda listing: _files(listing).label_files(listing),
    _labels,
    options={"split": tuple(_LISTS), "like": ("any", *LIKE)},
    takes_all_images=False,
)
