"""Images and videos at any depth, without labels. Their splits come from the names of folders, or from lists."""

import posixpath
import re
from collections.abc import Callable, Mapping
from contextlib import suppress

from ifckt_ray.data.images import is_image
from ifckt_ray.data.ingest.readers.base import Listing, Reader
from ifckt_ray.data.ingest.readers.names import Names
from ifckt_ray.data.ingest.readers.paths import named_split, split_in_name, split_of_list
from ifckt_ray.data.region import is_region_file
from ifckt_ray.data.sample import SPLITS
from ifckt_ray.data.video import is_video
from ifckt_ray.utils import UserError

OVERLAY = ".overlay.jpg"
"""The suffix of overlays. It is distinct, so that an overlay neither replaces a photo nor is read as one."""
_AFTER_A_NAME = re.compile(r"\s+(?:\S+\.(?:h5|json|mat|npy|txt|xml)|-?[01])$")
"""In a list, P2PNet adds the label file to an image's name, and Pascal VOC a flag."""


def is_media(name: str) -> bool:
    """Return whether a file is an image or a video, excluding masks and the overlays that `predict` writes."""
    return (is_image(name) or is_video(name)) and not is_region_file(name) and not name.endswith(OVERLAY)


def media(listing: Listing) -> list[str]:
    return [name for name in listing.names if name in listing.unusual_media or is_media(name)]


def photos(listing: Listing) -> list[str]:
    return [name for name in media(listing) if not is_video(name)]


def images(listing: Listing) -> dict[str, str]:
    return _completed(_by_folders(listing), lambda: _by_lists(listing))


def images_by_label_files(listing: Listing, label_files: Callable[[Listing], Mapping[str, str]]) -> dict[str, str]:
    """As `images`, but label files that are named for different splits decide before lists do."""

    def named() -> Mapping[str, str | None]:
        if len({split_in_name(file) for file in listing.claimed} - {None}) < 2:
            return _by_lists(listing)
        return {image: split_in_name(file) for image, file in label_files(listing).items()}

    return _completed(_by_folders(listing), named)


def split_lists(listing: Listing) -> dict[str, list[str]]:
    """Return the images that each list, such as ``val.txt``, names. A file that also holds labels is not a list."""
    files = list(filter(split_of_list, listing.ending(".txt", ".list")))
    stems = {_stem(name) for name in photos(listing)} if files else set()
    files = [file for file in files if _stem(file) not in stems]  # train_01.txt is the label of train_01.jpg
    names, lists = Names(photos(listing) if files else ()), dict[str, list[str]]()
    for file in files:
        with suppress(UserError):
            whole = [line.strip() for line in (listing.root / file).read_text().splitlines()]
            lines = [line if _is_a_name(line, stems) else _AFTER_A_NAME.sub("", line) for line in whole]
            if not any(re.search(r"[\s,][\d.]+$", line) and not _is_a_name(line, stems) for line in lines):
                found = [fits[0] for line in lines if len(fits := names.find([line], file)) == 1]
                lists |= {file: found} if found or not any(lines) else {}
    return lists


def _by_folders(listing: Listing) -> dict[str, str | None]:
    """Longer names count only beside another split, since a lone ``test_frames/`` is not meant as one."""
    splits = {name: named_split(name, longer=True) for name in media(listing)}
    return splits if len(set(splits.values()) - {None}) > 1 else {name: named_split(name) for name in splits}


def _by_lists(listing: Listing) -> dict[str, str | None]:
    """An image in several lists goes to the earliest split, so that one that trains never also judges the model."""
    lists = split_lists(listing)
    return {image: split for split in SPLITS[::-1] for f in lists if split_of_list(f) == split for image in lists[f]}


def _is_a_name(line: str, stems: set[str]) -> bool:
    return posixpath.basename(line) in stems


def _stem(name: str) -> str:
    return posixpath.splitext(posixpath.basename(name))[0]


def _completed(by_folders: Mapping[str, str | None], others: Callable[[], Mapping[str, str | None]]) -> dict[str, str]:
    """Give a split to the images whose folders name none. If `others` leaves nothing to train on, it is not used."""
    named = {} if all(by_folders.values()) else others()
    splits = {name: split or named.get(name) or "train" for name, split in by_folders.items()}
    return splits if "train" in splits.values() else {name: split or "train" for name, split in by_folders.items()}


READER = Reader("images", media, images, lambda listing: {}, lambda listing, images: {})
