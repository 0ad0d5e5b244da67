"""What calibrating does, over many draws of the counted frames: how often the range holds, and what harm it can do.

    python -m benchmarks.ranges DATA WORK --pair A-Mall --frames 9 --split test

The model is that of the run without labels. With --trials, the counted frames first choose it among a search's trials.
Each model counts each image once, so a further draw costs nothing.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import typer

from benchmarks.labels import POOL
from benchmarks.runs import Settings, check_pairs, coverage_and_width, labelled, shared, spread, stored_counter
from ifckt_ray import run_adaptation, run_search
from ifckt_ray.data.shards import LabelledImages
from ifckt_ray.evaluation.calibrating import chosen_without_each
from ifckt_ray.evaluation.conformal import fit
from ifckt_ray.runs.correction import Fit

FULLEST = 0.1
"""The share of the judged frames that count as full."""


class Counted(NamedTuple):
    predicted: np.ndarray
    """[models, frames]."""
    true: np.ndarray

    def pairs(self, model: int) -> np.ndarray:
        return np.stack([self.predicted[model], self.true], axis=1)

    def subset(self, frames: np.ndarray) -> "Counted":
        return Counted(self.predicted[:, frames], self.true[frames])


def counted(models: list[str], images: LabelledImages, work: Path) -> Counted:
    counters, frames = (stored_counter(model, work) for model in models), range(len(images))
    predicted = [[counter.count(images.image(index)) for index in frames] for counter in counters]
    return Counted(np.array(predicted), np.array([images.count(index) for index in frames]))


def calibrated(drawn: Counted) -> tuple[int, Fit]:
    """Choose a model and calibrate it on the same frames, as a search does."""
    model = int(np.abs(drawn.predicted - drawn.true).sum(1).argmin())
    stand_ins = [drawn.pairs(other) for other in chosen_without_each(*drawn)]
    return model, fit(drawn.pairs(model), stand_ins=stand_ins).fit


def random_draws(pool: Counted, frames: int, draws: int) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(0)
    return (rng.permutation(len(pool.true))[:frames] for _ in range(draws))


def narrow_draws(pool: Counted, frames: int, draws: int) -> Iterator[np.ndarray]:
    """Draw frames whose true counts are alike, as those of one quiet hour are."""
    rng, by_count = np.random.default_rng(0), np.argsort(pool.true, kind="stable")
    for start in rng.integers(len(by_count) - frames + 1, size=draws):
        yield rng.permutation(by_count[start : start + 2 * frames])[:frames]


def over_draws(pool: Counted, test: Counted | None, draws: Iterator[np.ndarray]) -> np.ndarray:
    """Return each draw's coverage and width, and how it changes the MAE of all frames and of the fullest.

    They are measured on `test`, or without it on the frames of `pool` that were not drawn.
    """
    measured = []
    for drawn in draws:
        model, found = calibrated(pool.subset(drawn))
        predicted, true = (test or pool.subset(np.setdiff1d(np.arange(len(pool.true)), drawn))).pairs(model).T
        corrected = found.corrected(predicted)
        change, full = np.abs(corrected - true) - np.abs(predicted - true), true >= np.quantile(true, 1 - FULLEST)
        ranges = [found.range(count) for count in corrected]
        measured.append([*coverage_and_width(ranges, true), change.mean(), change[full].mean()])
    return np.array(measured)


def models_of(settings: Settings, place: Path, trials: int) -> list[str]:
    if not trials:
        return [run_adaptation(settings, output=place / "default-0").model_path]
    search = run_search(settings | {"search.trials": trials, "score.unadapted": False}, output=place / "search")
    return [f"{search.output}/trials/{one.number:03}/model.safetensors" for one in search.trials if one.score]


def main(
    data: Path,
    work: Path,
    pair: Annotated[list[str], typer.Option(help="SOURCE-TARGET")] = ["A-B", "A-Mall", "A-Bus", "A-Hall"],  # noqa: B006
    frames: Annotated[list[int], typer.Option(help="Counted frames, from 9")] = [9, 19, 39],  # noqa: B006
    draws: int = 500,
    trials: Annotated[int, typer.Option(help="Of a search among which the frames choose")] = 0,
    split: Annotated[str, typer.Option(help="Judge ideas on train; test is for published tables")] = "train",
) -> None:
    """Calibrate on frames of the target's train split, and print how the 90% range does on other frames."""
    check_pairs(pair)
    print("| Pair | Frames | Coverage | Width | Change in the MAE | The worst change on the fullest frames |")
    for one_pair in pair:
        settings = shared(one_pair, data, work)
        models = models_of(settings, work / one_pair, trials)
        pool = counted(models, spread(labelled(settings["target"], "train"), POOL), work)
        test = None if split == "train" else counted(models, labelled(settings["target"], split), work)
        for number in frames:
            coverage, width, change, on_full = over_draws(pool, test, random_draws(pool, number, draws)).T
            worst = max(on_full.max(), over_draws(pool, test, narrow_draws(pool, number, draws))[:, 3].max())
            held = "{:.0f}% ({:.0f} to {:.0f})".format(coverage.mean(), *np.percentile(coverage, [5, 95]))
            print(f"| {one_pair} | {number} | {held} | {width.mean():.1f} | {change.mean():+.1f} | {worst:+.1f} |")


if __name__ == "__main__":
    typer.run(main)
