"""Scores a model against the teachers, and on labelled images. The images are split over the workers."""

import math
from functools import partial

import numpy as np
import torch

from ifckt_ray.data.batches import WholeImages
from ifckt_ray.engine.distributed import Worker
from ifckt_ray.engine.job import Job
from ifckt_ray.evaluation.label_free import TargetCount, label_free_score
from ifckt_ray.inference.counter import Counter
from ifckt_ray.inference.engines.pytorch import TorchEngine
from ifckt_ray.model.network import Network
from ifckt_ray.runs.arrays import Arrays, ArrayStore
from ifckt_ray.runs.evidence import Evidence
from ifckt_ray.runs.results import Score
from ifckt_ray.utils import TrainingError
from ifckt_ray.utils.errors import NEW_SETTINGS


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


def score_model(network: Network, job: Job, worker: Worker) -> tuple[Score, Evidence]:
    assert job.pseudo_labels is not None
    counter, scored, max_size = as_counter(network), job.pseudo_labels.scored, job.cfg.data.max_size

    def on_target(row: Arrays) -> tuple[float, int]:
        inside = row.get("region", np.ones(row["image"].shape[:2], bool))
        return counter.count(row["image"], inside), int(inside.sum())

    held = WholeImages(job.split_source()[1], max_size)
    source = worker.map_images("scoring on the source", held, partial(count_labelled, as_counter(network, scale=1)))
    own = worker.map_images("scoring on the target", WholeImages(scored, max_size), on_target)
    target = [TargetCount(people, scored.people(index), pixels) for index, (people, pixels) in enumerate(own)]
    score, frame_scores = label_free_score(source, target, job.data.source_mean)
    if not math.isfinite(score.value + score.source_mae):
        raise TrainingError(f"Training diverged: the model's counts are not finite. Lower train.lr {NEW_SETTINGS}.")
    validation = []
    if job.labelled.validation is not None:
        images = WholeImages(job.labelled.validation, max_size)
        validation = worker.map_images("scoring on target_validation", images, partial(count_labelled, counter))
    evidence = Evidence(source_counts=source, target_counts=validation, frame_scores=frame_scores)
    return score.validated(validation), evidence


def count_labelled(counter: Counter, row: Arrays) -> tuple[float, int]:
    """Return the predicted and the true count of an image."""
    return counter.count(row["image"], row.get("region")), row["count"].item()
