"""For the benchmarks that give each image a label file of its own, with the same number in its name."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ifckt_ray.data.ingest.readers.base import Listing
from ifckt_ray.utils import Location, log


class Sidecars(NamedTuple):
    """Case-insensitive patterns for whole paths. An image and a label match if their groups `folder` and `n` agree."""

    image: str
    label: str

    def images(self, listing: Listing) -> list[re.Match[str]]:
        return _matches(self.image, listing.names)

    def labels(self, listing: Listing) -> list[re.Match[str]]:
        return _matches(self.label, listing.names)

    def files(self, listing: Listing, images: Sequence[str]) -> dict[str, Location]:
        """Return the label file of each of `images` that has one."""
        files = {label.group("folder", "n"): label.string for label in self.labels(listing)}
        keys = {image.string: image.group("folder", "n") for image in self.images(listing)}
        if orphans := [files[key] for key in files.keys() - set(keys.values())]:
            share = f"{len(orphans):,} of {len(files):,}"
            log.warning(f"{listing.root}: {share} label files lack an image, as {min(orphans)} does.")
        return {image: listing.root / files[keys[image]] for image in images if keys[image] in files}


def _matches(pattern: str, names: Sequence[str]) -> list[re.Match[str]]:
    return [match for name in names if (match := re.fullmatch(pattern, name, re.IGNORECASE))]
