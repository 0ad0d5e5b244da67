"""What a search costs with shared stages, and without. Run again, it resumes.

    python -m benchmarks.search WORK [CONFIG.yaml] [KEY=VALUE ...]

Given nothing but WORK, it searches the demo's generated scenes, with a fifth of the `cpu` preset's steps.

With ``--local`` there is no Ray, and the clock is this process's CPU time, which other work hardly changes.
The target's train labels judge each pick afterwards. After a kill -9, the time is too low.
"""

import json
import time
from pathlib import Path
from typing import Annotated

import typer

from ifckt_ray import evaluate, run_search
from ifckt_ray.cli.arguments import config_from
from ifckt_ray.commands import demo
from ifckt_ray.config import load_config
from ifckt_ray.runs.folder import SearchFolder
from ifckt_ray.utils import Location

SHORT = {"train.warmup_steps": 240, "train.stage1_steps": 8, "train.stage2_steps": 24}
SEARCHES = {
    "from scratch": {"search.shared_stages": False, "search.early_stopping": False},
    "ASHA alone": {"search.shared_stages": False},
    "shared stages and ASHA": {},
}


def steps_trained(folder: SearchFolder) -> int:
    """By the trials, and by the runs that serve them all."""
    others = [run.result() for run in (folder.common, folder.unadapted) if run.finished()]
    return sum(trial.steps for trial in folder.result().trials) + sum(run.steps - run.reused_steps for run in others)


def main(
    work: Path,
    settings: Annotated[list[str] | None, typer.Argument(help="As for ifckt tune, without output")] = None,
    trials: int = 24,
    local: bool = False,
) -> None:
    """Run each search, and print its steps, its time and its pick's true error."""
    if settings:
        base = config_from([*settings, f"output={work}"])
    else:
        paths = demo.write_data(Location.of(work))
        base = load_config(demo.RECIPE | paths | SHORT)
    base = base.changed({"runtime": "local"} if local else {})
    work.mkdir(parents=True, exist_ok=True)
    clock = work / "seconds.json"
    seconds = json.loads(clock.read_text("utf-8")) if clock.exists() else dict.fromkeys(SEARCHES, 0.0)
    folders = {name: SearchFolder(Location.of(work / name.replace(" ", "-"))) for name in SEARCHES}
    now = time.process_time if base.runtime == "local" else time.perf_counter
    for name, folder in folders.items():
        if not folder.finished() or len(folder.result().trials) < trials:
            start = now()
            try:
                run_search(base.changed(SEARCHES[name] | {"output": str(folder.root), "search.trials": trials}))
            finally:
                seconds[name] += now() - start
                clock.write_text(json.dumps(seconds), "utf-8")
    print("| Search | Steps | Minutes | The pick's MAE | The best trial's |\n|---|---|---|---|---|")
    for name, folder in folders.items():
        trials_scored = [
            (one.score.value, one.number) for one in folder.result().trials if one.score and not one.failure
        ]
        best = str(folder.trial(min(trials_scored)[1]).root)
        pick, trial = (  # they differ if the unadapted model wins
            evaluate(model, str(base.target), split="train").mae for model in (str(folder.root), best)
        )
        print(f"| {name} | {steps_trained(folder):,} | {seconds[name] / 60:.1f} | {pick:.2f} | {trial:.2f} |")


if __name__ == "__main__":
    typer.run(main)
