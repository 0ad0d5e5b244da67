"""One part of ShanghaiTech (Zhang et al., CVPR 2016), or one split of a part.

``{train,test}_data/images/IMG_n.jpg``, with ``ground_truth/GT_IMG_n.mat`` or ``ground-truth/`` beside it. Users add
images under other names, and a ``val_data/``.
"""

import re
from dataclasses import replace

from ifckt_ray.data.ingest.readers import folder
from ifckt_ray.data.ingest.readers.base import Listing
from ifckt_ray.data.ingest.readers.matlab import read_points
from ifckt_ray.data.ingest.readers.sidecars import matches, matching, sidecar_reader
from ifckt_ray.utils import UserError

_LABELS = r"(?:.*/)?ground[-_]truth/"


def _claims(listing: Listing) -> list[str]:
    return matching(_LABELS + r"GT_IMG_\d+\.mat", listing) and matching(_LABELS + r"GT_[^/]+\.mat", listing)


def _images(listing: Listing) -> dict[str, str]:
    splits = {name: split for name, split in folder.images(listing).items() if not re.match(_LABELS, name, re.I)}
    found = matches(r"(?P<part>(?:.*/)?)(?P<split>train|val|test)_data/images/[^/]+", list(splits))
    parts = sorted({match["part"].rstrip("/") for match in found})
    if len(parts) > 1:
        choices = " or ".join(str(listing.root / part) for part in parts)
        raise UserError(f"{listing.root} holds several parts of ShanghaiTech. Give one: {choices}.")
    return splits | {match.string: match["split"].lower() for match in found}


READER = replace(sidecar_reader("shanghaitech", _claims, read_points), images=_images)
