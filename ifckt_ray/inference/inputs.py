"""The inputs of `predict`: find the files, their regions, and the names of their outputs."""

import collections
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ifckt_ray.data.images import is_image
from ifckt_ray.data.ingest.listing import find_files
from ifckt_ray.data.ingest.readers.folder import is_media
from ifckt_ray.data.region import Region, RegionFinder
from ifckt_ray.utils import Location, UserError


class Input(NamedTuple):
    path: str
    """The path as the user wrote it."""
    file: Location
    real: Location
    """The path with its folder's links resolved. It identifies the file whatever links lead to that folder."""
    region: Region | None
    stem: str = ""
    """The name of its map and its overlay, without the suffix."""


class Inputs(NamedTuple):
    files: list[Input]
    given: list[Location]
    """The files and folders that the user named."""
    failures: list[str]
    """Error messages for the given paths, or the files in them, that cannot be read."""

    def include(self, files: Iterable[Location]) -> bool:
        """Return whether every file is an input, is in a given folder, or was beside an input and has been removed."""
        places = {place.real() for place in self.given} | {one.real for one in self.files}
        folders = {one.real.parent for one in self.files}
        return all(
            not places.isdisjoint([file, *file.above()]) or (file.parent in folders and not file.is_file())
            for file in files
        )


def find_inputs(given: Sequence[str], roi: Location | None = None) -> Inputs:
    """Find the files given, and the images and videos in the folders given, each once.

    A file's region is `roi`, or else the ``roi.png`` nearest above it.
    """
    found: dict[Location, Input] = {}
    places, failures = [Location.of(path) for path in given], list[str]()
    chosen, mask, finder = roi and Region.read(roi), roi and roi.real(), RegionFinder()
    for path, place in zip(given, places, strict=True):
        for spelled, file in _files(path, place, finder, failures):
            if file.real() != mask:
                real = file.parent.real() / file.name
                try:
                    found.setdefault(real, Input(spelled, file, real, chosen or finder.of(file)))
                except UserError as error:
                    failures.append(str(error))
    found = {key: one for key, one in found.items() if key.real() == key or key.real() not in found}
    if not found and not failures:
        failures.append(f"{given[0]} is a mask or an overlay. Give the images to count.")
    stems = _stems([one.file for one in found.values()]) if found else []
    files = [one._replace(stem=stem) for one, stem in zip(found.values(), stems, strict=True)]
    return Inputs(files, places, list(dict.fromkeys(failures)))


def _files(path: str, place: Location, finder: RegionFinder, failures: list[str]) -> Iterator[tuple[str, Location]]:
    try:
        if place.reachable().is_file():
            if is_media(place.name) or not is_image(place.name):  # `frames/*` may also match a mask
                yield path, place
            return
        names, unreadable = find_files(place)
    except UserError as error:
        failures.append(str(error))
        return
    failures += unreadable
    finder.learn(place, names)
    if not (media := list(filter(is_media, names))) and not unreadable:
        failures.append(f"{path} does not exist or holds no images or videos. Check the path.")
    yield from ((posixpath.join(path, name), place / name) for name in media)


def _stems(files: Sequence[Location]) -> list[str]:
    """Return each file's path from the common parent folder, without its suffix unless the names would then clash."""
    whole = ["/" + file.uri.replace("://", "/").lstrip("/") for file in files]
    shared = posixpath.commonpath([posixpath.dirname(path) for path in whole])
    names = [posixpath.relpath(path, shared) for path in whole]
    stems = [posixpath.splitext(name)[0] for name in names]
    uses = collections.Counter(name.casefold() for name in stems + names)
    return [stem if uses[stem.casefold()] == 1 else name for stem, name in zip(stems, names, strict=True)]
