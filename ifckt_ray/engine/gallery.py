"""The pictures for a run's report."""

import base64
from collections.abc import Iterable

import numpy as np
from PIL import Image

from ifckt_ray.data.drawing import encoded
from ifckt_ray.data.images import cap_factor, resized
from ifckt_ray.engine.job import Job
from ifckt_ray.engine.scoring import as_counter
from ifckt_ray.engine.state import TrainState
from ifckt_ray.inference.overlay import overlay

PICTURES = 4
HEAT_MAP_SIZE, THUMBNAIL_SIZE = 640, 320


def gallery(state: TrainState, job: Job) -> dict[str, list[str]]:
    """Fields of `Evidence`."""
    counter, shown = as_counter(state.network), job.scored_target()
    images = (shown.image(index) for index in range(min(PICTURES, len(shown))))
    pictures = {"heat_maps": _jpegs(overlay(image, counter.density(image), HEAT_MAP_SIZE) for image in images)}
    if state.confident is not None and not state.confident.all():
        for name, members in (("confident", state.confident), ("uncertain", ~state.confident)):
            indices = np.random.default_rng(0).permutation(np.flatnonzero(members.cpu()))[:PICTURES]
            pictures[name] = _jpegs(resized(i, cap_factor(i, THUMBNAIL_SIZE)) for i in map(job.target.image, indices))
    return pictures


def _jpegs(images: Iterable[Image.Image]) -> list[str]:
    return [base64.b64encode(encoded(image, quality=80)).decode() for image in images]
