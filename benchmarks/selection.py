"""Whether a search finds a better model than its first trial, and how well the score orders its trials.

    python -m benchmarks.selection DATA WORK --pair A-Mall --recipe edge --trials 24

The true error of each trial that has a model is added to ``selection.csv``, and the comparison is printed at the end.
Run again, it resumes.
"""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
import yaml
from scipy.stats import spearmanr

from benchmarks import rows
from benchmarks.accuracy import RECIPES
from benchmarks.runs import PAIRS, Settings, check_pairs, labelled, shared, spread, stored_counter, true_errors
from ifckt_ray import run_search
from ifckt_ray.runs.folder import RunFolder, SearchFolder
from ifckt_ray.runs.results import SearchResult
from ifckt_ray.tune.ranking import weight_of_counts
from ifckt_ray.utils import Location

TRIALS = Path(__file__).with_name("selection.csv")
MOST_FRAMES, COUNTED, DRAWS = 80, 9, 500


def collect(result: SearchResult, of_search: Settings, target: str, work: Path, file: Path) -> None:
    """Add a row for each trial and for each further run of a finalist. `of_search` holds the rows' first columns."""
    folder, split = SearchFolder(Location.of(result.output)), of_search["split"]
    # The test split is only for the two models between which the search chose.
    finalists = 0, result.against_defaults and result.against_defaults.trial
    in_full = "full" if result.screening < 1 else "trial"
    for trial, name in product(result.trials, ("trial", "again", "full")):
        root = folder.trial(trial.number).root
        run = RunFolder(root if name == "trial" else root / name)
        key = of_search | {"trial": trial.number, "run": name}
        is_wanted = split == "train" or (trial.number in finalists and name == in_full)
        if is_wanted and run.finished() and (score := run.result().score) and not rows.holds(file, key):
            errors = true_errors(stored_counter(str(run.model), work), target, split)
            measured = {"score": round(score.value, 4), "mae": errors["mae"], "bias": errors["bias"]}
            rows.add(file, key | {"values": trial.describe()} | measured)


def comparison(trials: Sequence[dict[str, str]]) -> dict[str, float]:
    """Return the MAEs of the first, the picked, the best and the worst trial, and the correlation."""
    scores, maes = (np.array([float(trial[name]) for trial in trials]) for name in ("score", "mae"))
    correlation = spearmanr(scores, maes).statistic if np.ptp(scores) and np.ptp(maes) else 0
    found = {"first": maes[0], "picked": maes[scores.argmin()], "best": maes.min(), "worst": maes.max()}
    return {name: round(float(value), 2) for name, value in (found | {"spearman": correlation}).items()}


def with_counted_frames(result: SearchResult, target: str, work: Path) -> dict[str, float]:
    """Return the MAE of the trial that each rule picks from a few counted frames, on the train split's other frames."""
    images, folder = spread(labelled(target, "train"), MOST_FRAMES), SearchFolder(Location.of(result.output))
    scores = {trial.number: trial.score for trial in result.trials if trial.score}
    counters = (stored_counter(str(folder.trial(number).model), work) for number in scores)
    frames = [(images.image(index), images.cameras[index], images.count(index)) for index in range(len(images))]
    errors = np.array([[abs(one.count(image, None, name) - true) for image, name, true in frames] for one in counters])
    label_free = np.array([score.target_error * max(score.teachers_mean_count or 0, 1) for score in scores.values()])
    rng, picked = np.random.default_rng(0), []
    for _ in range(DRAWS):
        counted, others = np.split(rng.permutation(errors, axis=1), [COUNTED], axis=1)
        weight, mae, true = weight_of_counts(counted, label_free), counted.mean(1), others.mean(1)
        rules = mae, label_free, weight * mae + (1 - weight) * label_free, true
        picked.append([true[rule.argmin()] for rule in rules])
    return dict(zip(("counted", "label-free", "both", "best"), np.mean(picked, axis=0).round(2).tolist(), strict=True))


def main(
    data: Path,
    work: Path,
    pair: Annotated[list[str], typer.Option(help="SOURCE-TARGET, such as A-Hall")] = PAIRS,
    split: Annotated[str, typer.Option(help="Of the true errors. Choose a score on train")] = "train",
    recipe: Annotated[str, typer.Option(help="One of recipes.yaml")] = "default",
    trials: int = 12,
    space: Annotated[Path | None, typer.Option(help="By default, the recipe's own")] = None,
    file: Path = TRIALS,
    counted_frames: Annotated[bool, typer.Option(help="Also compare ways to pick with nine counted frames")] = False,
) -> None:
    """Search on each pair, and judge every trial by the target's labels."""
    check_pairs(pair)
    own = yaml.safe_load(RECIPES.read_text("utf-8"))[recipe] | {"search.trials": trials, "score.unadapted": False}
    name = f"{recipe}-{space.stem}" if space else recipe
    for one in pair:
        settings, key = shared(one, data, work) | own, {"pair": one, "recipe": name, "split": split}
        result = run_search(settings, space, output=work / one / f"search-{name}")
        collect(result, key, settings["target"], work, file)
        print(*result.findings())
        if counted_frames:
            print(one, with_counted_frames(result, settings["target"], work))
        if found := [row for row in rows.read(file) if key.items() <= row.items() and row["run"] == "trial"]:
            print(one, comparison(found))


if __name__ == "__main__":
    typer.run(main)
