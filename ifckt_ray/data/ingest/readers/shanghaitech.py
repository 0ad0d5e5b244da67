"""One part of ShanghaiTech (Zhang et al., CVPR 2016), or one split of a part.

``{train,test}_data/images/IMG_n.jpg``, with ``ground_truth/GT_IMG_n.mat`` or ``ground-truth/`` beside it.
"""

from collections.abc import Sequence

import numpy as np

from ifckt_ray.data.ingest.readers.base import Listing, Reader
from ifckt_ray.data.ingest.readers.matlab import as_points, open_mat
from ifckt_ray.data.ingest.readers.sidecars import Sidecars
from ifckt_ray.utils import UserError

_FOLDER = r"(?P<folder>(?P<part>(?:.*?/)??)(?:(?P<split>train|test)_data/)?)"
_FILES = Sidecars(_FOLDER + r"images/IMG_(?P<n>\d+)\.jpg", _FOLDER + r"ground[-_]truth/GT_IMG_(?P<n>\d+)\.mat")


def _recognises(listing: Listing) -> bool:
    return bool(_FILES.labels(listing)) or any(image["split"] for image in _FILES.images(listing))


def _images(listing: Listing) -> dict[str, str]:
    found = _FILES.images(listing)
    parts = sorted({match["part"].rstrip("/") for match in found})
    if len(parts) > 1:
        choices = " or ".join(str(listing.root / part) for part in parts)
        raise UserError(f"{listing.root} holds several parts of ShanghaiTech. Give one: {choices}.")
    return {match.string: (match["split"] or "train").lower() for match in found}


def _labels(listing: Listing, images: Sequence[str]) -> dict[str, np.ndarray]:
    points = {}
    for image, file in _FILES.files(listing, images).items():
        with open_mat(file, "image_info.location") as variables:
            points[image] = as_points(variables["image_info"]["location"])
    return points


READER = Reader("shanghaitech", _recognises, _images, _labels)
