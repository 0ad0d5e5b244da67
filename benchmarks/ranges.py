"""How often an error range holds the true count, over many draws of the frames that calibrate it.

    python -m benchmarks.ranges DATA WORK --pair A-Mall --frames 9 --split test

The model is that of the run without labels. It counts each image once, so a further draw costs nothing.
"""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from benchmarks.labels import POOL
from benchmarks.runs import check_pairs, coverage_and_width, labelled, shared, spread, stored_counter
from ifckt_ray import Counter, run_adaptation
from ifckt_ray.data.shards import LabelledImages
from ifckt_ray.evaluation.conformal import fit

Counts = list[tuple[float, int]]
"""Predicted counts, each beside the true one."""


def counted(counter: Counter, images: LabelledImages) -> Counts:
    return [(counter.count(images.image(index)), images.count(index)) for index in range(len(images))]


def over_draws(pool: Counts, test: Counts | None, frames: int, draws: int) -> np.ndarray:
    """Return each draw's coverage and width: on `test`, or without it on the frames of `pool` that were not drawn."""
    rng, measured = np.random.default_rng(0), []
    for _ in range(draws):
        shuffled = [pool[index] for index in rng.permutation(len(pool))]
        calibration, (predicted, true) = fit(shuffled[:frames]), np.array(test or shuffled[frames:]).T
        measured.append(coverage_and_width(calibration, calibration.factor * predicted, true))
    return np.array(measured)


def main(
    data: Path,
    work: Path,
    pair: Annotated[list[str], typer.Option(help="SOURCE-TARGET")] = ["A-B", "A-Mall", "A-Bus"],  # noqa: B006
    frames: Annotated[list[int], typer.Option(help="Counted frames, from 9")] = [9, 19, 39],  # noqa: B006
    draws: int = 500,
    split: Annotated[str, typer.Option(help="Judge ideas on train; test is for published tables")] = "train",
) -> None:
    """Calibrate on frames of the target's train split, and print how the 90% range does on other frames."""
    check_pairs(pair)
    for one_pair in pair:
        settings = shared(one_pair, data, work)
        counter = stored_counter(run_adaptation(settings, output=work / one_pair / "default-0").model_path, work)
        pool = counted(counter, spread(labelled(settings["target"], "train"), POOL))
        test = None if split == "train" else counted(counter, labelled(settings["target"], split))
        for number in frames:
            coverage, width = over_draws(pool, test, number, draws).T
            low, high = np.percentile(coverage, [5, 95])
            print(f"| {one_pair} | {number} | {coverage.mean():.0f}% ({low:.0f} to {high:.0f}) | {width.mean():.1f} |")


if __name__ == "__main__":
    typer.run(main)
