"""How a small network fares in light that it never saw: it learns the bus stations by day, and counts them at night.

    python -m benchmarks.night DATA WORK

DATA and WORK are as for `benchmarks.accuracy`, whose runs it shares. The rows go to ``night.csv``.
"""

from itertools import product
from pathlib import Path

import typer
import yaml

from benchmarks import rows
from benchmarks.accuracy import RECIPES, trained
from benchmarks.runs import shards, stored_counter, true_errors

SCORES = Path(__file__).with_name("night.csv")
RUNS = [("A-BusDay", "edge"), ("A-BusDay", "edge-one-light"), ("A-Bus", "edge"), ("A-Bus", "default")]


def main(data: Path, work: Path, scores: Path = SCORES) -> None:
    """Score each run on the night frames of the test split, which are floodlit, and on the same frames made dark."""
    recipes = yaml.safe_load(RECIPES.read_text("utf-8"))
    for (pair, recipe), frames in product(RUNS, ("BusDay", "DimBusDay")):
        if not rows.holds(scores, key := {"pair": pair, "recipe": recipe, "frames": frames}):
            run, nights = trained(pair, recipe, recipes[recipe] | {"seed": 0}, data, work), shards(data, frames, work)
            rows.add(scores, key | true_errors(stored_counter(run.model_path, work), nights, "test"))


if __name__ == "__main__":
    typer.run(main)
