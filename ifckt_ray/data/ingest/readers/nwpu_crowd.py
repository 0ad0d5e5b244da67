"""NWPU-Crowd (Wang et al., TPAMI 2020): ``images/0001.jpg``, ``mats/0001.mat`` and ``{train,val,test}.txt``.

The images may still be in the download's ``images_part1/`` and so on. The test split's labels are withheld.
"""

import re
from collections.abc import Sequence

import numpy as np

from ifckt_ray.data.ingest.readers.base import Listing, Reader
from ifckt_ray.data.ingest.readers.matlab import read_points
from ifckt_ray.data.ingest.readers.sidecars import Sidecars, matching
from ifckt_ray.utils import UserError, log

_FOLDER = r"(?P<folder>(?:.*?/)??)"
_FILES = Sidecars(
    _FOLDER + r"(?:images(?:_part\d)?/)+(?P<n>[^/]+)\.(?:jpe?g|png)", _FOLDER + r"(?:mats/)+(?P<n>[^/]+)\.mat"
)
_LIST = re.compile(_FOLDER + r"(?P<split>train|val|test)\.txt", re.IGNORECASE)


def _lists(listing: Listing) -> list[re.Match[str]]:
    folders = {label["folder"] for label in _FILES.labels(listing) if label["n"].isdigit()}
    return [found for name in listing.names if (found := _LIST.fullmatch(name)) and found["folder"] in folders]


def _claims(listing: Listing) -> list[str]:
    """``jsons/`` repeats the points of ``mats/``."""
    if not (lists := _lists(listing)):
        return []
    own = [*lists, *_FILES.images(listing), *_FILES.labels(listing)]
    return [match.string for match in own] + matching(r"(?:.*/)?jsons/\d+\.json", listing)


def _images(listing: Listing) -> dict[str, str]:
    """Map each image to its split, using the split lists. Each row of a list begins with an image's number."""
    splits: dict[tuple[str, str], str] = {}
    for found in _lists(listing):
        file, split = listing.root / found.string, found["split"].lower()
        for n, *_ in filter(None, map(str.split, file.read_text().splitlines())):
            if (other := splits.setdefault((found["folder"], n), split)) != split:
                raise UserError(f"{file}: image {n} is in the {other} list too. Download the lists again.")
    every = {image.string: splits.get((image["folder"], image["n"])) for image in _FILES.images(listing)}
    if unlisted := [name for name, split in every.items() if split is None]:
        log.warning(
            f"{listing.root}: {len(unlisted):,} images, such as {unlisted[0]}, are in no list and are left out."
        )
    return {name: split for name, split in every.items() if split}


def _labels(listing: Listing, images: Sequence[str]) -> dict[str, np.ndarray]:
    return {image: read_points(file) for image, file in _FILES.files(listing, images).items()}


READER = Reader("nwpu-crowd", _claims, _images, _FILES.label_files, _labels, takes_all_images=False)
