"""What our search costs, against Tune, Optuna and ASHA with each trial from the start. Run again, it resumes.

    python -m benchmarks.search DATA WORK --pair A-Mall --shorter 10

Each side computes its own frozen features, once for all its trials. The target's train labels judge each pick.
With ``--local`` there is no Ray, and the clock is this process's CPU time. After a kill -9, the time is too low.
"""

import json
import time
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.runs import Settings, check_pairs, shared, stored_counter, true_errors
from ifckt_ray import run_search
from ifckt_ray.config import Config, load_config
from ifckt_ray.runs.folder import RunFolder, SearchFolder
from ifckt_ray.utils import Location

ASHA = {"search.shared_stages": False, "search.early_stopping": True, "search.screening": 1, "search.confirm": 0}
SEARCHES: dict[str, Settings] = {"asha": ASHA, "ours": {}}
FEWEST_SCORED = 4


def shortened(cfg: Config, times: int) -> Config:
    """Return the same recipe with fewer steps, crops and scored frames."""
    lengths = {
        "train.warmup_steps": cfg.train.warmup_steps,
        "train.stage1_steps": cfg.train.stage1_steps,
        "train.stage2_steps": cfg.train.stage2_steps,
        "data.views": cfg.data.views,
    }
    scored = {"score.images": max(FEWEST_SCORED, cfg.score.images // times)}
    return cfg.changed({key: max(1, length // times) for key, length in lengths.items() if length} | scored)


def steps_trained(folder: SearchFolder) -> int:
    """By the trials, by the finalists, and by the runs that serve them all. The teachers' are not counted."""
    further = [folder.trial(one.number).root / name for one in folder.result().trials for name in ("again", "full")]
    others = [run.result() for run in (folder.common, folder.unadapted, *map(RunFolder, further)) if run.finished()]
    return sum(trial.steps for trial in folder.result().trials) + sum(run.steps - run.reused_steps for run in others)


def main(
    data: Path,
    work: Path,
    pair: str = "A-Mall",
    trials: int = 24,
    shorter: Annotated[int, typer.Option(help="Divide the steps, the crops and the scored frames by this")] = 1,
    local: bool = False,
    preset: str | None = None,
) -> None:
    """Run each search, and print its steps, its time and its pick's true error."""
    check_pairs([pair])
    place, now = work / pair / "race", time.process_time if local else time.perf_counter
    settings = {"runtime": "local" if local else "ray", "cache": None, "output": place, "score.unadapted": False}
    settings |= {"preset": preset} if preset else {}
    base = shortened(load_config(shared(pair, data, work) | settings | {"search.trials": trials}), shorter)
    place.mkdir(parents=True, exist_ok=True)
    clock = place / "seconds.json"
    seconds = json.loads(clock.read_text("utf-8")) if clock.exists() else dict.fromkeys(SEARCHES, 0.0)
    folders = {name: SearchFolder(Location.of(place / name)) for name in SEARCHES}
    for name, folder in folders.items():
        if not folder.finished():
            start = now()
            try:
                run_search(base.changed(SEARCHES[name] | {"output": str(folder.root)}))
            finally:
                seconds[name] += now() - start
                clock.write_text(json.dumps(seconds), "utf-8")
    print("| Search | Steps | Minutes | The pick's MAE |\n|---|---|---|---|")
    for name, folder in folders.items():
        pick = true_errors(stored_counter(folder.result().model_path, work), str(base.target), "train")["mae"]
        print(f"| {name} | {steps_trained(folder):,} | {seconds[name] / 60:.1f} | {pick:.2f} |")


if __name__ == "__main__":
    typer.run(main)
