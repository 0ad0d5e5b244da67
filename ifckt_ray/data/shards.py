"""Parquet shards of encoded images and points.

Each image is a row group of its own, so any one can be fetched with a ranged read. That gives a true shuffle
and exact resumption on object storage, without a copy of the data on any node.
"""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from ifckt_ray.data.images import as_ingested, decode, fingerprint
from ifckt_ray.data.manifest import Shard, Split
from ifckt_ray.data.region import Region
from ifckt_ray.data.rows import Row, fetch_rows, footer_of, read_row
from ifckt_ray.data.sample import Sample
from ifckt_ray.utils import Location
from ifckt_ray.utils.prefetch import parallel_map
from ifckt_ray.utils.storage import as_bytes

SHARD_BYTES = 64 << 20
SHARD_IMAGES = 512

SCHEMA = pa.schema(
    [
        ("name", pa.string()),
        ("width", pa.int32()),
        ("height", pa.int32()),
        ("count", pa.int32()),
        ("points", pa.list_(pa.list_(pa.float32()))),
        ("region", pa.binary()),
        ("scene", pa.string()),
        ("time", pa.float64()),
        ("image", pa.large_binary()),
    ]
)


def stored_name(name: str) -> str:
    return as_bytes(name).decode()


def write_shard(samples: Sequence[Sample], root: Location, split: str) -> Shard:
    """Write one shard. Its name holds a digest of its content, so a shard that is in use is never changed."""
    samples = [sample.within_region() for sample in samples]
    columns = [
        [stored_name(sample.name) for sample in samples],
        [sample.size[0] for sample in samples],
        [sample.size[1] for sample in samples],
        [sample.count for sample in samples],
        [None if sample.points is None else sample.points.tolist() for sample in samples],
        [None if sample.region is None else sample.region.png for sample in samples],
        [sample.scene for sample in samples],
        [sample.time for sample in samples],
        [sample.content for sample in samples],
    ]
    sink = pa.BufferOutputStream()
    pq.write_table(
        pa.table(columns, schema=SCHEMA),
        sink,
        row_group_size=1,
        compression="none",
        use_dictionary=False,
        write_statistics=False,
        write_page_checksum=True,
    )
    content = sink.getvalue().to_pybytes()
    file = f"shards/{split}-{_digest(content)}.parquet"
    (root / file).write(content)
    labelled = [row for row, sample in enumerate(samples) if sample.count is not None]
    return Shard(file=file, size=len(content), images=len(samples), labelled=labelled)


def shard_problem(root: Location, shard: Shard) -> str | None:
    """Check a shard's whole content against the digest in its name. Return the problem, or None if it is intact."""
    file = root / shard.file
    if not file.is_file():
        return f"{file} is missing"
    return None if file.name.endswith(f"-{_digest(file.read())}.parquet") else f"{file} is damaged"


def read_rows(root: Location, shard: Shard) -> list[dict[str, Any]]:
    """Return every row of a shard, or an empty list if it is missing or damaged."""
    if shard_problem(root, shard):
        return []
    return list(pq.read_table(pa.BufferReader((root / shard.file).read())).to_pylist())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]


@dataclass(frozen=True, eq=False)
class Images:
    """Images of an ingested split, accessed by index. This class cannot read labels."""

    files: tuple[tuple[Location, int], ...]
    """Each shard and its size."""
    rows: np.ndarray
    """[n, 2]: each image's shard, and its row there."""
    has_regions: bool
    deep: bool
    cameras: np.ndarray
    """[n]: the name of each image's camera."""

    _COLUMNS: ClassVar[tuple[str, ...]] = ("image",)

    @classmethod
    def of(cls, root: Location, split: Split) -> Self:
        rows = [(number, row) for number, shard in enumerate(split.shards) for row in cls._rows(shard)]
        files = tuple((root / shard.file, shard.size) for shard in split.shards)
        names, lengths = zip(*split.cameras or [(".", split.images)], strict=True)
        firsts = list(accumulate((shard.images for shard in split.shards), initial=0))
        cameras = np.repeat(np.array(names, object), lengths)[[firsts[number] + row for number, row in rows]]
        return cls(files, np.array(rows, np.int32).reshape(-1, 2), split.regions > 0, split.deep, cameras)

    @staticmethod
    def _rows(shard: Shard) -> Sequence[int]:
        return range(shard.images)

    def __len__(self) -> int:
        return len(self.rows)

    def identity(self) -> list[object]:
        """Return what says which images these are, for a cache key. A shard is named after its content."""
        return [[file.name for file, _ in self.files], self.rows]

    def subset(self, indices: np.ndarray) -> Self:
        return replace(self, rows=self.rows[indices], cameras=self.cameras[indices])

    def joined(self, *others: Self) -> Self:
        """Return these images followed by the others'. Cameras of the same name are the same camera."""
        parts = self, *others
        firsts = accumulate((len(part.files) for part in parts), initial=0)
        return replace(
            self,
            files=tuple(file for part in parts for file in part.files),
            rows=np.concatenate([part.rows + np.array([first, 0]) for part, first in zip(parts, firsts, strict=False)]),
            has_regions=any(part.has_regions for part in parts),
            deep=any(part.deep for part in parts),
            cameras=np.concatenate([part.cameras for part in parts]),
        )

    def name(self, index: int) -> str:
        return str(self._cell(index, "name"))

    def image(self, index: int) -> Image.Image:
        return decode(self._cell(index, "image"), str(self.files[self.rows[index, 0]][0]), as_ingested)

    def time(self, index: int) -> float | None:
        """Return when the image was taken, as `clock.timestamp` gives it, or None if that is not known."""
        has_times = "time" in footer_of(*self.files[self.rows[index, 0]]).schema.names
        return self._cell(index, "time") if has_times else None

    def fingerprints(self) -> list[str]:
        return list(parallel_map(lambda index: fingerprint(self.image(index)), range(len(self))))

    def region(self, index: int) -> Region | None:
        """Return the image's region, if any. Its stored points and count include only people within the region."""
        png = self._cell(index, "region") if self.has_regions else None
        return Region(png) if png else None

    def fetch(self, indices: Iterable[int]) -> None:
        """Get those of these images that are on S3 all at once, ahead of their use."""
        rows = (self._row(index, "image") for index in indices)
        fetch_rows([row for row in rows if row.file.remote])

    def _cell(self, index: int, column: str) -> Any:
        return read_row(self._row(index, column))[column][0].as_py()

    def _row(self, index: int, column: str) -> Row:
        shard, number = self.rows[index].tolist()
        file, size = self.files[shard]
        return Row(file, size, number, self._COLUMNS if file.remote and column in self._COLUMNS else (column,))


class LabelledImages(Images):
    """The images of a split that have a label."""

    _COLUMNS = ("name", "count", "points", "region", "scene", "image")

    @staticmethod
    def _rows(shard: Shard) -> Sequence[int]:
        return shard.labelled

    def count(self, index: int) -> int:
        return int(self._cell(index, "count"))

    def scene(self, index: int) -> str | None:
        return self._cell(index, "scene") or None

    def has_points(self, index: int) -> bool:
        """Return whether the label says where the people are. A count of nobody does."""
        return self._cell(index, "points") is not None or not self.count(index)

    def points(self, index: int) -> np.ndarray:
        return np.array(self._cell(index, "points") or [], dtype=np.float64).reshape(-1, 2)
