"""Scores a model, with the images split over the workers."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ifckt_ray.data.augment import blank_outside
from ifckt_ray.data.batches import Row, WholeImages
from ifckt_ray.data.region import Region
from ifckt_ray.engine.distributed import Worker
from ifckt_ray.engine.job import Job
from ifckt_ray.engine.pseudo_labels import Teachers
from ifckt_ray.evaluation import reverse
from ifckt_ray.evaluation.label_free import Count, TargetCounts, altered_views, score_by_consistency, score_by_teachers
from ifckt_ray.inference.counter import Counter
from ifckt_ray.inference.engines.pytorch import TorchEngine
from ifckt_ray.model.network import Network
from ifckt_ray.runs.arrays import ArrayStore
from ifckt_ray.runs.evidence import Evidence
from ifckt_ray.runs.results import Score
from ifckt_ray.utils import TrainingError
from ifckt_ray.utils.errors import NEW_SETTINGS

Scored = tuple[Sequence[Count], tuple[Score, np.ndarray]]
"""The counts of the source's validation slice; the score, and each target image's part of it."""


def as_counter(network: Network, scale: float | None = None, store: ArrayStore | None = None) -> Counter:
    """Return a `Counter` that counts as the saved model will, or at another `scale`, or with another feature `store`.

    It holds a copy, since training may continue.
    """
    network = network.frozen_copy()
    network.precision = torch.float32
    network.spec = network.spec.model_copy(update={"scale": scale or network.spec.scale})
    if store is not None:
        network.keep_features_in(store)
    return Counter(TorchEngine(network))


def score_model(network: Network, judge: Teachers | Network | None, job: Job, worker: Worker) -> tuple[Score, Evidence]:
    """Score `network`. Without teachers, the `judge` is its copy from the end of the warm-up, if it trained since."""
    if isinstance(judge, Teachers):
        source, (score, frames) = _by_teachers(network, judge, job, worker)
    else:
        source, (score, frames) = _by_consistency(network, judge or network.frozen_copy(), job, worker)
    if not math.isfinite(score.value + score.source_mae):
        raise TrainingError(f"Training diverged: the model's counts are not finite. Lower train.lr {NEW_SETTINGS}.")
    validation: list[Count] = []
    if job.target_validation is not None:
        images = WholeImages(job.target_validation, job.cfg.data.max_size)
        validation = worker.map_images(
            "scoring on target_validation", images, partial(count_labelled, as_counter(network))
        )
    evidence = Evidence(source_counts=source, target_counts=validation, frame_scores=frames.tolist())
    return score.validated(validation), evidence


def count_labelled(counter: Counter, row: Row) -> Count:
    return Count(counter.count(row["image"], row.get("region")), row["count"].item())


def _by_teachers(network: Network, teachers: Teachers, job: Job, worker: Worker) -> Scored:
    counters, max_size = (as_counter(network), Counter(TorchEngine(teachers))), job.cfg.data.max_size

    def on_target(row: Row) -> TargetCounts:
        inside = row.get("region", np.ones(row["image"].shape[:2], bool))
        return TargetCounts([counter.count(row["image"], inside) for counter in counters], int(inside.sum()))

    held = WholeImages(job.split_source()[1], max_size)
    source = worker.map_images("scoring on the source", held, partial(count_labelled, as_counter(network, scale=1)))
    target = worker.map_images("scoring on the target", WholeImages(job.scored_target(), max_size), on_target)
    return source, score_by_teachers(source, target, job.source_mean)


def _by_consistency(network: Network, warmup_network: Network, job: Job, worker: Worker) -> Scored:
    counter, max_size = as_counter(network), job.cfg.data.max_size
    channels = warmup_network.encoder.channels + 1
    equations = torch.zeros(channels, channels + 1, dtype=torch.float64, device=worker.device)

    def features(image: np.ndarray, inside: np.ndarray | None) -> Tensor:
        cells = reverse.features(warmup_network, image)
        within = 1 if inside is None else Region.of(inside, "a region").cells(inside.shape[::-1])
        return cells * torch.tensor(within, device=worker.device)

    def on_source(row: Row) -> tuple[Count, np.ndarray]:
        return count_labelled(counter, row), features(row["image"], row.get("region")).cpu().numpy().sum(
            (1, 2), np.float64
        )

    def on_target(row: Row) -> TargetCounts:
        image, inside = Image.fromarray(row["image"]), row.get("region", np.ones(row["image"].shape[:2], bool))
        region, mirrored = Region.of(inside, "a region"), Region.of(inside[:, ::-1], "a region")
        image = blank_outside(image, region)  # weighting is not enough: cells at a region's edge see across it
        maps = list(map(counter.density, altered_views(image), (region, mirrored, region, region)))
        equations.add_(reverse.normal_equations(features(np.asarray(image), inside), maps[0]))
        return TargetCounts([float(one.sum(dtype=np.float64)) for one in maps], int(inside.sum()))

    held = WholeImages(job.split_source()[1], max_size)
    source, totals = zip(*worker.map_images("scoring on the source", held, on_source), strict=True)
    target = worker.map_images("scoring on the target", WholeImages(job.scored_target(), max_size), on_target)
    learnt = reverse.ridge_counts(worker.mean(equations), np.array(totals))
    return source, score_by_consistency(source, target, learnt, job.source_mean)
