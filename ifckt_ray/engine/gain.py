"""Fits a model's total to the labelled target frames that trained it.

Training sees crops, and a model that is right on crops can still be several percent off on whole frames.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ifckt_ray.data.batches import WholeImages
from ifckt_ray.engine.distributed import Worker
from ifckt_ray.engine.job import Job
from ifckt_ray.engine.scoring import as_counter, count_labelled
from ifckt_ray.evaluation.conformal import ratio_of_totals
from ifckt_ray.model.network import Network

MAX_FRAMES = 100


def fit_gain(network: Network, job: Job, worker: Worker) -> list[tuple[float, int]]:
    """Set the network's gain. Return its counts of those frames from now on, each beside the true one."""
    if not (job.target_labels and job.trained_frames):
        return []
    frames = job.target_labels.subset(np.random.default_rng(0).permutation(job.trained_frames)[:MAX_FRAMES])
    images, count = WholeImages(frames, job.cfg.data.max_size), partial(count_labelled, as_counter(network))
    counts = worker.map_images("fitting the total to the labels", images, count)
    gain = shrunk_ratio(counts)
    network.spec = network.spec.model_copy(update={"gain": gain})
    return [(gain * predicted, true) for predicted, true in counts]


def shrunk_ratio(counts: Sequence[tuple[float, int]]) -> float:
    """Return the true total over the predicted one, drawn towards 1 by the share that noise could explain."""
    ratio, standard_error = ratio_of_totals(np.array(counts, dtype=np.float64))
    return ratio - standard_error**2 / (ratio - 1) if abs(ratio - 1) > standard_error else 1.0
