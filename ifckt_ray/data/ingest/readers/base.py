"""What a reader is given, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from ifckt_ray.data.region import Outline, Region, RegionFinder
from ifckt_ray.data.sample import Framed, Label
from ifckt_ray.utils import Location


@dataclass(frozen=True)
class Listing:
    root: Location
    names: Sequence[str]
    """The files under `root`, relative and sorted, without clutter."""
    options: Mapping[str, str] = field(default_factory=dict)
    """A value for each of the reader's."""
    unreadable: Sequence[str] = ()
    """The folders that cannot be listed, each with the cause."""
    lone_video: bool = False
    """Then `names` is that video alone, whatever lies beside it."""

    @property
    def given(self) -> Location:
        return self.root / self.names[0] if self.lone_video else self.root


def region_files(listing: Listing, images: Sequence[str]) -> Mapping[str, Region]:
    finder = RegionFinder()
    if not listing.lone_video:
        finder.learn(listing.root, listing.names)
    return {image: region for image in images if (region := finder.of(listing.root / image))}


@dataclass(frozen=True)
class Reader:
    """A layout of files. Each has a module beside this one; `__init__` lists them."""

    name: str
    recognises: Callable[[Listing], bool]
    images: Callable[[Listing], Mapping[str, str]]
    """Each image's name, to its split. Opens no label file, so labels cannot affect the answer."""
    labels: Callable[[Listing, Sequence[str]], Mapping[str, Label | Framed]]
    """The labels of those images that have one."""
    regions: Callable[[Listing, Sequence[str]], Mapping[str, Region | Outline]] = region_files
    scene: Callable[[str], str | None] = lambda image: None
    """Where images have scenes, the MAE is the mean of the scenes'."""
    options: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The choices of each, the default first."""
    by_content: bool = False
    """Its label files have no fixed name, so recognising it opens them."""
