"""What our search costs, against Optuna and ASHA with each trial from the start. Run again, it resumes.

    python -m benchmarks.search DATA WORK --pair A-Hall --recipe edge

The two searches run at once, each in a process of its own and without Ray, and the clock is that process's CPU time.
The teachers have labelled the target beforehand. After a kill -9, the time is too low.
"""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Annotated

import typer
import yaml

from benchmarks.accuracy import RECIPES
from benchmarks.runs import Settings, check_pairs, label, shared, stored_counter, true_errors
from ifckt_ray import run_search
from ifckt_ray.runs.folder import RunFolder, SearchFolder
from ifckt_ray.utils import Location

ASHA = {"search.shared_stages": False, "search.early_stopping": True, "search.screening": 1, "search.confirm": 0}
SEARCHES: dict[str, Settings] = {"asha": ASHA, "search": {}}
"""The second has the folder that `benchmarks.selection` reads."""


def timed_search(settings: Settings) -> float:
    """Return the CPU seconds of this search, with those of earlier calls."""
    output = Path(settings["output"])
    clock, start = output.with_suffix(".seconds"), time.process_time()
    earlier = float(clock.read_text("utf-8")) if clock.exists() else 0
    if not SearchFolder(Location.of(output)).finished():
        try:
            run_search(settings)
        finally:
            clock.write_text(str(earlier + time.process_time() - start), "utf-8")
    return float(clock.read_text("utf-8"))


def steps_trained(folder: SearchFolder) -> int:
    """By the trials, by the finalists, and by the runs that serve them all. The teachers' are not counted."""
    further = [folder.trial(one.number).root / name for one in folder.result().trials for name in ("again", "full")]
    others = [run.result() for run in (folder.common, folder.unadapted, *map(RunFolder, further)) if run.finished()]
    return sum(trial.steps for trial in folder.result().trials) + sum(run.steps - run.reused_steps for run in others)


def main(
    data: Path,
    work: Path,
    pair: str = "A-Hall",
    recipe: Annotated[str, typer.Option(help="One of recipes.yaml")] = "edge",
    trials: int = 24,
    split: Annotated[str, typer.Option(help="Of the picks' true errors")] = "train",
) -> None:
    """Run both searches, and print each one's steps, its time and its pick's true error."""
    check_pairs([pair])
    settings = shared(pair, data, work) | yaml.safe_load(RECIPES.read_text("utf-8"))[recipe]
    settings |= {"score.unadapted": False, "search.trials": trials}
    label(settings | {"output": work / pair / f"labelling-{recipe}"})
    sides = [settings | own | {"output": work / pair / f"{name}-{recipe}"} for name, own in SEARCHES.items()]
    with ProcessPoolExecutor(len(sides), multiprocessing.get_context("spawn")) as pool:
        times = list(pool.map(timed_search, sides))
    print("| Search | Steps | CPU minutes | The pick's MAE |\n|---|---|---|---|")
    for name, side, seconds in zip(("ASHA", "Ours"), sides, times, strict=True):
        folder = SearchFolder(Location.of(side["output"]))
        pick = true_errors(stored_counter(folder.result().model_path, work), settings["target"], split)["mae"]
        print(f"| {name} | {steps_trained(folder):,} | {seconds / 60:.1f} | {pick:.2f} |")


if __name__ == "__main__":
    typer.run(main)
