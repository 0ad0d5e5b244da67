"""The demo: a search that adapts a small counter from generated daylight scenes to generated dusk."""

from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from ifckt_ray.config import load_config
from ifckt_ray.data.synthetic import DAY, DUSK, write_scenes
from ifckt_ray.evaluation.labelled import Errors, count_errors, evaluate
from ifckt_ray.inference.counter import Counter
from ifckt_ray.model.file import read_model
from ifckt_ray.runs.folder import SearchFolder
from ifckt_ray.runs.results import SearchResult
from ifckt_ray.tune.search import run_search
from ifckt_ray.utils import Location, PathLike, log

RECIPE = {
    "preset": "smoke",
    "model.width": 16,
    "data.jitter": 0.3,
    "data.sigma": 4,
    "train.batch_size": 8,
    "train.warmup_steps": 200,
    "train.stage1_steps": 20,
    "train.stage2_steps": 10,
    "train.warmup_lr": 1e-2,
    "train.lr": 1e-4,
    "train.log_every": 5,
    "train.checkpoint_every": 200,
    "score.images": 8,
    "score.guard": True,
    "search.trials": 3,
}


class Demo(NamedTuple):
    search: SearchResult
    errors: Errors
    """The errors on the target's test split, which the search never reads."""
    constant_mae: float
    """The MAE on that split of the best constant prediction, which is the median."""


def run_demo(output: PathLike | None = None, replace: bool = False) -> Demo:
    folder = Location.of("runs/demo" if output is None else output)
    folder.check_writable()
    SearchFolder(folder).resumed_claim(load_config(RECIPE), replace)  # refuses before the scenes are written
    paths, true = write_data(folder, replace)
    search = run_search(RECIPE | paths | {"output": str(folder)} | _on_this_node(), replace=replace)
    constant = count_errors(np.full(len(true), np.median(true)), np.array(true))
    counter = Counter(read_model(Location(search.model_path)).network)
    return Demo(search, evaluate(counter, Location(paths["target"])), constant.mae)


def write_data(folder: Location, replace: bool = False) -> tuple[dict[str, str], list[int]]:
    """Generate the scenes. Return their paths by config key, and the true counts of the target's test split."""
    source, target = folder / "scenes/day", folder / "scenes/dusk"
    log.info(f"Generating scenes in {folder / 'scenes'}")
    write_scenes(source, DAY, {"train": 100}, seed=1, replace=replace)
    true = write_scenes(target, DUSK, {"train": 40, "test": 40}, seed=2, replace=replace)["test"]
    return {"source": str(source), "target": str(target)}, true


def _on_this_node() -> dict[str, Any]:
    """Return settings that keep the demo on this node, which has the scenes: no Ray if other nodes may exist."""
    from ifckt_ray.runtime.ray.runtime import RayRuntime

    with closing(RayRuntime()) as runtime:
        workers = runtime.room_here(most=2)
    return {"workers": workers} if workers else {"runtime": "local"}
