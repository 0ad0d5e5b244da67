"""The error of recipes on real pairs of data sets. Run again, it resumes.

    python -m benchmarks.accuracy DATA WORK --pair A-B --recipe no-adapt --recipe default

DATA holds ``shanghaitech/`` and ``mall/`` as downloaded; WORK takes the runs. Recipes that agree on the warm-up
share one. Each score is added to ``accuracy.csv`` as it arrives, and a row that is there is not measured again.
"""

import csv
import hashlib
import json
import math
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
import yaml

from ifckt_ray import load_counter, run_adaptation
from ifckt_ray.config import load_config
from ifckt_ray.data.ingest import ingest
from ifckt_ray.data.manifest import Manifest
from ifckt_ray.data.raw import RawData
from ifckt_ray.data.shards import LabelledImages
from ifckt_ray.evaluation.labelled import count_errors
from ifckt_ray.runs.folder import MODEL
from ifckt_ray.storage import Location

Settings = dict[str, Any]

SETS = {"A": "shanghaitech/part_A_final", "B": "shanghaitech/part_B_final", "Mall": "mall"}
PAIRS = ["A-B", "B-A", "A-Mall"]
RECIPES = Path(__file__).with_name("recipes.yaml")
SCORES = Path(__file__).with_name("accuracy.csv")
KEY = ("pair", "recipe", "seed", "split")
# A collapsed model is a result here, and `no-adapt` is a recipe of its own.
COMMON = {"preset": "cpu", "runtime": "local", "score.guard": False, "score.unadapted": False}
MOST_TRAIN_IMAGES = 100
_SHAPE_THE_WARM_UP = ("preset", "seed", "model.", "data.", "train.", "method.distance")
_SHAPE_THE_GRAPH = ("method.graphs", "method.N", "method.K")
_DO_NOT = ("model.critic_widths", "train.stage", "train.lr", "train.critic_lr")


def shards(data: Path, name: str, work: Path) -> str:
    destination = Location.of(work / "data" / name)
    if Manifest.find(destination) is None:
        ingest(RawData.open(Location.of(data / SETS[name])), destination)
    return str(destination)


def warm_up(source: str, settings: Settings, work: Path) -> Path:
    every = load_config(COMMON | settings | {"source": source, "target": source, "output": work}).flat()
    own = {k: v for k, v in every.items() if k.startswith(_SHAPE_THE_WARM_UP) and not k.startswith(_DO_NOT)}
    own |= {"method.graphs": False} if every["model.shortcut"] else {key: every[key] for key in _SHAPE_THE_GRAPH}
    digest = hashlib.sha256(json.dumps(own, sort_keys=True).encode()).hexdigest()[:8]
    output = work / f"warm-up/{Path(source).name}-{digest}"
    alone = {"method.variant": "no-adapt", "train.stage1_steps": 0, "train.stage2_steps": 0, "score.images": 2}
    if not (output / MODEL).exists():  # asking again would be refused once a default of the later stages changes
        run_adaptation(COMMON | own | alone | {"source": source, "target": source, "output": output})
    return output / MODEL


def counts(model: str, data: Location, split: str) -> np.ndarray:
    """Predicted and true, [images, 2]: of the whole test split, or of images spread evenly over the train split."""
    manifest, counter = Manifest.find(data), load_counter(model)
    assert manifest is not None
    images = LabelledImages.of(data, manifest.splits[split])
    stride = math.ceil(len(images) / MOST_TRAIN_IMAGES) if split == "train" else 1
    return np.array([(counter.count(images.image(i)), images.count(i)) for i in range(0, len(images), stride)])


def measure(pair: str, recipe: str, settings: Settings, split: str, data: Path, work: Path) -> dict[str, Any]:
    source, target = (shards(data, name, work) for name in pair.split("-"))
    paths = {"source": source, "target": target, "output": work / f"{pair}/{recipe}-{settings['seed']}"}
    start = {"init": warm_up(source, settings, work), "train.warmup_steps": 0}
    result = run_adaptation(COMMON | settings | paths | start)
    predicted, true = counts(result.model_path, Location.of(target), split).T
    errors = count_errors(predicted, true)
    assert result.score is not None
    return {
        "images": errors.images,
        "mae": round(errors.mae, 2),
        "rmse": round(errors.rmse, 2),
        "bias": round(float((predicted - true).mean()), 2),
        "source_error": round(result.score.source_error, 4),
        "target_inconsistency": round(result.score.target_inconsistency, 4),
    }


def recorded(scores: Path) -> set[tuple[str, ...]]:
    rows = csv.DictReader(scores.read_text("utf-8").splitlines()) if scores.exists() else ()
    return {tuple(row[column] for column in KEY) for row in rows}


def record(scores: Path, row: dict[str, Any]) -> None:
    with scores.open("a", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(row), lineterminator="\n")
        if file.tell() == 0:
            writer.writeheader()
        writer.writerow(row)
    print(*(f"{name}={value}" for name, value in row.items()), flush=True)


def main(
    data: Path,
    work: Path,
    pair: Annotated[list[str], typer.Option(help="SOURCE-TARGET, of A, B and Mall")] = PAIRS,
    recipe: Annotated[list[str] | None, typer.Option(help="By default, all")] = None,
    seed: Annotated[list[int] | None, typer.Option(help="By default, 0")] = None,
    split: Annotated[str, typer.Option(help="Judge ideas on train; test is for published tables")] = "train",
    recipes: Path = RECIPES,
    scores: Path = SCORES,
) -> None:
    """Train each recipe on each pair, and score it on the target."""
    known = yaml.safe_load(recipes.read_text("utf-8"))
    if unknown := set(recipe or ()) - set(known):
        raise typer.BadParameter(f"no recipe {min(unknown)}; choose from {', '.join(known)}")
    if unknown := set(pair) - {"-".join(names) for names in product(SETS, SETS)}:
        raise typer.BadParameter(f"no pair {min(unknown)}; join two of {', '.join(SETS)} with a hyphen")
    for one_seed, one_pair, name in product(seed or [0], pair, recipe or known):
        key = (one_pair, name, str(one_seed), split)
        if key not in recorded(scores):
            figures = measure(one_pair, name, known[name] | {"seed": one_seed}, split, data, work)
            record(scores, dict(zip(KEY, key, strict=True)) | figures)


if __name__ == "__main__":
    typer.run(main)
