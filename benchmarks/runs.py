"""What the benchmarks share: the real data sets, warm-ups that serve many runs, and true errors."""

import hashlib
import json
import math
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import typer
from PIL import Image

from ifckt_ray import load_counter, run_adaptation
from ifckt_ray.config import StageId, load_config
from ifckt_ray.config.stages import settings_until
from ifckt_ray.data.ingest.raw import RawData
from ifckt_ray.data.ingest.writer import ingest
from ifckt_ray.data.manifest import Manifest
from ifckt_ray.data.shards import LabelledImages
from ifckt_ray.runs.folder import MODEL
from ifckt_ray.utils import Location

Settings = dict[str, Any]

SETS = {
    "A": "shanghaitech/part_A_final",
    "B": "shanghaitech/part_B_final",
    "Mall": "mall",
    "DimMall": "mall",
    "Bus": "bus_station",
}
PAIRS = ["A-B", "B-A", "A-Mall"]
# A collapsed model is a result here, `no-adapt` is a recipe of its own, and true errors stand in for the score.
COMMON = {"preset": "cpu", "runtime": "local", "score.guard": False, "score.unadapted": False, "score.images": 2}
MAX_TRAIN_IMAGES = 50


def check_pairs(pairs: list[str]) -> None:
    if unknown := set(pairs) - {"-".join(names) for names in product(SETS, SETS)}:
        raise typer.BadParameter(f"no pair {min(unknown)}; join two of {', '.join(SETS)} with a hyphen")


def shards(data: Path, name: str, work: Path) -> str:
    destination = Location.of(work / "data" / name)
    if Manifest.find(destination) is None:
        raw = dimmed(data / SETS[name], work / "raw" / name) if name.startswith("Dim") else data / SETS[name]
        ingest(RawData.open(Location.of(raw)), destination)
    return str(destination)


def dimmed(raw: Path, copy: Path) -> Path:
    """A made-up dusk: about half as bright, bluer, with crushed shadows and a sensor's noise."""
    rng = np.random.default_rng(0)
    for file in sorted(filter(Path.is_file, raw.rglob("*"))):
        (place := copy / file.relative_to(raw)).parent.mkdir(parents=True, exist_ok=True)
        if file.suffix != ".jpg":
            place.write_bytes(file.read_bytes())
            continue
        light = np.asarray(Image.open(file).convert("RGB")) / 255
        pixels = 255 * light**1.5 * (0.45, 0.5, 0.6) + rng.normal(0, 2, light.shape)
        Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8)).save(place, quality=95)
    return copy


def labelled(data: str, split: str) -> LabelledImages:
    manifest = Manifest.find(Location.of(data))
    assert manifest is not None
    return LabelledImages.of(Location.of(data), manifest.splits[split])


def spread(images: LabelledImages, most: int) -> LabelledImages:
    return images.subset(np.arange(0, len(images), math.ceil(len(images) / most)))


def warm_up(source: str, settings: Settings, work: Path) -> Path:
    cfg = load_config(COMMON | settings)
    own = {"preset": cfg.preset, "method.graphs": False} | settings_until(StageId.WARM_UP, cfg)
    own["model.weights"] = cfg.model.weights
    digest = hashlib.sha256(json.dumps(own, sort_keys=True).encode()).hexdigest()[:8]
    output = work / f"warm-up/{Path(source).name}-{digest}"
    alone = {"method.variant": "no-adapt", "train.stage1_steps": 0, "train.stage2_steps": 0}
    if not (output / MODEL).exists():  # asking again would be refused once a default of the later stages changes
        run_adaptation(COMMON | own | alone | {"source": source, "target": source, "output": output})
    return output / MODEL


def counts(model: str, data: str, split: str) -> np.ndarray:
    """Predicted and true, [images, 2]: of the whole test split, or of images spread evenly over the train split."""
    counter, images = load_counter(model), labelled(data, split)
    images = spread(images, MAX_TRAIN_IMAGES) if split == "train" else images
    return np.array([(counter.count(images.image(i)), images.count(i)) for i in range(len(images))])
