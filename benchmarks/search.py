"""What a search costs with shared stages, and without. Run again, it resumes.

    python -m benchmarks.search SOURCE TARGET WORK [KEY=VALUE ...]

With ``--turns`` the three searches alternate, so that a change in the machine's speed meets all alike; each is then a
small search that was extended. TARGET's train labels judge each pick afterwards. After a kill -9, the time is too low.
"""

import json
import time
from pathlib import Path
from typing import Annotated

import typer

from ifckt_ray import load_counter, run_search
from ifckt_ray.config import load_config
from ifckt_ray.evaluation.labelled import evaluate
from ifckt_ray.runs.folder import SearchFolder
from ifckt_ray.storage import Location

SEARCHES = {
    "from scratch": {"search.shared_stages": False, "search.early_stopping": False},
    "ASHA alone": {"search.shared_stages": False},
    "shared stages and ASHA": {},
}


def steps_trained(folder: SearchFolder) -> int:
    """By the trials, and by the runs that serve them all."""
    others = [run.result() for run in (folder.common, folder.trial(0).unadapted) if run.finished()]
    return sum(trial.steps for trial in folder.result().trials) + sum(run.steps - run.reused_steps for run in others)


def main(
    source: str,
    target: str,
    work: Path,
    settings: Annotated[list[str] | None, typer.Argument(help="Changes to the config")] = None,
    trials: int = 24,
    turns: int = 1,
) -> None:
    """Run each search, and print its steps, its time and its pick's true error."""
    base = load_config({"source": source, "target": target}, settings or [])
    work.mkdir(parents=True, exist_ok=True)
    clock = work / "seconds.json"
    seconds = json.loads(clock.read_text("utf-8")) if clock.exists() else dict.fromkeys(SEARCHES, 0.0)
    folders = {name: SearchFolder(Location.of(work / name.replace(" ", "-"))) for name in SEARCHES}
    for budget in (trials * turn // turns for turn in range(1, turns + 1)):
        for name, folder in folders.items():
            if not folder.finished() or len(folder.result().trials) < budget:
                start = time.perf_counter()
                try:
                    run_search(base.changed(SEARCHES[name] | {"output": str(folder.root), "search.trials": budget}))
                finally:
                    seconds[name] += time.perf_counter() - start
                    clock.write_text(json.dumps(seconds), "utf-8")
    print("| Search | Steps | Minutes | The pick's score | Its MAE |\n|---|---|---|---|---|")
    for name, folder in folders.items():
        mae = evaluate(load_counter(str(folder.root)), Location.of(target), "train").mae
        score = folder.result().score.value
        print(f"| {name} | {steps_trained(folder):,} | {seconds[name] / 60:.1f} | {score:.3f} | {mae:.2f} |")


if __name__ == "__main__":
    typer.run(main)
