"""What a few labelled target frames are worth. True labels stand in for the user's clicks. Run again, it resumes.

    python -m benchmarks.labels DATA WORK --pair A-Mall --frames 16 --draws 5 --split test

Each row of ``labels.csv`` is the model that ``adapt RUN target_labels=`` hands out, from that many training frames and
nine validation frames of the target's train split. With 0 frames, it is the run itself, without any label.
The seconds are the run's CPU time, without what WORK already held. So the first run of all pays for the source.
"""

import csv
import time
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import typer

from benchmarks import rows
from benchmarks.runs import check_pairs, labelled, shared, spread, stored_counter, true_errors
from ifckt_ray import run_adaptation
from ifckt_ray.commands.label.choice import draw_frames
from ifckt_ray.data.shards import LabelledImages

SCORES = Path(__file__).with_name("labels.csv")
VAL = 9
POOL = 80
"""Frames are chosen from this many, spread over the train split, so that draws share most of their features."""
Choice = Literal["ours", "random"]


def chosen(images: int, frames: int, draw: int, choice: Choice) -> dict[str, list[int]]:
    """Both choices have the same validation frames."""
    train, val = draw_frames([""] * images, frames, VAL, draw)
    if choice == "random":
        train = np.random.default_rng(draw).permutation(np.setdiff1d(np.arange(images), val))[:frames].tolist()
    return {"train": train, "val": val}


def write_labels(images: LabelledImages, splits: dict[str, list[int]], folder: Path) -> None:
    table: list[Sequence[object]] = [("image", "x", "y")]
    for split, indices in splits.items():
        (folder / split).mkdir(parents=True, exist_ok=True)
        for index in indices:
            images.image(index).save(folder / (name := f"{split}/{index:04}.png"), compress_level=1)
            table += [(name, *point) for point in images.points(index).tolist() or [("", "")]]
    with (folder / "points.csv").open("w", newline="") as file:
        csv.writer(file).writerows(table)


def measure(key: dict[str, Any], data: Path, work: Path) -> dict[str, Any]:
    settings, place = shared(key["pair"], data, work), work / key["pair"]
    start = time.process_time()
    result = run_adaptation(settings, output=place / "default-0")
    if key["frames"]:
        place /= "{choice}-{frames}-{draw}".format(**key)
        images = spread(labelled(settings["target"], "train"), POOL)
        write_labels(images, chosen(len(images), key["frames"], key["draw"], key["choice"]), place / "labels")
        start = time.process_time()
        result = run_adaptation(result.output, target_labels=place / "labels", output=place / "run")
    seconds = round(time.process_time() - start)
    factor = round(result.calibration.factor, 3) if result.calibration else ""
    errors = true_errors(stored_counter(result.model_path, work), settings["target"], key["split"])
    return {"model": result.winner, "seconds": seconds, "factor": factor, "coverage": "", "width": ""} | errors


def main(
    data: Path,
    work: Path,
    pair: Annotated[list[str], typer.Option(help="SOURCE-TARGET")] = ["A-B", "A-Mall", "A-Bus"],  # noqa: B006
    frames: Annotated[list[int], typer.Option(help="Training frames")] = [0, 4, 8, 16, 32],  # noqa: B006
    draws: int = 5,
    choice: Choice = "ours",
    split: Annotated[str, typer.Option(help="Judge ideas on train; test is for published tables")] = "train",
    scores: Path = SCORES,
) -> None:
    """Adapt again with labelled frames, and score the result on the target."""
    check_pairs(pair)
    for draw, one_pair, number in product(range(draws), pair, frames):
        key = {"pair": one_pair, "frames": number, "choice": choice, "draw": draw, "split": split}
        if (number or not draw) and not rows.holds(scores, key):
            rows.add(scores, key | measure(key, data, work))


if __name__ == "__main__":
    typer.run(main)
