"""The reader interface: its input, a `Listing`, and the functions that it provides."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from ifckt_ray.data.region import Outline, Region, RegionFinder
from ifckt_ray.data.sample import Framed, Label
from ifckt_ray.utils import Location


@dataclass(frozen=True)
class Listing:
    root: Location
    names: Sequence[str]
    """The files under `root`, relative and sorted, without hidden files or duplicates through links."""
    options: Mapping[str, str] = field(default_factory=dict)
    """A value for each of the reader's options."""
    unreadable: Sequence[str] = ()
    """The folders that cannot be listed, each with the cause."""
    lone_video: bool = False
    """Whether a single video was given. If so, `names` holds only that video, whatever else is in its folder."""
    unusual_media: frozenset[str] = frozenset()
    """The images and videos among `names` that were recognised by their content, whatever their suffix."""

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
    """The functions that read one layout of files. Each reader has a module in this package, listed in `__init__`."""

    name: str
    recognises: Callable[[Listing], bool]
    images: Callable[[Listing], Mapping[str, str]]
    """Map each image's name to its split. It opens no label file, so labels cannot affect the result."""
    labels: Callable[[Listing, Sequence[str]], Mapping[str, Label | Framed]]
    """Return the labels of those of the given images that have one."""
    regions: Callable[[Listing, Sequence[str]], Mapping[str, Region | Outline]] = region_files
    scene: Callable[[str], str | None] = lambda image: None
    """Return an image's scene, if any. With scenes, the MAE is the mean of the scenes' MAEs."""
    options: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The allowed values of each option, with the default first."""
    by_content: bool = False
    """Whether `recognises` opens label files, which it must if they have no fixed name."""
