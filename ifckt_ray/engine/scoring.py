"""Scores a model, with the images split over the workers."""

import copy
import math

import numpy as np
import torch
from PIL import Image

from ifckt_ray.data.augment import blank_outside
from ifckt_ray.data.batches import Row, WholeImages
from ifckt_ray.data.region import Region
from ifckt_ray.data.shards import LabelledImages
from ifckt_ray.engine.distributed import Worker
from ifckt_ray.engine.job import Job
from ifckt_ray.evaluation import reverse
from ifckt_ray.evaluation.label_free import Count, TargetCounts, altered_views, label_free_score
from ifckt_ray.inference.counter import Counter
from ifckt_ray.model.network import Network
from ifckt_ray.runs.evidence import Evidence
from ifckt_ray.runs.results import Score
from ifckt_ray.utils import TrainingError
from ifckt_ray.utils.errors import NEW_SETTINGS


def as_counter(network: Network) -> Counter:
    """Return a `Counter` that counts as the saved model will. It holds a copy, since training may continue."""
    network = copy.deepcopy(network)
    network.mixed_precision = False
    return Counter(network.eval())


def score_model(network: Network, warmup_network: Network | None, job: Job, worker: Worker) -> tuple[Score, Evidence]:
    """Score `network`. Pass its copy from the end of the warm-up as `warmup_network`, if it has trained since."""
    counter, max_size = as_counter(network), job.cfg.data.max_size
    warmup_network = warmup_network or copy.deepcopy(network).eval()
    channels = warmup_network.encoder.channels + 1
    equations = torch.zeros(channels, channels + 1, dtype=torch.float64, device=worker.device)

    def count(row: Row) -> Count:
        return Count(counter.count(row["image"], row.get("region")), row["count"].item())

    def on_source(row: Row) -> tuple[Count, np.ndarray]:
        within = Region.of(row["region"], "a region").cells(row["region"].shape[::-1]) if "region" in row else 1
        return count(row), (reverse.features(warmup_network, row["image"]).cpu().numpy() * within).sum(
            (1, 2), np.float64
        )

    def on_target(row: Row) -> TargetCounts:
        image, inside = Image.fromarray(row["image"]), row.get("region", np.ones(row["image"].shape[:2], bool))
        region, mirrored = Region.of(inside, "a region"), Region.of(inside[:, ::-1], "a region")
        image = blank_outside(image, region)  # weighting is not enough: cells at a region's edge see across it
        maps = list(map(counter.density, altered_views(image), (region, mirrored, region, region)))
        within = torch.tensor(region.cells(image.size), device=worker.device)
        equations.add_(reverse.normal_equations(reverse.features(warmup_network, np.asarray(image)) * within, maps[0]))
        return TargetCounts([float(one.sum(dtype=np.float64)) for one in maps], int(inside.sum()))

    def validated(images: LabelledImages | None) -> list[Count]:
        task = "scoring on target_validation"
        return [] if images is None else worker.map_images(task, WholeImages(images, max_size), count)

    held = WholeImages(job.split_source()[1], max_size)
    source, totals = zip(*worker.map_images("scoring on the source", held, on_source), strict=True)
    target = worker.map_images("scoring on the target", WholeImages(job.scored_target(), max_size), on_target)
    learnt = reverse.ridge_counts(worker.mean(equations), np.array(totals))
    score = label_free_score(source, target, learnt, job.source_mean)
    if not math.isfinite(score.value):
        raise TrainingError(f"Training diverged: the model's counts are not finite. Lower train.lr {NEW_SETTINGS}.")
    validation = validated(job.target_validation)
    return score.validated(validation), Evidence(source_counts=source, target_counts=validation)
