"""The error of recipes on real pairs of data sets. Run again, it resumes.

    python -m benchmarks.accuracy DATA WORK --pair A-B --recipe default

DATA holds the folders that `runs.SETS` names; WORK takes the runs. Recipes that agree on a stage
share it. Each score is added to ``accuracy.csv`` as it arrives, and a row that is there is not measured again.
"""

from itertools import product
from pathlib import Path
from typing import Annotated, Any

import typer
import yaml

from benchmarks import rows
from benchmarks.runs import PAIRS, Settings, check_pairs, shared, stored_counter, true_errors
from ifckt_ray import run_adaptation
from ifckt_ray.runs.folder import RunFolder
from ifckt_ray.runs.results import RunResult
from ifckt_ray.utils import Location

RECIPES = Path(__file__).with_name("recipes.yaml")
SCORES = Path(__file__).with_name("accuracy.csv")
ALONE = {"score.guard": False, "score.unadapted": False}
"""Unless a recipe says otherwise, a collapsed model is a result, and no unadapted model is trained beside it."""


def trained(pair: str, recipe: str, settings: Settings, data: Path, work: Path) -> RunResult:
    output = work / f"{pair}/{recipe}-{settings['seed']}"
    return run_adaptation(shared(pair, data, work) | ALONE | settings | {"output": output})


def measure(pair: str, recipe: str, settings: Settings, split: str, data: Path, work: Path) -> list[dict[str, Any]]:
    """Return a row for each model of the run: the adapted one, the unadapted one, or both."""
    run, target = trained(pair, recipe, settings, data, work), shared(pair, data, work)["target"]
    folder, found = RunFolder(Location.of(run.output)), []
    for name, candidate in (("adapted", folder.adapted), ("unadapted", folder.unadapted)):
        if candidate.finished() and (result := candidate.result()).score:
            facts = {
                "model": name,
                "chosen": name == run.winner,
                "trusted": result.trusted,
                "score": round(result.score.value, 4),
            }
            errors = true_errors(stored_counter(result.model_path, work), target, split)
            found.append(facts | errors | {"scale": result.scale, "seconds": round(result.seconds)})
    return found


def main(
    data: Path,
    work: Path,
    pair: Annotated[list[str], typer.Option(help="SOURCE-TARGET, such as A-Hall; the source may be none")] = PAIRS,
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
            for row in measure(one_pair, name, known[name] | {"seed": one_seed}, split, data, work):
                rows.add(scores, key | row)


if __name__ == "__main__":
    typer.run(main)
