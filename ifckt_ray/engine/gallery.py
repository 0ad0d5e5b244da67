"""The pictures for a run's report, and the cost of a frame."""

import base64
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from PIL import Image
from torch import Tensor

from ifckt_ray.data.drawing import encoded
from ifckt_ray.data.images import cap_factor, resized
from ifckt_ray.data.shards import Images
from ifckt_ray.engine.job import Job
from ifckt_ray.engine.scoring import as_counter
from ifckt_ray.inference.overlay import overlay
from ifckt_ray.model.network import Network
from ifckt_ray.runs.arrays import NO_STORE
from ifckt_ray.runs.evidence import Evidence

PICTURES = 4
MOST_TIMINGS, TIMING_SECONDS = 5, 0.5
HEAT_MAP_SIZE, THUMBNAIL_SIZE = 640, 320


class Gallery(NamedTuple):
    pictures: list[str]
    captions: list[str]


def with_galleries(evidence: Evidence, galleries: dict[str, Gallery]) -> Evidence:
    """Return `evidence` with these fields of pictures, and their captions."""
    captions = evidence.captions | {name: gallery.captions for name, gallery in galleries.items()}
    pictures = {name: gallery.pictures for name, gallery in galleries.items()}
    return evidence.model_copy(update={**pictures, "captions": captions})


def heat_maps(network: Network, job: Job) -> dict[str, Gallery]:
    """Return the `heat_maps` field of `Evidence`: predicted densities drawn over a few target images."""
    if not job.cfg.pictures:
        return {}
    counter, shown = as_counter(network), job.scored_target()

    def drawn(index: int) -> tuple[Image.Image, str]:
        density = counter.density(image := shown.image(index), shown.region(index), shown.cameras[index])
        return overlay(image, density, HEAT_MAP_SIZE), f"{density.sum():.1f} people. "

    return {"heat_maps": _gallery(shown, range(min(PICTURES, len(shown))), drawn)}


def seconds_per_frame(network: Network, job: Job) -> float:
    """Time the count of one target frame, without stored features.

    A fast network counts it several times, and the shortest time is taken: other work can only add to it.
    """
    counter, frames = as_counter(network, store=NO_STORE), job.scored_target()
    image, times = frames.image(0), list[float]()
    while len(times) < MOST_TIMINGS and sum(times) < TIMING_SECONDS:
        started = time.perf_counter()
        counter.count(image, camera=frames.cameras[0])
        times.append(time.perf_counter() - started)
    return round(min(times), 4)


def ranked_images(confident: Tensor | None, job: Job) -> dict[str, Gallery]:
    """Return the `confident` and `uncertain` fields of `Evidence`, if stage II ranked the target images."""
    if confident is None or confident.all() or not job.cfg.pictures:
        return {}
    images = job.ranked_target()

    def thumbnail(index: int) -> tuple[Image.Image, str]:
        return resized(image := images.image(index), cap_factor(image, THUMBNAIL_SIZE)), ""

    return {
        name: _gallery(
            images, np.random.default_rng(0).permutation(np.flatnonzero(members.cpu()))[:PICTURES], thumbnail
        )
        for name, members in (("confident", confident), ("uncertain", ~confident))
    }


def _gallery(images: Images, indices: Iterable[int], draw: Callable[[int], tuple[Image.Image, str]]) -> Gallery:
    """`draw` returns the picture of an image, and the start of its caption."""
    gallery = Gallery([], [])
    for index in indices:
        picture, start = draw(index)
        camera = "" if images.cameras[index] == "." else f"Camera {images.cameras[index]}, "
        gallery.pictures.append(base64.b64encode(encoded(picture, quality=80)).decode())
        gallery.captions.append(start + camera + images.name(index))
    return gallery
