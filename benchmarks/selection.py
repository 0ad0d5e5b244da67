"""Whether a search finds a better model than its first trial, and how well the score orders its trials.

    python -m benchmarks.selection DATA WORK --pair A-Mall

The true error of each trial that has a model is added to ``selection.csv``, and the comparison is printed at the end.
Run again, it resumes.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from scipy.stats import spearmanr

from benchmarks import rows
from benchmarks.runs import PAIRS, Settings, check_pairs, shared, stored_counter, true_errors
from ifckt_ray import run_search
from ifckt_ray.runs.folder import SearchFolder
from ifckt_ray.utils import Location

TRIALS = Path(__file__).with_name("selection.csv")


def collect(pair: str, split: str, trials: int, early_stopping: bool, data: Path, work: Path, file: Path) -> None:
    folder = SearchFolder(Location.of(work / pair / "search"))
    search = {"output": str(folder.root), "search.trials": trials, "search.early_stopping": early_stopping}
    settings: Settings = shared(pair, data, work) | search | {"score.unadapted": False}
    for trial in run_search(settings).trials:
        key = {"pair": pair, "split": split, "trial": trial.number}
        if trial.score and not rows.holds(file, key):
            values = {name.removeprefix("method."): round(value, 3) for name, value in trial.values.items()}
            errors = true_errors(stored_counter(str(folder.trial(trial.number).model), work), settings["target"], split)
            rows.add(file, key | values | {"score": round(trial.score.value, 4)} | errors)


def comparison(trials: Sequence[dict[str, str]]) -> dict[str, float]:
    """Return the MAEs of the first, the picked, the best and the worst trial, and the correlation."""
    scores, maes = (np.array([float(trial[name]) for trial in trials]) for name in ("score", "mae"))
    correlation = spearmanr(scores, maes).statistic if np.ptp(scores) and np.ptp(maes) else 0
    found = {"first": maes[0], "picked": maes[scores.argmin()], "best": maes.min(), "worst": maes.max()}
    return {name: round(float(value), 2) for name, value in (found | {"spearman": correlation}).items()}


def main(
    data: Path,
    work: Path,
    pair: Annotated[list[str], typer.Option(help="SOURCE-TARGET, of A, B, Mall and Bus")] = PAIRS,
    split: Annotated[str, typer.Option(help="Of the true errors. Choose a score on train")] = "train",
    trials: int = 12,
    early_stopping: bool = False,
    file: Path = TRIALS,
) -> None:
    """Search on each pair, and judge every trial by the target's labels."""
    check_pairs(pair)
    for one in pair:
        collect(one, split, trials, early_stopping, data, work, file)
        print(one, comparison([row for row in rows.read(file) if (row["pair"], row["split"]) == (one, split)]))


if __name__ == "__main__":
    typer.run(main)
