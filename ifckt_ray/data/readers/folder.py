"""Images and videos at any depth, without labels. A folder named train, val or test on a file's path is its split."""

from pathlib import PurePosixPath

from ifckt_ray.data.images import is_image
from ifckt_ray.data.readers.base import Listing, Reader
from ifckt_ray.data.region import is_region_file
from ifckt_ray.data.video import is_video

_SPLITS = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}


def _split(name: str) -> str:
    return next(filter(None, map(_SPLITS.get, PurePosixPath(name.lower()).parent.parts)), "train")


def images(listing: Listing) -> dict[str, str]:
    return {name: _split(name) for name in listing.names if is_image(name) and not is_region_file(name)}


def _images_and_videos(listing: Listing) -> dict[str, str]:
    return images(listing) | {name: _split(name) for name in listing.names if is_video(name)}


READER = Reader("images", lambda listing: True, _images_and_videos, lambda listing, images: {})
