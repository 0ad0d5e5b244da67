"""One part of ShanghaiTech (Zhang et al., CVPR 2016), or one split of a part.

``{train,test}_data/images/IMG_n.jpg``, with ``ground_truth/GT_IMG_n.mat`` or ``ground-truth/`` beside it.
"""

import re
from collections.abc import Sequence

import numpy as np

from ifckt_ray.data.readers.base import Listing
from ifckt_ray.data.readers.matlab import as_points, open_mat
from ifckt_ray.errors import UserError

NAME = "shanghaitech"

_FOLDER = r"(?P<folder>(?P<part>(?:.*?/)??)(?:(?P<split>train|test)_data/)?)"
_IMAGE = re.compile(_FOLDER + r"images/IMG_(?P<n>\d+)\.jpg", re.IGNORECASE)
_LABEL = re.compile(_FOLDER + r"ground[-_]truth/GT_IMG_(?P<n>\d+)\.mat", re.IGNORECASE)


def _matches(pattern: re.Pattern[str], names: Sequence[str]) -> list[re.Match[str]]:
    return [match for name in names if (match := pattern.fullmatch(name))]


def recognises(listing: Listing) -> bool:
    return bool(_matches(_LABEL, listing.names)) or any(m["split"] for m in _matches(_IMAGE, listing.names))


def images(listing: Listing) -> dict[str, str]:
    found = _matches(_IMAGE, listing.names)
    parts = sorted({match["part"].rstrip("/") for match in found})
    if len(parts) > 1:
        choices = " or ".join(str(listing.root / part) for part in parts)
        raise UserError(f"{listing.root} holds several parts of ShanghaiTech. Give one: {choices}.")
    return {match.string: (match["split"] or "train").lower() for match in found}


def labels(listing: Listing, images: Sequence[str]) -> dict[str, np.ndarray]:
    files = {match.group("folder", "n"): match.string for match in _matches(_LABEL, listing.names)}
    points = {}
    for image in _matches(_IMAGE, images):
        if file := files.get(image.group("folder", "n")):
            with open_mat(listing.root / file, "image_info.location") as variables:
                points[image.string] = as_points(variables["image_info"]["location"])
    return points
