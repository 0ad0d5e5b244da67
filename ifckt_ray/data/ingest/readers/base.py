"""The reader interface: its input, a `Listing`, and the functions that it provides."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from ifckt_ray.data.ingest.framing import Framed
from ifckt_ray.data.region import Outline, Region, RegionFinder
from ifckt_ray.data.sample import Label
from ifckt_ray.utils import Location, UserError
from ifckt_ray.utils.prefetch import parallel_map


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
    claimed: Sequence[str] = ()
    """What the reader's own `Reader.claims` returned."""

    @property
    def given(self) -> Location:
        return self.root / self.names[0] if self.lone_video else self.root

    def ending(self, *suffixes: str) -> list[str]:
        return [name for name in self.names if name.lower().endswith(suffixes)]

    def starts(self, names: Iterable[str], limit: int | None = None) -> Iterable[tuple[str, bytes]]:
        """Yield each file's first `limit` bytes, to recognise it by. A file that cannot be opened is left out."""

        def start(name: str) -> tuple[str, bytes] | None:
            try:
                return name, (self.root / name).read(limit)
            except UserError:
                return None

        return filter(None, parallel_map(start, names))


def as_text(start: bytes) -> str:
    """Decode enough to recognise a file. UTF-16 is recognised too, so that reading it reports the wrong encoding."""
    return start.replace(b"\0", b"").decode("ascii", "ignore")


def region_files(listing: Listing, images: Sequence[str]) -> Mapping[str, Region]:
    finder = RegionFinder()
    if not listing.lone_video:
        finder.learn(listing.root, listing.names)
    return {image: region for image in images if (region := finder.of(listing.root / image))}


@dataclass(frozen=True)
class Reader:
    """The functions that read one layout of files. Each reader has a module in this package, listed in `__init__`."""

    name: str
    claims: Callable[[Listing], Collection[str]]
    """Return the files that the layout accounts for: none if the folder is not in it. Images need not be claimed."""
    images: Callable[[Listing], Mapping[str, str]]
    """Map each image's name to its split. Unless `by_content`, it opens no label file."""
    label_files: Callable[[Listing], Mapping[str, str]]
    """Map each image that has a label to the file that holds it."""
    labels: Callable[[Listing, Sequence[str]], Mapping[str, Label | Framed]]
    """Return the labels of those of the given images that have one."""
    regions: Callable[[Listing, Sequence[str]], Mapping[str, Region | Outline]] = region_files
    scene: Callable[[str], str | None] = lambda image: None
    """Return an image's scene, if any. With scenes, the MAE is the mean of the scenes' MAEs."""
    options: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The allowed values of each option, with the default first."""
    by_content: bool = False
    """Whether `claims` opens label files, which it must if they have no fixed name."""
    has_marks: bool = False
    """Whether its labels are shapes with classes, so that it takes the options in `heads.OPTIONS`."""
    has_points: bool = True
    """False if it gives only counts."""
    takes_all_images: bool = True
    """False if `images` leaves out those that the benchmark does not know."""
