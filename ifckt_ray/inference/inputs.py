"""What `predict` is given: finding the files, their regions, and names for what is made of them."""

import collections
import posixpath
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from ifckt_ray.data.images import is_clutter, is_image
from ifckt_ray.data.readers.folder import is_footage
from ifckt_ray.data.region import Region, regions_among
from ifckt_ray.errors import UserError
from ifckt_ray.storage import Location


class Input(NamedTuple):
    path: str
    """As the user spelled it."""
    file: Location
    region: Region | None
    stem: str = ""
    """Of its map and its overlay."""


def find_inputs(given: Sequence[str], roi: str | None = None) -> list[Input]:
    """The files given, and the images and videos in the folders given, each once.

    A file's region is `roi`, or else the ``roi.png`` nearest to it: beside it, or above it within the folder given.
    """
    found: dict[Location, Input] = {}
    chosen, beside = Region.read(Location.of(roi)) if roi is not None else None, cache(_region_in)
    for path in given:
        place = Location.of(path).reach()
        if place.is_file():
            if is_footage(place.name) or not is_image(place.name):  # `frames/*` may bring a mask along
                found.setdefault(place, Input(path, place, chosen or beside(place.parent)))
            continue
        names = [name for name in place.files() if not is_clutter(name)]
        if not (media := [name for name in names if is_footage(name)]):
            raise UserError(f"{path} does not exist or holds no images or videos. Check the path.")
        regions = {} if chosen else regions_among(place, names, media)
        for name in media:
            found.setdefault(place / name, Input(posixpath.join(path, name), place / name, regions.get(name, chosen)))
    if not found:
        raise UserError(f"{given[0]} is a mask or an overlay. Give the images to count.")
    return [one._replace(stem=stem) for one, stem in zip(found.values(), _stems(list(found)), strict=True)]


def _region_in(folder: Location) -> Region | None:
    return regions_among(folder, folder.files(deep=False), ["image"]).get("image")


def _stems(files: Sequence[Location]) -> list[str]:
    """Each file's path from the folder that all share, without its suffix. Names that would clash keep it."""
    whole = ["/" + file.uri.replace("://", "/").lstrip("/") for file in files]
    shared = posixpath.commonpath([posixpath.dirname(path) for path in whole])
    names = [posixpath.relpath(path, shared) for path in whole]
    stems = [posixpath.splitext(name)[0] for name in names]
    uses = collections.Counter(name.casefold() for name in stems + names)
    return [stem if uses[stem.casefold()] == 1 else name for stem, name in zip(stems, names, strict=True)]
