"""Compare a raw folder with the shards that were ingested from it."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ifckt_ray.data.ingest.raw import RawData
from ifckt_ray.data.manifest import Manifest, Shard
from ifckt_ray.data.sample import Sample
from ifckt_ray.data.shards import read_rows, stored_name
from ifckt_ray.utils import Location, some_of


class Digests(NamedTuple):
    image: bytes
    label: bytes


Inventory = dict[str, Digests]
"""The digests of each image or frame, by name."""


class Difference(NamedTuple):
    added: list[str]
    removed: list[str]
    changed: list[str]
    relabelled: list[str]
    kept: int
    """The number of images whose content is the same in both."""

    def describe(self) -> str:
        kinds = {"new": self.added, "gone": self.removed, "changed": self.changed, "other labels": self.relabelled}
        return "; ".join(f"{kind}: {some_of(names)}" for kind, names in kinds.items() if names) or "in another order"


def compare(before: Inventory, now: Inventory) -> Difference:
    same = {name for name in before if name in now and before[name].image == now[name].image}
    return Difference(
        added=[name for name in now if name not in before],
        removed=[name for name in before if name not in now],
        changed=[name for name in before if name in now and name not in same],
        relabelled=[name for name in before if name in same and before[name].label != now[name].label],
        kept=len(same),
    )


def read_raw(raw: RawData) -> tuple[Manifest, Inventory]:
    """Read and check a raw folder, and write nothing."""
    inventory: Inventory = {}

    def note(split: str, samples: Iterator[Sample]) -> list[Shard]:
        for sample in map(Sample.within_region, samples):
            region = sample.region.png if sample.region else None
            inventory[stored_name(sample.name)] = _digests(sample.content, sample.count, sample.points, region)
        return []

    return raw.read(note), inventory


def read_stored(root: Location, shards: Iterable[Shard]) -> Inventory:
    return {
        row["name"]: _digests(row["image"], row["count"], row["points"], row["region"])
        for shard in shards
        for row in read_rows(root, shard)
    }


def _digests(image: bytes, count: int | None, points: np.ndarray | list | None, region: bytes | None) -> Digests:
    label = f"{count} ".encode() + (b"" if points is None else np.asarray(points, np.float32).tobytes())
    return Digests(hashlib.sha256(image).digest(), hashlib.sha256(label + (region or b"")).digest())
