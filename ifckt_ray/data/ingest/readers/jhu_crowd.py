"""JHU-Crowd++ (Sindagi et al., 2020): ``{train,val,test}/images/0001.jpg``, with ``gt/0001.txt`` beside it.

A label file has one row per head: ``x y w h occlusion blur``.
"""

import math

import numpy as np

from ifckt_ray.data.ingest.readers.base import Listing
from ifckt_ray.data.ingest.readers.sidecars import matches, sidecar_reader
from ifckt_ray.utils import Location, UserError

_INDEX = "image_labels.txt"


def _claims(listing: Listing) -> list[str]:
    """Require ``image_labels.txt`` beside a ``gt/``, because other tools also write text files in ``gt/``."""
    labels = matches(r"((?:.*/)?)gt/[^/]+\.txt", listing.names)
    indexes = sorted({label[1] + _INDEX for label in labels}.intersection(listing.names))
    return indexes and indexes + [label.string for label in labels]


def heads(file: Location) -> np.ndarray:
    points = []
    for number, line in enumerate(file.read_text().splitlines(), start=1):
        if line.strip():
            try:
                x, y, _, _, _, _ = map(float, line.split())
            except ValueError:
                x = y = math.nan
            if not math.isfinite(x + y):
                raise UserError(f"{file}, line {number}: not six numbers, x y w h occlusion blur. Mend the line.")
            points.append((x, y))
    return np.array(points).reshape(-1, 2)


READER = sidecar_reader("jhu-crowd", _claims, heads, ignored=_INDEX)
