"""Exposure correction: stretches a dim or foggy target to the source's black and white levels, for the teacher.

A counter misses people in such frames, so uncorrected pseudo-labels would teach the student to miss them too.
"""

import math
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from ifckt_ray.data.batches import Row, WholeImages
from ifckt_ray.data.shards import Images
from ifckt_ray.engine.distributed import Worker
from ifckt_ray.engine.job import Job

IMAGES = 32
MIN_STRETCH = 1.5
"""A smaller stretch is not applied: colour jitter covers it, and correcting it did not help."""
MAX_STRETCH = 4


class Exposure(NamedTuple):
    """A linear map for each colour channel: ``pixel * stretch + shift``."""

    stretch: Tensor
    shift: Tensor

    @classmethod
    def between(cls, source: Tensor, target: Tensor) -> Self | None:
        """Fit the map to each domain's black and white levels, [2, 3]. None if the target's range is wide enough."""
        stretch = (source.diff(dim=0) / target.diff(dim=0).clamp(min=1))[0].clamp(1, MAX_STRETCH)
        return cls(stretch, source.mean(0) - stretch * target.mean(0)) if stretch.mean() > MIN_STRETCH else None

    def __call__(self, images: Tensor) -> Tensor:
        return (images * self.stretch + self.shift).clamp(0, 255)


def correction(job: Job, worker: Worker) -> Exposure | None:
    def levels(row: Row) -> np.ndarray:
        return np.percentile(row["image"][::4, ::4], (1, 99), axis=(0, 1))

    def typical(name: str, images: Images) -> Tensor:
        some = images.subset(np.arange(0, len(images), math.ceil(len(images) / IMAGES)))
        each = worker.map_images(f"metering the {name}", WholeImages(some, job.cfg.data.max_size), levels)
        return torch.tensor(np.mean(each, axis=0), dtype=torch.float32, device=worker.device)

    return Exposure.between(typical("source", job.split_source()[0]), typical("target", job.target))
