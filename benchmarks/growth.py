"""How time and memory grow with ten times the images.

    python -m benchmarks.growth IMAGE WORK --images 400

Both data sets are links to IMAGE, with a hundred random heads each. Every command runs in a process of its own.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import typer
from PIL import Image

from ifckt_ray.runs.tables import to_csv

HEADS = 100


class Cost(NamedTuple):
    seconds: float
    peak_mib: float


def write_data(image: Path, folder: Path, images: int) -> None:
    folder.mkdir(parents=True)
    names, rng, size = (
        [f"{n:06}{image.suffix}" for n in range(images)],
        np.random.default_rng(0),
        Image.open(image).size,
    )
    for name in names:
        (folder / name).symlink_to(image.resolve())
    rows = ((name, *head) for name in names for head in rng.uniform(0, size, (HEADS, 2)).round(1).tolist())
    (folder / "points.csv").write_text(to_csv(("image", "x", "y"), rows), "utf-8")


def cost(*arguments: object) -> Cost:
    start, process = time.perf_counter(), subprocess.Popen([sys.executable, "-m", "ifckt_ray", *map(str, arguments)])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise typer.Exit(1)
    return Cost(time.perf_counter() - start, usage.ru_maxrss / 1024)


def main(image: Path, work: Path, images: int = 400) -> None:
    """Ingest both data sets, and train the smoke preset from each to itself. WORK must be new."""
    costs: dict[str, list[Cost]] = {"ingest": [], "training": []}
    for size in (images, 10 * images):
        raw, shards, run = (work / f"{size}/{name}" for name in ("raw", "shards", "run"))
        write_data(image, raw, size)
        costs["ingest"].append(cost("ingest", raw, shards))
        paths = f"source={shards}", f"target={shards}", f"output={run}"
        costs["training"].append(cost("adapt", "preset=smoke", "runtime=local", "score.unadapted=false", *paths))
    for name, (few, many) in costs.items():
        for unit, before, after in zip(Cost._fields, few, many, strict=True):
            print(f"{name} {unit}: {before:.1f} and {after:.1f}, {after / before:.2f} times")


if __name__ == "__main__":
    typer.run(main)
