"""What `predict` is given: finding the files, their regions, and names for what is made of them."""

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
    """As the user spelled it."""
    file: Location
    real: Location
    """The file in its real folder, which identifies it whatever links lead to that folder."""
    region: Region | None
    stem: str = ""
    """Of its map and its overlay."""


class Inputs(NamedTuple):
    files: list[Input]
    given: list[Location]
    """The files and folders that the user named."""
    failures: list[str]
    """Why some of them, or some of what they hold, cannot be read."""

    def include(self, files: Iterable[Location]) -> bool:
        """Whether each file is among these, or in a folder that was given, or was beside one of these and is gone."""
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
        if place.reach().is_file():
            if is_media(place.name) or not is_image(place.name):  # `frames/*` may bring a mask along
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
    """Each file's path from the folder that all share, without its suffix. Names that would clash keep it."""
    whole = ["/" + file.uri.replace("://", "/").lstrip("/") for file in files]
    shared = posixpath.commonpath([posixpath.dirname(path) for path in whole])
    names = [posixpath.relpath(path, shared) for path in whole]
    stems = [posixpath.splitext(name)[0] for name in names]
    uses = collections.Counter(name.casefold() for name in stems + names)
    return [stem if uses[stem.casefold()] == 1 else name for stem, name in zip(stems, names, strict=True)]
