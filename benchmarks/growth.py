"""How time and memory grow with ten times the images.

    python -m benchmarks.growth IMAGE WORK --images 1000

The images are copies of IMAGE, each with a patch of its own and a hundred random heads. Every part runs in a process
of its own, and its time is that process's CPU time, without the start of Python and the imports.
"""

import multiprocessing
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np
import typer
from PIL import Image

from ifckt_ray.data.ingest.raw import RawData
from ifckt_ray.data.ingest.writer import ingest
from ifckt_ray.runs.tables import to_csv
from ifckt_ray.utils import Location

HEADS, PATCH = 100, 64


class Cost(NamedTuple):
    seconds: float
    peak_mib: float


def write_data(image: Path, folder: Path, images: int) -> None:
    folder.mkdir(parents=True)
    names, rng, picture = [f"{n:06}.jpg" for n in range(images)], np.random.default_rng(0), Image.open(image)
    for name in names:
        copy, (left, top) = picture.convert("RGB"), rng.integers(0, np.subtract(picture.size, PATCH)).tolist()
        copy.paste(tuple(rng.integers(0, 256, 3).tolist()), (left, top, left + PATCH, top + PATCH))
        copy.save(folder / name, quality=90)
    rows = ((name, *head) for name in names for head in rng.uniform(0, picture.size, (HEADS, 2)).round(1).tolist())
    (folder / "points.csv").write_text(to_csv(("image", "x", "y"), rows), "utf-8")


def ingesting(work: Path) -> Callable[[], object]:
    return lambda: ingest(RawData.open(Location.of(work / "raw")), Location.of(work / "shards"))


def labelling(work: Path) -> Callable[[], object]:
    label = import_module("benchmarks.runs").label  # here, so that ingest's memory holds no torch
    return lambda: label(_settings(work))


def training(work: Path) -> Callable[[], object]:
    adapt = import_module("ifckt_ray.adaptation").run_adaptation
    return lambda: adapt(_settings(work))


def _settings(work: Path) -> dict[str, object]:
    paths = {"source": work / "shards", "target": work / "shards", "output": work / "run"}
    return paths | {"preset": "smoke", "runtime": "local", "score.unadapted": False, "score.guard": False}


def cost(part: Callable[[Path], Callable[[], object]], work: Path) -> Cost:
    run, start = part(work), time.process_time()
    run()
    return Cost(time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


def main(image: Path, work: Path, images: int = 1000) -> None:
    """Ingest both data sets, and adapt the smoke preset from each to itself. WORK must be new."""
    sizes = images, 10 * images
    for size in sizes:
        write_data(image, work / f"{size}/raw", size)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for part in (ingesting, labelling, training):
            few, many = (pool.submit(cost, part, work / str(size)).result() for size in sizes)
            for unit, before, after in zip(Cost._fields, few, many, strict=True):
                print(f"{part.__name__}, {unit}: {before:.1f} and {after:.1f}, {after / before:.2f} times")


if __name__ == "__main__":
    typer.run(main)
