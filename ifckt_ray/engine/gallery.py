"""The pictures for a run's report, and the cost of a frame."""

import base64
import time
from collections.abc import Iterable

import numpy as np
from PIL import Image
from torch import Tensor

from ifckt_ray.data.drawing import encoded
from ifckt_ray.data.images import cap_factor, resized
from ifckt_ray.engine.job import Job
from ifckt_ray.engine.scoring import as_counter
from ifckt_ray.inference.overlay import overlay
from ifckt_ray.model.network import Network
from ifckt_ray.runs.arrays import NO_STORE

PICTURES = 4
HEAT_MAP_SIZE, THUMBNAIL_SIZE = 640, 320


def heat_maps(network: Network, job: Job) -> dict[str, list[str]]:
    """Return the `heat_maps` field of `Evidence`: predicted densities drawn over a few target images."""
    counter, shown = as_counter(network), job.scored_target()
    images = [(shown.image(index), shown.region(index)) for index in range(min(PICTURES, len(shown)))]
    return {"heat_maps": _jpegs(overlay(image, counter.density(image, roi), HEAT_MAP_SIZE) for image, roi in images)}


def seconds_per_frame(network: Network, job: Job) -> float:
    """Time the count of one target frame, without stored features."""
    counter, image = as_counter(network, store=NO_STORE), job.scored_target().image(0)
    started = time.perf_counter()
    counter.count(image)
    return round(time.perf_counter() - started, 3)


def ranked_images(confident: Tensor | None, job: Job) -> dict[str, list[str]]:
    """Return the `confident` and `uncertain` fields of `Evidence`, if stage II ranked the target images."""
    pictures = {}
    if confident is not None and not confident.all():
        for name, members in (("confident", confident), ("uncertain", ~confident)):
            indices = np.random.default_rng(0).permutation(np.flatnonzero(members.cpu()))[:PICTURES]
            pictures[name] = _jpegs(
                resized(i, cap_factor(i, THUMBNAIL_SIZE)) for i in map(job.trained_target().image, indices)
            )
    return pictures


def _jpegs(images: Iterable[Image.Image]) -> list[str]:
    return [base64.b64encode(encoded(image, quality=80)).decode() for image in images]
