"""Pair images with label files of their own, which are named after them and may lie in a parallel tree of folders."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from ifckt_ray.data.ingest.readers import folder
from ifckt_ray.data.ingest.readers.base import Listing
from ifckt_ray.data.ingest.readers.names import UPLOAD_PREFIX
from ifckt_ray.data.ingest.readers.paths import are_apart, folded, is_for_labels, telling_words
from ifckt_ray.utils import UserError, log

_ADDED = r"(?:ann|anno|annotations?|density|dots|gt|labels?|points)"
_ADDITIONS = re.compile(rf"{UPLOAD_PREFIX}|^{_ADDED}[-_]|[-_.]{_ADDED}$")
"""What tools add to an image's name, as in ``GT_IMG_1.mat`` and ``img_1_ann.mat``."""


def candidates(listing: Listing, files: Iterable[str]) -> dict[str, list[str]]:
    """Return the images that each of `files` may label, for those that have any. No file is opened."""
    if not (files := list(files)):
        return {}
    index = _Index(folder.photos(listing))
    found = {file: fits for file in files if (fits := index.in_parallel_folder(file))}
    taken, settled = {image for fits in found.values() for image in fits}, set(map(posixpath.dirname, found))
    # A folder of photos, or one among the folders of cameras' labels, is a camera's. Its files label no other's.
    cameras = {posixpath.dirname(image) for image in folder.photos(listing)}
    among = {posixpath.dirname(place) for place in settled if telling_words(posixpath.basename(place))} - {""}
    for file in files:
        if (place := posixpath.dirname(file)) in settled or place in cameras or posixpath.dirname(place) in among:
            continue
        if fits := [image for image in index.elsewhere(file) if image not in taken and not are_apart(file, image)]:
            found[file] = fits
    return found


def one_to_one(listing: Listing, found: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Return each image's label file. Refuse a file that fits two images, and two different files for one image."""
    files: dict[str, str] = {}
    for file, (image, *others) in found.items():
        if others:
            raise UserError(f"{listing.root / file} fits {image} and {others[0]}. Rename or move one of these.")
        first = files.setdefault(image, file)
        if first != file and (listing.root / first).read() != (listing.root / file).read():
            raise UserError(f"{listing.root}: {first} and {file} both label {image}. Keep one.")
    return files


def warn_of_orphans(listing: Listing, files: Sequence[str], paired: Iterable[str]) -> None:
    if orphans := set(files).difference(paired):
        share = f"{len(orphans):,} of {len(files):,}"
        log.warning(f"{listing.root}: {share} label files lack an image, as {min(orphans)} does.")


class _Index:
    def __init__(self, images: Iterable[str]) -> None:
        self._named: dict[str, list[str]] = defaultdict(list)
        self._placed: dict[tuple[str, tuple[str, ...]], list[str]] = defaultdict(list)
        for image in images:
            name = folded(posixpath.basename(image))
            for key in {name, posixpath.splitext(name)[0]}:
                self._named[key].append(image)
                self._placed[key, _words(image)].append(image)

    def in_parallel_folder(self, file: str) -> list[str]:
        """Return the images of that name whose folders have the file's telling words, in their order."""
        words = _words(file)
        for key in _keys(file):
            fits = self._placed.get((key, words))
            if fits := fits or [image for image in self._named.get(key, ()) if _is_within(words, _words(image))]:
                return _nearest(file, fits)
        return []

    def elsewhere(self, file: str) -> list[str]:
        """For a folder of labels with an unusual name: the image beside that folder, or the only one of that name."""
        for key in _keys(file):
            if fits := self._placed.get((key, _words(posixpath.dirname(file)))):
                return _nearest(file, fits)
            above, named = posixpath.dirname(posixpath.dirname(file)), self._named.get(key, [])
            if len(fits := [image for image in named if image.startswith(f"{above}/")] or named) == 1:
                return fits
        return []


def _keys(file: str) -> Iterable[str]:
    stem = folded(posixpath.splitext(posixpath.basename(file))[0])
    return dict.fromkeys([stem, _ADDITIONS.sub("", stem)])


def _words(file: str) -> tuple[str, ...]:
    return telling_words(posixpath.dirname(file))


def _is_within(some: Sequence[str], words: Sequence[str]) -> bool:
    """Return whether `words` holds `some` in the same order."""
    rest = iter(words)
    return all(word in rest for word in some)


def _nearest(file: str, images: list[str]) -> list[str]:
    if len(images) == 1:
        return images

    def distance(image: str) -> tuple[bool, bool]:
        place = posixpath.dirname(image)
        return is_for_labels(place), place != posixpath.dirname(file)  # a picture among labels may show them

    least = min(map(distance, images))
    return [image for image in images if distance(image) == least]
