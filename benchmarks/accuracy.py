"""The error of recipes on real pairs of data sets. Run again, it resumes.

    python -m benchmarks.accuracy DATA WORK --pair A-B --recipe no-adapt --recipe default

DATA holds ``shanghaitech/`` and ``mall/`` as downloaded; WORK takes the runs. Recipes that agree on a stage
share it. Each score is added to ``accuracy.csv`` as it arrives, and a row that is there is not measured again.
"""

from itertools import product
from pathlib import Path
from typing import Annotated, Any

import typer
import yaml

from benchmarks import rows
from benchmarks.runs import COMMON, PAIRS, Settings, check_pairs, counts, shards, warm_up
from ifckt_ray import run_adaptation
from ifckt_ray.evaluation.labelled import count_errors

RECIPES = Path(__file__).with_name("recipes.yaml")
SCORES = Path(__file__).with_name("accuracy.csv")


def measure(pair: str, recipe: str, settings: Settings, split: str, data: Path, work: Path) -> dict[str, Any]:
    source, target = (shards(data, name, work) for name in pair.split("-"))
    paths = {"source": source, "target": target, "output": work / f"{pair}/{recipe}-{settings['seed']}"}
    start = {"init": warm_up(source, settings, work), "train.warmup_steps": 0, "cache": work / "stages"}
    result = run_adaptation(COMMON | settings | paths | start)
    predicted, true = counts(result.model_path, target, split).T
    errors = count_errors(predicted, true)
    return {
        "images": errors.images,
        "mae": round(errors.mae, 2),
        "rmse": round(errors.rmse, 2),
        "bias": round(float((predicted - true).mean()), 2),
        "seconds": round(result.seconds),
    }


def main(
    data: Path,
    work: Path,
    pair: Annotated[list[str], typer.Option(help="SOURCE-TARGET, of A, B, Mall, DimMall and Bus")] = PAIRS,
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
    check_pairs(pair)
    for one_seed, one_pair, name in product(seed or [0], pair, recipe or known):
        key = {"pair": one_pair, "recipe": name, "seed": one_seed, "split": split}
        if not rows.holds(scores, key):
            rows.add(scores, key | measure(one_pair, name, known[name] | {"seed": one_seed}, split, data, work))


if __name__ == "__main__":
    typer.run(main)
