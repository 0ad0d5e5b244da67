"""How well scores without target labels pick among models, good and bad. Run again, it resumes.

    python -m benchmarks.selection DATA WORK --pair A-B --pair B-A
    python -m benchmarks.selection DATA WORK --pair A-Mall --split test

A pair's models are `no-adapt`, and random points of the search space after each of their two stages, on a short
schedule from one warm-up. Each is added to ``selection.csv`` as it arrives; the comparison is printed at the end.
"""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Annotated

import numpy as np
import optuna
import typer

from benchmarks import rows, signals
from benchmarks.candidates import comparison
from benchmarks.runs import COMMON, PAIRS, Settings, check_pairs, counts, labelled, shards, spread, warm_up
from ifckt_ray import run_adaptation
from ifckt_ray.config import load_config
from ifckt_ray.engine.job import split_source
from ifckt_ray.runs.folder import MODEL
from ifckt_ray.runs.results import RunResult
from ifckt_ray.tune.space import Space

MODELS = Path(__file__).with_name("selection.csv")
SHORT = {"train.warmup_steps": 0, "train.batch_size": 4, "train.stage1_steps": 16, "train.stage2_steps": 24}
# Beyond the six hyperparameters, so that there are bad models too.
WIDER = {"method.repaired": {"choice": [True, False]}, "train.lr": {"log_float": [5e-5, 1e-3]}}
FRAMES, SCORED_FRAMES = 32, 12


def points(draws: int) -> Iterator[Settings]:
    space = Space.load(Space.load(None).document() | WIDER)
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
    return (space.suggest(study.ask()) for _ in range(draws))


def frames(target: str, folder: Path) -> Path:
    """A few of the target's train images, without labels: ranking all would cost more than the training."""
    images = spread(labelled(target, "train"), FRAMES)
    folder.mkdir(parents=True, exist_ok=True)
    for index in range(len(images)):
        if not (file := folder / f"{index:02}.jpg").exists():
            images.image(index).save(file, quality=95)
    return folder


def recipes(draws: int, warm: Path, folder: Path) -> dict[str, Settings]:
    named: dict[str, Settings] = {"no-adapt": {"method.variant": "no-adapt", "init": warm}}
    for number, point in enumerate(points(draws)):
        named[f"{number}-stage-1"] = point | {"method.variant": "ifckt", "init": warm}
        named[f"{number}-stage-2"] = point | {"train.stage1_steps": 0, "init": folder / f"{number}-stage-1" / MODEL}
    return named


def collect(pair: str, split: str, draws: int, data: Path, work: Path, models: Path) -> None:
    source, target = (shards(data, name, work) for name in pair.split("-"))
    folder, warm = work / "selection" / pair, warm_up(source, {}, work)
    shared = COMMON | SHORT | {"source": source, "target": frames(target, folder / "frames")}
    named, scored = recipes(draws, warm, folder), spread(labelled(target, "train"), SCORED_FRAMES)

    def trained(name: str) -> RunResult:
        if not named[name]["init"].exists():
            trained(named[name]["init"].parent.name)
        return run_adaptation(shared | named[name] | {"output": folder / name})

    @cache
    def reverse() -> signals.ReverseValidation:
        held = split_source(labelled(source, "train"), load_config(COMMON).data.val_share)[1]
        return signals.ReverseValidation(str(warm), scored, held)

    for name in named:
        key = {"pair": pair, "split": split, "model": name}
        if not rows.holds(models, key):
            result = trained(name)
            assert result.score is not None
            predicted, true = counts(result.model_path, target, split).T
            measured = signals.measure(result.model_path, scored, reverse())
            errors = " ".join(f"{error:.1f}" for error in np.abs(predicted - true))
            rows.add(models, key | {"source_error": round(result.score.source_error, 4), **measured, "errors": errors})


def main(
    data: Path,
    work: Path,
    pair: Annotated[list[str], typer.Option(help="SOURCE-TARGET, of A, B and Mall")] = PAIRS,
    split: Annotated[str, typer.Option(help="Of the true errors. Choose a score on train")] = "train",
    draws: Annotated[int, typer.Option(help="Points of the search space; each gives two models")] = 10,
    models: Path = MODELS,
) -> None:
    """Train and measure each pair's models, then compare the candidate scores on them."""
    check_pairs(pair)
    for one in pair:
        collect(one, split, draws, data, work, models)
        print(f"\n{one}, {split}\n")
        print(comparison([row for row in rows.read(models) if (row["pair"], row["split"]) == (one, split)]))


if __name__ == "__main__":
    typer.run(main)
