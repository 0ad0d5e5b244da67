"""``manifest.json``: the table of contents of an ingested data set. A folder without it is not an ingested data set."""

from collections.abc import Sequence
from typing import Self

from pydantic import BaseModel, Field

from ifckt_ray.runs.formats import DATA_SET
from ifckt_ray.utils import Location

MANIFEST = "manifest.json"


class Shard(BaseModel):
    file: str = Field(pattern=r"^shards/[\w-]+\.parquet$")
    size: int
    """In bytes."""
    images: int
    labelled: list[int]
    """The rows that have a label."""


class Split(BaseModel):
    images: int
    labelled: int
    heads: int | None
    """The number of labelled people; None without labels."""
    outside: int | None
    """The number of points that lie outside their image; None without points."""
    regions: int
    """The number of images that have a region."""
    counted: int
    """The number of `heads` that lie within their image's region, or whose image has no region."""
    images_sha256: str
    labels_sha256: str
    regions_sha256: str
    """Empty without regions."""
    times_sha256: str = ""
    """Empty up to version 2 of the format, whose shards have no times."""
    deep: bool = False
    """Whether some images have more than 8 bits. Version 1 of the format lacks this, and scales them differently."""
    cameras: list[tuple[str, int]] = []
    """In the order of the rows: a camera, and how many rows of it follow. Version 1 of the format lacks this."""
    shards: list[Shard]


class Manifest(BaseModel):
    format: str
    """The layout that was ingested."""
    options: dict[str, str]
    """The options that the reader was given."""
    splits: dict[str, Split]
    origin: str | None
    """A digest of the path that was ingested. None in version 1."""
    copied_by_run: bool = False
    """Whether a run made this copy for its own use, and so may replace it."""

    @classmethod
    def find(cls, root: Location) -> Self | None:
        """Read the manifest in `root`. Return None if there is none, or if it is another program's."""
        file = root.reachable() / MANIFEST
        if not file.is_file() or DATA_SET.kind.encode() not in file.read(limit=64):
            return None
        return DATA_SET.read(file, cls)

    def write(self, root: Location) -> None:
        (root / MANIFEST).write(DATA_SET.dumps(self.model_dump()))

    def only(self, splits: Sequence[str]) -> Self:
        return self.model_copy(update={"splits": {name: self.splits[name] for name in splits}})

    def files(self) -> set[str]:
        return {shard.file for split in self.splits.values() for shard in split.shards}

    def summary(self) -> dict[str, object]:
        """Return the summary that ``inspect --json`` prints."""
        totals = {"images", "heads", "outside"}
        return {
            "format": self.format,
            **({"options": self.options} if self.options else {}),
            "splits": {n: s.model_dump(include=totals) for n, s in self.splits.items()},
        }
