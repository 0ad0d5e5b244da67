"""JHU-Crowd++ (Sindagi et al., 2020): ``{train,val,test}/images/0001.jpg``, with ``gt/0001.txt`` beside it.

A label file has one row per head: ``x y w h occlusion blur``.
"""

import math
from collections.abc import Sequence

import numpy as np

from ifckt_ray.data.ingest.readers.base import Listing, Reader
from ifckt_ray.data.ingest.readers.sidecars import Sidecars
from ifckt_ray.utils import Location, UserError

_FOLDER = r"(?P<folder>(?:.*?/)??(?:(?P<split>train|val|test)/)?)"
_FILES = Sidecars(_FOLDER + r"images/(?P<n>\d+)\.jpg", _FOLDER + r"gt/(?P<n>\d+)\.txt")


def _recognises(listing: Listing) -> bool:
    """Require ``image_labels.txt`` beside ``gt/``, because other tools also write numbered text files in ``gt/``."""
    indexes = {label["folder"] + "image_labels.txt" for label in _FILES.labels(listing)}
    return not indexes.isdisjoint(listing.names)


def _images(listing: Listing) -> dict[str, str]:
    return {image.string: (image["split"] or "train").lower() for image in _FILES.images(listing)}


def _labels(listing: Listing, images: Sequence[str]) -> dict[str, np.ndarray]:
    return {image: heads(file) for image, file in _FILES.files(listing, images).items()}


def heads(file: Location) -> np.ndarray:
    points = []
    for number, line in enumerate(file.read_text().splitlines(), start=1):
        if line.strip():
            try:
                x, y, _, _, _, _ = map(float, line.split())
            except ValueError:
                x = y = math.nan
            if not math.isfinite(x + y):
                raise UserError(f"{file}, line {number}: not six numbers, x y w h occlusion blur. Download it again.")
            points.append((x, y))
    return np.array(points).reshape(-1, 2)


READER = Reader("jhu-crowd", _recognises, _images, _labels)
