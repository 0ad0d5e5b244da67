"""``manifest.json``: the table of contents of an ingested data set. Without it there is no data set."""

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
    """Every labelled person; None without labels."""
    outside: int | None
    """The points that lie outside their image; None without points."""
    regions: int
    """The images that have one."""
    counted: int
    """The `heads` that lie within their image's region, or have none."""
    images_sha256: str
    labels_sha256: str
    regions_sha256: str
    """Empty without regions."""
    deep: bool = False
    """Whether some images have more than 8 bits. Version 1 did not say, and scaled those otherwise."""
    shards: list[Shard]


class Manifest(BaseModel):
    format: str
    """The layout that was ingested."""
    options: dict[str, str]
    """Those of its reader."""
    splits: dict[str, Split]
    origin: str | None
    """A digest of the path that was ingested. None in version 1."""
    copied_by_run: bool = False
    """A run made it for itself, and so may replace it."""

    @classmethod
    def find(cls, root: Location) -> Self | None:
        """None where `root` is no ingested data set, even if it holds some other program's manifest."""
        file = root.reach() / MANIFEST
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
        """What ``inspect --json`` prints."""
        totals = {"images", "heads", "outside"}
        return {
            "format": self.format,
            **({"options": self.options} if self.options else {}),
            "splits": {n: s.model_dump(include=totals) for n, s in self.splits.items()},
        }
