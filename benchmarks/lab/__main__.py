"""Measure ideas for a second model, on the targets' train splits. Run again, it resumes.

    python -m benchmarks.lab DATA WORK RESNET --pair A-Mall --pair A-Bus --pair A-B

RESNET is an unadapted `cpu` model of the pairs' source. Each row is added to ``lab.csv`` as it arrives. The frames
that are judged are also those that the head is taught on, without their labels.
"""

import copy
from collections.abc import Callable
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
import torch.nn.functional as F
import typer
from torch import Tensor

from benchmarks import rows
from benchmarks.lab.features import View, source_crops, whole_frames
from benchmarks.lab.head import BATCH, Example, Head, fit
from benchmarks.runs import check_pairs, labelled, shards, spread
from ifckt_ray import load_counter
from ifckt_ray.engine.objectives.pseudo_labels import regrid

SCORES = Path(__file__).parents[1] / "lab.csv"
SOURCE_IMAGES, TARGET_FRAMES, ENLARGED = 200, 50, 1.6
SOURCE_STEPS, TAUGHT_STEPS = 1500, 300
Maps = list[Tensor]


class Pair:
    """What all ideas share for one source and target."""

    def __init__(self, name: str, data: Path, work: Path, resnet: Path) -> None:
        self.source_name, target_name = name.split("-")
        source, target = (labelled(shards(data, one, work), "train") for one in name.split("-"))
        frames, self.folder = spread(target, TARGET_FRAMES), work / "lab"
        crops = source_crops(source.subset(np.arange(SOURCE_IMAGES)), self.folder / self.source_name)
        self.source = [Example(*crop) for crop in crops]
        self.views = {zoom: whole_frames(frames, zoom, self.folder / target_name) for zoom in (1, ENLARGED)}
        self.true = np.array([frames.count(index) for index in range(len(frames))])
        counter = load_counter(resnet)
        self.resnet = self.on_grid([torch.tensor(counter.density(frames.image(i))) for i in range(len(frames))])

    def on_grid(self, maps: Maps, zoom: float = 1) -> Maps:
        return [regrid(one, *view.density.shape) for one, view in zip(maps, self.views[zoom], strict=True)]

    def source_head(self, gated: bool, seed: int) -> Head:
        torch.manual_seed(seed)
        head, file = Head(gated), self.folder / self.source_name / f"head-{gated}-{seed}.pt"
        if not file.exists():
            torch.save(fit(head, [(self.source, BATCH)], SOURCE_STEPS, 2e-3, seed).state_dict(), file)
        head.load_state_dict(torch.load(file))
        return head

    def maps(self, head: Head, zoom: float) -> Maps:
        return self.on_grid([head.count(view.features) for view in self.views[zoom]])

    def taught(self, head: Head, seed: int, labels: Maps, trusted: Maps | None = None, zoom: float = 1) -> Maps:
        """Go on training a copy of the head, two thirds on the target's pseudo-labels, and return its maps."""
        masks: Any = trusted or [None] * len(labels)
        target = list(map(Example, (view.features for view in self.views[zoom]), self.on_grid(labels, zoom), masks))
        torch.manual_seed(seed)
        sets = [(self.source, BATCH // 3), (target, 2 * BATCH // 3)]
        return self.maps(fit(copy.deepcopy(head), sets, TAUGHT_STEPS, 5e-4, seed), zoom)

    def judge(self, maps: Maps) -> dict[str, float]:
        errors = np.array([float(one.sum()) for one in maps]) - self.true
        far = [float((one * _far_from_heads(view)).sum()) for one, view in zip(maps, self.views[1], strict=True)]
        resnet_errors = np.array([float(one.sum()) for one in self.resnet]) - self.true
        measured = {"mae": np.abs(errors).mean(), "bias": errors.mean(), "far": np.mean(far)}
        measured["correlation_with_resnet"] = np.corrcoef(errors, resnet_errors)[0, 1]
        measured["gap_to_resnet"] = np.abs(errors - resnet_errors).mean()  # needs no labels
        return {"frames": len(maps)} | {name: round(float(value), 2) for name, value in measured.items()}


def _far_from_heads(view: View) -> Tensor:
    """Return a mask of the patches that are over two patches from any share of a labelled head."""
    return F.max_pool2d(view.density[None], 5, 1, 2)[0] < 0.02


def _nearby(density: Tensor) -> Tensor:
    return F.avg_pool2d(density[None], 3, 1, 1, count_include_pad=False)[0] * 9


def _agree(first: Tensor, second: Tensor) -> Tensor:
    """Return a mask of the patches around which the maps lie within a factor of two, or a tenth of a person."""
    first, second = _nearby(first), _nearby(second)
    return torch.maximum(first, second) <= 2 * torch.minimum(first, second) + 0.1


def _geometric_mean(first: Tensor, second: Tensor) -> Tensor:
    """Scale the maps' mean to the geometric mean of their local sums, which drops what only one model sees."""
    a, b = _nearby(first), _nearby(second)
    return (first + second) * (a * b).sqrt() / (a + b).clamp(min=1e-9)


def ideas(pair: Pair, gated: bool, seed: int) -> dict[str, Callable[[], Maps]]:
    head = cache(partial(pair.source_head, gated, seed))
    enlarged = cache(lambda: pair.maps(head(), ENLARGED))

    def both(combine: Callable[[Tensor, Tensor], Tensor]) -> Maps:
        return list(map(combine, pair.resnet, enlarged()))

    mean = partial(both, lambda first, second: (first + second) / 2)
    return {
        "resnet": lambda: pair.resnet,
        "head": lambda: pair.maps(head(), 1),
        "head, enlarged": enlarged,
        "mean of both": mean,
        "geometric mean of both": partial(both, _geometric_mean),
        "taught by itself": lambda: pair.taught(head(), seed, enlarged()),
        "taught by the mean": lambda: pair.taught(head(), seed, mean()),
        "taught where they agree": lambda: pair.taught(head(), seed, mean(), both(_agree)),
        "taught by the mean, enlarged": lambda: pair.taught(head(), seed, mean(), zoom=ENLARGED),
    }


def main(
    data: Path,
    work: Path,
    resnet: Path,
    pair: Annotated[list[str], typer.Option(help="SOURCE-TARGET, of A, B, Mall and Bus")],
    seeds: int = 3,
    scores: Path = SCORES,
) -> None:
    """Run each idea on each pair, with a plain and a gated head."""
    check_pairs(pair)
    for name in pair:
        shared = Pair(name, data, work, resnet)
        for seed, gated in product(range(seeds), (False, True)):
            for idea, maps in ideas(shared, gated, seed).items():
                key = {"pair": name, "idea": idea, "gated": gated, "seed": seed}
                if not rows.holds(scores, key):
                    rows.add(scores, key | shared.judge(maps()))


if __name__ == "__main__":
    typer.run(main)
