"""Scores a model against the teachers, and on labelled images. The images are split over the workers."""

import math
from functools import partial
from statistics import fmean

import torch
from PIL import Image

from ifckt_ray.data.batches import WholeImages
from ifckt_ray.data.density import regridded
from ifckt_ray.data.shards import Images
from ifckt_ray.engine.distributed import Worker
from ifckt_ray.engine.job import Job
from ifckt_ray.evaluation.grid import GRID, squares_of_map
from ifckt_ray.evaluation.judge import JudgedFrame
from ifckt_ray.evaluation.label_free import TargetCount, label_free_score
from ifckt_ray.inference.counter import Counter
from ifckt_ray.inference.engines.pytorch import TorchEngine
from ifckt_ray.model.network import Network
from ifckt_ray.runs.arrays import Arrays, ArrayStore
from ifckt_ray.runs.evidence import Evidence
from ifckt_ray.runs.results import Score
from ifckt_ray.runs.scales import Scales
from ifckt_ray.utils import TrainingError, UserError
from ifckt_ray.utils.errors import NEW_SETTINGS


def as_counter(network: Network, scales: Scales | None = None, store: ArrayStore | None = None) -> Counter:
    """Return a `Counter` that counts as the saved model will, or at other `scales`, or with another feature `store`.

    It holds a copy, since training may continue.
    """
    network = network.frozen_copy()
    network.precision = torch.float32
    if scales is not None:
        network.set_scales(scales)
    if store is not None:
        network.keep_features_in(store)
    return Counter(TorchEngine(network), warn=lambda message: None)


def score_model(network: Network, job: Job, worker: Worker) -> tuple[Score, Evidence]:
    assert job.pseudo_labels is not None
    counter, scored, max_size = as_counter(network), job.pseudo_labels.scored, job.cfg.data.max_size

    def on_target(row: Arrays) -> TargetCount:
        image, region, index = Image.fromarray(row["image"]), row.get("region"), row["index"].item()
        own = squares_of_map(counter.density(image, region, scored.cameras[index]), image, counter.max_size)
        pixels = image.width * image.height if region is None else int(region.sum())
        return TargetCount(own, regridded(scored.within_region(index), (GRID, GRID)), pixels, scored.cameras[index])

    source = []
    if job.data.source is not None and not job.cfg.distils:
        held, plain = job.split_source()[1], as_counter(network, Scales(max_size=max_size))
        count = partial(count_labelled, plain, held)
        source = worker.map_images("scoring on the source", WholeImages(held, max_size), count)
    target = worker.map_images("scoring on the target", WholeImages(scored), on_target)
    score, frame_scores = label_free_score(source, target, job.data.source_mean)
    if not math.isfinite(score.value + (score.source_mae or 0)):
        raise TrainingError(f"Training diverged: the model's counts are not finite. Lower train.lr {NEW_SETTINGS}.")
    if name := job.cfg.score.judge:
        frame_scores = _judged(name, counter, job, worker)
        score = score.model_copy(update={"target_error": fmean(frame_scores), "judge": name})
    validation = []
    if (images := job.labelled.validation) is not None:
        count = partial(count_labelled, counter, images)
        validation = worker.map_images("scoring on target_validation", WholeImages(images), count)
    evidence = Evidence(source_counts=source, target_counts=validation, frame_scores=frame_scores)
    return score.validated(validation), evidence


def _judged(name: str, counter: Counter, job: Job, worker: Worker) -> list[float]:
    """Return what the user's judge gives each scored frame."""
    assert job.pseudo_labels is not None
    judge, scored = job.code.find(name)(), job.pseudo_labels.scored

    def measure(row: Arrays) -> float:
        image, region, index = Image.fromarray(row["image"]), row.get("region"), row["index"].item()
        density = counter.density(image, region, camera := scored.cameras[index])
        teachers = regridded(scored.within_region(index), density.shape)
        value = judge.score(JudgedFrame(image, scored.name(index), camera, region, density, teachers, counter))
        try:
            return float(value)
        except (TypeError, ValueError, RuntimeError):
            raise UserError(f"score.judge: {name}.score must return a number, not {type(value).__name__}.") from None

    scores = worker.map_images(f"scoring by {name}", WholeImages(scored), measure)
    if not all(map(math.isfinite, scores)):
        raise TrainingError(f"The score of {name} is not finite for this model.")
    return scores


def count_labelled(counter: Counter, images: Images, row: Arrays) -> tuple[float, int]:
    """Return the predicted and the true count of one of `images`."""
    return counter.count(row["image"], row.get("region"), images.cameras[row["index"].item()]), row["count"].item()
