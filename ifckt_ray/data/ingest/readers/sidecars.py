"""Build the readers of layouts in which each image has a label file of its own."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from ifckt_ray.data.ingest.readers import folder
from ifckt_ray.data.ingest.readers.base import Listing, Reader
from ifckt_ray.data.ingest.readers.pairing import candidates, one_to_one, warn_of_orphans
from ifckt_ray.data.sample import Label
from ifckt_ray.utils import Location, UserError


def sidecar_reader(
    name: str, claims: Callable[[Listing], Collection[str]], read: Callable[[Location], Label], ignored: str = ""
) -> Reader:
    """Return a reader of the files that `claims` finds, except those whose names end in `ignored`."""

    def own(listing: Listing) -> list[str]:
        return [file for file in listing.claimed if not (ignored and file.endswith(ignored))]

    def labels(listing: Listing, images: Sequence[str]) -> dict[str, Label]:
        found = candidates(listing, own(listing))
        warn_of_orphans(listing, own(listing), found)
        files = one_to_one(listing, found)
        return {image: read(listing.root / files[image]) for image in images if image in files}

    return Reader(
        name, claims, folder.images, lambda listing: one_to_one(listing, candidates(listing, own(listing))), labels
    )


def binary_reader(name: str, suffixes: tuple[str, ...], read: Callable[[Location], Label]) -> Reader:
    """Return a reader of files whose suffix other data has too. It claims a folder's if the first hold labels."""

    def can_read(file: Location) -> bool:
        try:
            read(file)
        except UserError:
            return False
        return True

    def claims(listing: Listing) -> list[str]:
        folders = defaultdict(list)
        for file in candidates(listing, listing.ending(*suffixes)):
            folders[posixpath.dirname(file)].append(file)
        readable = (files for files in folders.values() if any(can_read(listing.root / file) for file in files[:3]))
        return [file for files in readable for file in files]

    return replace(sidecar_reader(name, claims, read), by_content=True)


class Sidecars(NamedTuple):
    """A benchmark's fixed paths, as case-insensitive patterns. Files pair if their groups `folder` and `n` agree."""

    image: str
    label: str

    def images(self, listing: Listing) -> list[re.Match[str]]:
        return matches(self.image, listing.names)

    def labels(self, listing: Listing) -> list[re.Match[str]]:
        return matches(self.label, listing.names)

    def label_files(self, listing: Listing) -> dict[str, str]:
        files = {label.group("folder", "n"): label.string for label in self.labels(listing)}
        keys = {image.string: image.group("folder", "n") for image in self.images(listing)}
        return {image: files[key] for image, key in keys.items() if key in files}

    def files(self, listing: Listing, images: Sequence[str]) -> dict[str, Location]:
        """Return the label file of each of `images` that has one."""
        files = self.label_files(listing)
        warn_of_orphans(listing, [label.string for label in self.labels(listing)], files.values())
        return {image: listing.root / files[image] for image in images if image in files}


def matches(pattern: str, names: Sequence[str]) -> list[re.Match[str]]:
    return list(filter(None, map(re.compile(pattern, re.IGNORECASE).fullmatch, names)))


def matching(pattern: str, listing: Listing) -> list[str]:
    return [match.string for match in matches(pattern, listing.names)]
