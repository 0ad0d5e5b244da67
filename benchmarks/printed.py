"""The printed method on a small encoder that trains. No teacher trains it. Run again, it resumes.

    python -m benchmarks.printed DATA WORK --pair A-B --row graphs --row "bridge method.gamma2=0"

A row is one of ``printed.yaml``, with any further settings. Its error is added to ``printed.csv``.
In ``search-counted``, the counts of the target's train split help to judge the trials.
"""

from itertools import product
from pathlib import Path
from typing import Annotated

import torch
import typer
import yaml

from benchmarks import rows
from benchmarks.runs import Settings, check_pairs, shared, true_errors
from ifckt_ray import run_search
from ifckt_ray.config import load_config
from ifckt_ray.engine.distributed import Worker
from ifckt_ray.engine.loop import Trainer
from ifckt_ray.engine.scoring import as_counter
from ifckt_ray.model.file import Provenance, read_model, save_model
from ifckt_ray.model.network import Network
from ifckt_ray.runs.folder import RunFolder
from ifckt_ray.runtime.claiming import claimed_job
from ifckt_ray.runtime.preflight import preflight
from ifckt_ray.utils import Location, log

RECIPE = Path(__file__).with_name("printed.yaml")
PAIRS = ["A-B", "A-DimB", "A-Drone"]
ERRORS = Path(__file__).with_name("printed.csv")
OF_THE_SOURCE = ("method.graphs", "method.N", "method.K", "data.density_scale")
"""The model that a row starts from has that row's values of these."""


def trained(settings: Settings, changes: list[str], output: Path) -> Network:
    """Train by the engine alone. A whole run would also train the teachers, only to score the model."""
    cfg = load_config(settings | {"output": output, "teacher.detector": None}, changes)
    with preflight(cfg, RunFolder) as plan, claimed_job(plan) as job:
        trainer = Trainer(job, Worker(torch.device("cpu"), map, lambda update: None, log.warning))
        trainer.train()
    return trainer.state.network


def searched(settings: Settings, changes: list[str], output: Path) -> Network:
    """Search the method's hyperparameters. The teachers judge the trials, and train none of them."""
    result = run_search(load_config(settings | {"output": output}, changes))
    print(*result.findings(), (leader := result.leader()) and leader.describe())
    return read_model(Location.of(result.model_path)).network


def main(
    data: Path,
    work: Path,
    pair: Annotated[list[str], typer.Option(help="SOURCE-TARGET")] = PAIRS,
    row: Annotated[list[str] | None, typer.Option(help="By default, those of Table 2")] = None,
    seed: Annotated[list[int] | None, typer.Option(help="By default, 0")] = None,
    split: Annotated[str, typer.Option(help="Judge ideas on train; test is for published tables")] = "train",
    recipe: Path = RECIPE,
    file: Path = ERRORS,
) -> None:
    """Train each row on each pair, and measure its error on the target."""
    check_pairs(pair)
    known = yaml.safe_load(recipe.read_text("utf-8"))
    for one_seed, one_pair, one_row in product(seed or [0], pair, row or known["rows"]):
        key = {"pair": one_pair, "row": one_row, "seed": one_seed, "split": split}
        if rows.holds(file, key):
            continue
        name, *changes = one_row.split()
        common = shared(one_pair, data, work) | known["common"] | {"seed": one_seed}
        counted = {"target_validation": common["target"]} if name == "search-counted" else {}
        settings = common | (known["rows"] | known["others"])[name] | counted
        own = load_config(settings, changes).flat()
        built = {key: own[key] for key in OF_THE_SOURCE}
        source = work / "printed" / "-".join(map(str, [one_pair.split("-")[0], *built.values(), one_seed]))
        if not (init := Path(f"{source}.safetensors")).exists():
            save_model(trained(common | known["source"] | built, [], source), Provenance(), Location.of(init))
        train = searched if name.startswith("search") else trained
        output = work / f"printed/{one_pair}/{one_row}-{one_seed}"
        errors = true_errors(as_counter(train(settings | {"init": init}, changes, output)), common["target"], split)
        rows.add(file, key | {name: errors[name] for name in ("images", "people", "mae", "rmse", "bias", "grid")})


if __name__ == "__main__":
    typer.run(main)
