"""Mall (Chen et al., BMVC 2012): ``frames/seq_000001.jpg`` and ``mall_gt.mat``.

Papers differ on whether they count whole frames, or within the mask in ``perspective_roi.mat``.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

import numpy as np

from ifckt_ray.data.ingest.readers import folder
from ifckt_ray.data.ingest.readers.base import Listing, Reader, region_files
from ifckt_ray.data.ingest.readers.matlab import as_points, open_mat
from ifckt_ray.data.region import Region
from ifckt_ray.utils import UserError, log

_LAST_TRAINING_FRAME = 800
_FRAME = re.compile(r"(?:.*/)?seq_(\d{6})\.jpg", re.IGNORECASE)


def _named(listing: Listing, file: str) -> list[str]:
    return [name for name in listing.names if PurePosixPath(name).name.lower() == file]


def _frames(names: Sequence[str]) -> dict[str, int]:
    return {name: int(match[1]) for name in names if (match := _FRAME.fullmatch(name))}


def _claims(listing: Listing) -> list[str]:
    files = _named(listing, "mall_gt.mat") + _named(listing, "perspective_roi.mat")
    return files + _named(listing, "mall_feat.mat") if files and _frames(listing.names) else []


def _images(listing: Listing) -> dict[str, str]:
    frames = _frames(listing.names).items()
    return folder.images(listing) | {name: "train" if n <= _LAST_TRAINING_FRAME else "test" for name, n in frames}


def _label_files(listing: Listing) -> dict[str, str]:
    return {frame: file for file in _named(listing, "mall_gt.mat") for frame in _frames(listing.names)}


def _labels(listing: Listing, images: Sequence[str]) -> dict[str, np.ndarray]:
    files = _named(listing, "mall_gt.mat")
    if not files:
        return {}
    if len(files) > 1:
        raise UserError(f"{listing.root} holds several copies of Mall: {', '.join(files)}. Give one.")
    with open_mat(listing.root / files[0], "frame{n}.loc") as variables:
        points = dict(enumerate((as_points(frame["loc"]) for frame in variables["frame"]), start=1))
    if (present := len(_frames(listing.names))) < len(points):
        log.warning(f"{listing.root} holds {present:,} of the {len(points):,} frames that {files[0]} labels.")
    return {name: points[number] for name, number in _frames(images).items() if number in points}


def _regions(listing: Listing, images: Sequence[str]) -> Mapping[str, Region]:
    if listing.options["mask"] == "no":
        return region_files(listing, images)
    file = listing.root / next(iter(_named(listing, "perspective_roi.mat")), "perspective_roi.mat")
    with open_mat(file, "roi.mask") as variables:
        published = dict.fromkeys(_frames(images), Region.of(variables["roi"]["mask"], str(file)))
    return {**region_files(listing, [image for image in images if image not in published]), **published}


READER = Reader("mall", _claims, _images, _label_files, _labels, _regions, options={"mask": ("no", "yes")})
