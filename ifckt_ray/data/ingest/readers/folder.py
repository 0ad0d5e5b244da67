"""Images and videos at any depth, without labels. A folder named train, val or test on a file's path is its split."""

from pathlib import PurePosixPath

from ifckt_ray.data.images import is_image
from ifckt_ray.data.ingest.readers.base import Listing, Reader
from ifckt_ray.data.region import is_region_file
from ifckt_ray.data.video import is_video

OVERLAY = ".overlay.jpg"
"""The suffix of overlays. It is distinct, so that an overlay neither replaces a photo nor is read as one."""
_SPLITS = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}


def named_split(name: str) -> str | None:
    return next(filter(None, map(_SPLITS.get, PurePosixPath(name.lower()).parent.parts)), None)


def images(listing: Listing) -> dict[str, str]:
    media = (name for name in listing.names if is_media(name) or name in listing.unusual_media)
    return {name: named_split(name) or "train" for name in media}


def is_media(name: str) -> bool:
    """Return whether a file is an image or a video, excluding masks and the overlays that `predict` writes."""
    return (is_image(name) or is_video(name)) and not is_region_file(name) and not name.endswith(OVERLAY)


READER = Reader("images", lambda listing: True, images, lambda listing, images: {})
