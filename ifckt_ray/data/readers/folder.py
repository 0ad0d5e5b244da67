"""Images at any depth, without labels. A folder named train, val or test on an image's path is its split."""

from collections.abc import Sequence
from pathlib import PurePosixPath

import numpy as np

from ifckt_ray.console import warn
from ifckt_ray.data.images import is_image
from ifckt_ray.data.readers.base import Listing
from ifckt_ray.data.sample import SPLITS

NAME = "images"


def recognises(listing: Listing) -> bool:
    return True


def images(listing: Listing) -> dict[str, str]:
    found = {}
    for name in filter(is_image, listing.names):
        *folders, file = PurePosixPath(name.lower()).parts
        if file == "roi.png":
            warn(f"{listing.root / name} is left out: region masks are not applied.")
        else:
            found[name] = next((folder for folder in folders if folder in SPLITS), "train")
    return found


def labels(listing: Listing, images: Sequence[str]) -> dict[str, np.ndarray]:
    return {}
