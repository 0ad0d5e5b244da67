"""What the benchmarks share: the real data sets, one cache of stages and features, and true errors."""

import math
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import typer

from benchmarks.cameras import day_and_night, dimmed, one_lecture, quiet, wide
from ifckt_ray.config import load_config
from ifckt_ray.data.ingest.raw import RawData
from ifckt_ray.data.ingest.writer import ingest
from ifckt_ray.data.manifest import Manifest
from ifckt_ray.data.shards import LabelledImages
from ifckt_ray.evaluation.grid import grid_error, squares_of_map, squares_of_points
from ifckt_ray.inference.counter import Counter
from ifckt_ray.inference.engines.pytorch import TorchEngine
from ifckt_ray.model.file import read_model
from ifckt_ray.runs.arrays import ArrayStore
from ifckt_ray.runs.folder import RunFolder
from ifckt_ray.runtime.claiming import claimed_job
from ifckt_ray.runtime.preflight import preflight
from ifckt_ray.teaching.labelling import label_target
from ifckt_ray.utils import Location

Settings = dict[str, Any]

SETS = {
    "A": "shanghaitech/part_A_final",
    "B": "shanghaitech/part_B_final",
    "DimB": "shanghaitech/part_B_final",
    "Mall": "mall",
    "DimMall": "mall",
    "Bus": "bus_station",
    "BusDay": "bus_station",
    "DimBusDay": "bus_station",
    "Quiet": "shanghaitech/part_B_final",
    "Wide": "shanghaitech/part_B_final",
    "Hall": "lecture_hall",
    "Lecture": "lecture_hall",
    "Shop": "shop_street",
    "Drone": "thermal_drone",
}
NO_SOURCE = "none"
PAIRS = ["A-B", "A-Mall", "A-Bus", "B-A"]
COMMON = {"preset": "cpu", "runtime": "local"}
MAX_TRAIN_IMAGES = 50
NEARLY_EMPTY = 2


def check_pairs(pairs: list[str]) -> None:
    if unknown := set(pairs) - {"-".join(names) for names in product([*SETS, NO_SOURCE], SETS)}:
        raise typer.BadParameter(f"no pair {min(unknown)}; join two of {', '.join(SETS)} with a hyphen")


def shards(data: Path, name: str, work: Path) -> str:
    destination = Location.of(work / "data" / name)
    if Manifest.find(destination) is None:
        ingest(RawData.open(Location.of(_raw(data, name, work))), destination)
    return str(destination)


def _raw(data: Path, name: str, work: Path) -> Path:
    if name == "Lecture":
        return one_lecture(data / SETS[name], work / "raw" / name)
    if name == "BusDay":
        return day_and_night(data / SETS[name], work / "raw" / name)
    if name == "DimBusDay":
        return dimmed(_raw(data, "BusDay", work), work / "raw" / name)
    if name in ("Quiet", "Wide"):
        streets, make = shards(data, "B", work), quiet if name == "Quiet" else wide
        return make({split: labelled(streets, split) for split in ("train", "test")}, work / "raw" / name)
    return dimmed(data / SETS[name], work / "raw" / name) if name in ("DimMall", "DimB") else data / SETS[name]


def labelled(data: str, split: str) -> LabelledImages:
    manifest = Manifest.find(Location.of(data))
    assert manifest is not None
    return LabelledImages.of(Location.of(data), manifest.splits[split])


def spread(images: LabelledImages, most: int) -> LabelledImages:
    return images.subset(np.arange(0, len(images), math.ceil(len(images) / most)))


def shared(pair: str, data: Path, work: Path) -> Settings:
    """The settings of every run on a pair. All runs share one cache, so features are computed once."""
    source, target = (None if name == NO_SOURCE else shards(data, name, work) for name in pair.split("-"))
    return COMMON | {"source": source, "target": target, "cache": work / "cache"}


def label(settings: Settings) -> None:
    """Train the teachers and label the target, as a run with these settings would, and stop there."""
    with preflight(load_config(settings), RunFolder) as plan, claimed_job(plan) as job:
        label_target(job, plan.runtime, for_training=True)


def stored_counter(model: str, work: Path) -> Counter:
    network = read_model(Location.of(model)).network
    network.keep_features_in(ArrayStore(Location.of(work / "cache/arrays")))
    return Counter(TorchEngine(network))


def images_to_score(data: str, split: str) -> LabelledImages:
    """Return the whole test split, or images that are spread evenly over the train split."""
    return spread(labelled(data, split), MAX_TRAIN_IMAGES) if split == "train" else labelled(data, split)


def true_errors(counter: Counter, data: str, split: str) -> dict[str, float]:
    images = images_to_score(data, split)
    counts, true, grid = np.zeros((3, len(images)))
    ranges = []
    for index in range(len(images)):
        image = images.image(index)
        density, counts[index], error_range = counter.estimate(image, camera=images.cameras[index])
        true[index] = images.count(index)
        ranges.append(error_range)
        squares = squares_of_points(images.points(index), image.size)
        grid[index] = grid_error(squares_of_map(density, image, counter.max_size), squares)
    measured = errors_of(counts, true, grid)
    if any(ranges):
        measured["coverage"], measured["width"] = (round(one, 2) for one in coverage_and_width(ranges, true))
    return measured


def errors_of(counts: np.ndarray, true: np.ndarray, grid: np.ndarray) -> dict[str, float]:
    """Sum up the frames' counts, true counts and grid errors. `nearly_empty` is the MAE on the emptiest frames."""
    errors, nearly_empty = counts - true, true <= NEARLY_EMPTY
    measured = {
        "people": true.mean(),
        "mae": abs(errors).mean(),
        "rmse": np.sqrt((errors**2).mean()),
        "bias": errors.mean(),
        "grid": grid.mean(),
        "nearly_empty": abs(errors[nearly_empty]).mean() if nearly_empty.any() else math.nan,
    }
    return {"images": len(true)} | {name: round(float(value), 2) for name, value in measured.items()}


def coverage_and_width(ranges: Sequence[tuple[float, float] | None], true: np.ndarray) -> tuple[float, float]:
    """Return the percentage of true counts within their ranges, and the ranges' mean width, where there are any."""
    (low, high), true = np.array([*filter(None, ranges)]).T, true[[one is not None for one in ranges]]
    return 100 * float(np.mean((low <= true) & (true <= high))), float(np.mean(high - low))
