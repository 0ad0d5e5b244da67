"""Crops a second: Ray Data from shards, against torch's DataLoader from local files, taking turns in one process.

    python -m benchmarks.loading RAW SHARDS --crops-per-image 2

RAW is a local labelled folder. SHARDS, such as an ``s3://`` URI, is where it is ingested. Both sides make the same
crops and density maps, on all cores, and nothing trains.
"""

import asyncio
import os
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
import typer
from PIL import Image
from s3fs import S3FileSystem
from torch.utils.data import DataLoader

from ifckt_ray.config import Config
from ifckt_ray.data.batches import Batches, Crops
from ifckt_ray.data.images import decode
from ifckt_ray.data.ingest.raw import RawData
from ifckt_ray.data.ingest.writer import ingest
from ifckt_ray.data.rows import remembered
from ifckt_ray.data.shards import LabelledImages
from ifckt_ray.runtime.ray import cluster
from ifckt_ray.runtime.ray.stream import stream_on_ray
from ifckt_ray.utils import Location

DELAY = 0.03
"""The seconds that are added to each request, to stand for a store in a cloud."""


class Files(LabelledImages):
    """From plain files, with the points in memory."""

    labels: list[tuple[Location, Any]]

    def __init__(self, labels: list[tuple[Location, Any]]) -> None:
        object.__setattr__(self, "labels", labels)

    def __len__(self) -> int:
        return len(self.labels)

    def image(self, index: int) -> Image.Image:
        return decode(self.labels[index][0].read(), "")

    def fetch(self, indices: Iterable[int]) -> None:
        """The files are local."""

    def region(self, index: int) -> None:
        return None

    def points(self, index: int) -> np.ndarray:
        return np.asarray(self.labels[index][1])


@dataclass
class Steps:
    batches: Batches

    def __getitem__(self, step: int) -> dict[str, np.ndarray]:
        return self.batches(step)


def afresh(batches: Batches, delay: float, step: int) -> dict[str, np.ndarray]:
    """As on a data set far larger than what a process remembers, in a store that answers `delay` seconds later."""
    call = S3FileSystem._call_s3

    async def delayed(*arguments: Any, **options: Any) -> Any:
        await asyncio.sleep(delay)
        return await call(*arguments, **options)

    remembered.clear()
    with patch.object(S3FileSystem, "_call_s3", delayed):
        return batches(step)


def crops_a_second(batches: Iterable[dict[str, Any]]) -> float:
    start = time.perf_counter()
    return sum(len(batch["source_images"]) for batch in batches) / (time.perf_counter() - start)


def main(
    raw: str, shards: str, preset: str = "cpu", crops_per_image: int = 1, steps: int = 600, turns: int = 3
) -> None:
    """Print each side's median rate."""
    cfg = Config().changed({"preset": preset, "data.crops_per_image": crops_per_image, "data.views": None})
    data, root, crops = RawData.open(Location.of(raw)).only(["train"]), Location.of(shards), cfg.train.batch_size
    stored = LabelledImages.of(root, ingest(data, root).splits["train"])
    labels = data.reader.labels(data.listing, data.splits["train"])
    files = Files([(data.listing.root / name, labels[name]) for name in data.splits["train"]])

    def batches(images: LabelledImages) -> Batches:
        return Batches(Crops(images, cfg.data, cfg.model.stride), None, 0, crops, range(crops))

    plain: Any = Steps(batches(files))
    loader = DataLoader(plain, None, sampler=range(steps), num_workers=os.cpu_count() or 1, persistent_workers=True)
    crops_a_second(loader)  # its processes fork here, before Ray has threads

    sides: dict[str, Callable[[], Iterable[dict[str, Any]]]] = {
        "DataLoader": lambda: loader,
        "Ray Data": lambda: stream_on_ray(batches(stored), range(steps)),
        "Ray Data, remembering no row": lambda: stream_on_ray(partial(afresh, batches(stored), 0), range(steps)),
        "The same, from a distant store": lambda: stream_on_ray(partial(afresh, batches(stored), DELAY), range(steps)),
    }
    with cluster.embedded(cluster.this_machine()):
        crops_a_second(stream_on_ray(batches(stored), range(32)))  # its processes start here
        rates = np.median([[crops_a_second(side()) for side in sides.values()] for _ in range(turns)], axis=0)
    for name, rate in zip(sides, rates, strict=True):
        print(f"{name}: {rate:.0f} crops a second, a ratio of {rate / rates[0]:.2f}")


if __name__ == "__main__":
    typer.run(main)
