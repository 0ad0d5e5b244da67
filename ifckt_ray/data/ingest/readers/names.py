"""Match the names in a label file to images."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from ifckt_ray.data.ingest.readers.paths import are_apart, folded, own_folder, telling_words
from ifckt_ray.data.sample import SPLITS

UPLOAD_PREFIX = r"^(?!20\d\d[01]\d[0-3]\d)[0-9a-f]{8}(?:-|__)"
"""Label Studio puts this before the name of a file that is uploaded to it. A date is not one."""
Parts = tuple[str, ...]


def path_parts(name: str) -> Parts:
    """Split a path into normalised parts, ignoring the kind of slash, the letter case and the encoding of accents."""
    return tuple(part for part in posixpath.normpath(folded(name).replace("\\", "/")).split("/") if part.strip("."))


def _is_from_elsewhere(name: str) -> bool:
    return ".." in name or "://" in name or name.startswith(("/", "\\")) or name[1:2] == ":"


def _by_ending(paths: Iterable[tuple[Parts, str]]) -> dict[Parts, list[str]]:
    index = defaultdict(list)
    for parts, image in paths:
        for start in range(len(parts)):
            index[parts[start:]].append(image)
    return index


class Names:
    def __init__(self, images: Iterable[str]) -> None:
        self._paths = [(path_parts(image), image) for image in images]
        self._ending = _by_ending(self._paths)
        self._whole: dict[Parts, list[str]] = defaultdict(list)
        for parts, image in self._paths:
            self._whole[parts].append(image)
        self._folders = {folder for parts in self._whole for folder in parts[:-1]}

    def find(self, spellings: Sequence[str], file: str) -> list[str]:
        """Return the images that a name in the label file `file` may mean, given the ways to spell that name."""
        folder = posixpath.dirname(file)
        found = (rule(name, folder) for rule in (self._by_path, self._moved) for name in spellings)
        fits = next(filter(None, found), [])
        return (len(fits) > 1 and _named_like(file, fits)) or fits

    def numbered(self, number: str, file: str) -> list[str]:
        """Return the images whose names end in this number, as ``seq_000012.jpg`` does in 12."""
        number = number.removesuffix(".0")
        fits = _under(posixpath.dirname(file), self._numbers.get(number.lstrip("0"), [])) if number.isdigit() else []
        return (len(fits) > 1 and _named_like(file, fits)) or fits

    @cached_property
    def _numbers(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for _, image in self._paths:
            if found := re.search(r"(\d+)\.\w+$", image):
                index[found[1].lstrip("0")].append(image)
        return index

    def _by_path(self, name: str, folder: str) -> list[str]:
        """The first rule with a match wins.

        The name is (1) a path from `folder`; (2) the end of a path, under that folder if possible; or (3) a path on
        the labelling machine that ends in an image's whole path from that folder.
        """
        path = posixpath.normpath(posixpath.join(folder, name.replace("\\", "/").lstrip("/")))
        if fits := self._whole.get(path_parts(path)):
            return [path] if path in fits else fits
        parts = path_parts(name)
        if fits := self._ending.get(parts):
            return _under(folder, fits)
        if _is_from_elsewhere(name):
            for start in range(1, len(parts)):
                if fits := self._whole.get(path_parts(posixpath.join(folder, *parts[start:]))):
                    return fits
        return []

    def _moved(self, name: str, folder: str) -> list[str]:
        """Match the longest ending of the name, for images that were moved, or that the tool renamed."""
        parts = path_parts(name)
        for start in range(len(parts)):
            for last in (parts[-1], re.sub(UPLOAD_PREFIX, "", parts[-1])):
                ending = (*parts[start:-1], last)
                if fits := self._ending.get(ending) or self._renamed.get(ending):
                    return [image for image in _under(folder, fits) if self._may_have_moved(name, start, image, folder)]
        return []

    def _may_have_moved(self, name: str, start: int, image: str, folder: str) -> bool:
        """Judge a match of the name's parts from `start` on. A missing frame must not be taken for another camera's."""
        parts, place = path_parts(name), path_parts(image)
        dropped = own_folder("/".join(parts[: start + 1]))
        if are_apart("/".join(parts), image) or (dropped in self._folders and dropped not in place):
            return False
        added = set(telling_words("/".join(place[: start - len(parts)]))).difference(telling_words(folder), SPLITS)
        return _is_from_elsewhere(name) or not (dropped and added)

    @cached_property
    def _renamed(self) -> dict[Parts, list[str]]:
        """The images without their suffixes, as CVAT and lists name them, and as Label Studio stores an upload."""

        def other_names(name: str) -> set[str]:
            return {posixpath.splitext(name)[0], re.sub(r"[^-\w.]", "", name.replace(" ", "_"))} - {name}

        return _by_ending(((*p[:-1], other), image) for p, image in self._paths for other in other_names(p[-1]))


def _under(folder: str, images: list[str]) -> list[str]:
    return [image for image in images if image.startswith(f"{folder}/")] or images


def _named_like(file: str, images: Sequence[str]) -> list[str]:
    """Return the images whose folders the label file is named for, as ``instances_Train.json`` is for ``Train/``."""
    named = set(telling_words(posixpath.splitext(file)[0]))
    words = {image: set(telling_words(posixpath.dirname(image))) for image in images}
    common = set.intersection(*words.values())
    shared = {image: len(own & named) for image, own in words.items() if own - common <= named}
    return [image for image, number in shared.items() if number == max(shared.values()) > 0]
