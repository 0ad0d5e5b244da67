"""Fits a model's total to the frames that trained it: to the user's labels or, for a small network, the teachers'.

Training sees crops, and a model that is right on crops can still be several percent off on whole frames.
"""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from ifckt_ray.data.batches import WholeImages
from ifckt_ray.engine.data import fixed_order
from ifckt_ray.engine.distributed import Worker
from ifckt_ray.engine.job import Job
from ifckt_ray.engine.scoring import as_counter, count_labelled
from ifckt_ray.evaluation.conformal import MIN_FRAMES, MIN_PEOPLE
from ifckt_ray.model.network import Network
from ifckt_ray.runs.arrays import Arrays

MAX_FRAMES = 100


def fit_gain(network: Network, job: Job, worker: Worker) -> list[tuple[float, int]]:
    """Set the network's gain. Return its counts of those frames from now on, each beside the true one."""
    if job.cfg.distils and not job.trained_frames:
        network.spec = network.spec.model_copy(update={"gain": _gain_by_the_teachers(network, job, worker)})
    if not (job.labelled.gain and job.trained_frames):
        return []
    frames, counter = job.labelled.gain.subset(fixed_order(len(job.labelled.gain))[:MAX_FRAMES]), as_counter(network)

    def measure(row: Arrays) -> tuple[float, int, float]:
        """The gain follows the count of the whole frame, so that no region changes it."""
        (predicted, true), camera = count_labelled(counter, frames, row), frames.cameras[row["index"].item()]
        return predicted, true, counter.count(row["image"], None, camera) if "region" in row else predicted

    counts = worker.map_images("fitting the total to the labels", WholeImages(frames), measure)
    gain, wholes = shrunk_ratio([count[:2] for count in counts]), [count[2] for count in counts]
    network.spec = network.spec.model_copy(update={"gain": gain, "gain_span": [min(wholes), max(wholes)]})
    return [(gain * predicted, true) for predicted, true, _ in counts]


def _gain_by_the_teachers(network: Network, job: Job, worker: Worker) -> float:
    assert job.pseudo_labels is not None
    taught, counter = job.pseudo_labels.trained, as_counter(network)
    frames = taught.subset(fixed_order(len(taught))[:MAX_FRAMES])

    def measure(row: Arrays) -> tuple[float, float]:
        index = row["index"].item()
        return counter.count(row["image"], None, frames.cameras[index]), float(frames.density(index).sum())

    counts = worker.map_images("fitting the total to the teachers", WholeImages(frames), measure)
    return shrunk_ratio(counts) if counts else 1.0


def shrunk_ratio(counts: Sequence[tuple[float, float]]) -> float:
    """Return the true total over the predicted one, drawn towards 1 by the share that noise could explain."""
    predicted, true = np.array(counts, dtype=np.float64).T
    if len(counts) < MIN_FRAMES or min(predicted.sum(), true.sum()) < MIN_PEOPLE:
        return 1.0
    ratio = float(true.sum() / predicted.sum())
    standard_error = float(stats.sem(true - ratio * predicted) / predicted.mean())
    return ratio - standard_error**2 / (ratio - 1) if abs(ratio - 1) > standard_error else 1.0
