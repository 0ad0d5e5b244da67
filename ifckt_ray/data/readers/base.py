"""What a reader is given, and what it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from ifckt_ray.data.sample import Label
from ifckt_ray.storage import Location


@dataclass(frozen=True)
class Listing:
    root: Location
    names: Sequence[str]
    """The files under `root`, relative and sorted, without clutter."""


class Reader(Protocol):
    """A layout of files. Each module beside this one is a reader; `__init__` lists them."""

    NAME: str

    def recognises(self, listing: Listing) -> bool:
        """Whether the file names alone show this layout."""

    def images(self, listing: Listing) -> Mapping[str, str]:
        """Each image's name, to its split. Opens no label file, so labels cannot affect the answer."""

    def labels(self, listing: Listing, images: Sequence[str]) -> Mapping[str, Label]:
        """The labels of those `images` that have one."""
