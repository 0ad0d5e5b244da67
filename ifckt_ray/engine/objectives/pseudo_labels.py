"""The repaired stage II's pseudo-labels and ranking: both come from showing the teacher several views of an image.

As printed, a pseudo-label is the teacher's own map, which the student already equals, so nothing is learnt.

Shapes: images [B, 8H, 8W, 3]; densities [B, 1, H, W].
"""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from ifckt_ray.config.schema import STRIDE, Data

Teacher = Callable[[Tensor], Tensor]
"""A function from images to their densities."""

NEARBY = 5
"""Views are compared over squares of this many cells."""
CROWDED = 2
"""Where a square holds more people, their heads are small, and an enlarged view resolves them better."""
ENLARGEMENT = math.sqrt(2)
MIN_PEAK = 1 / 8
"""The lowest peak that is kept, as a share of an isolated head's peak. Fainter responses are noise."""
UPSIDE_DOWN_VETO = 1.25
"""People get a lower count upside down. An area whose count rises by this factor is a sign, a hedge or a skyline."""


def propose(teacher: Teacher, images: Tensor, settings: Data) -> tuple[Tensor, Tensor]:
    """Return the teacher's plain map, and a copy whose crowded areas come from an enlarged view.

    That view is used whether it finds more people or fewer. Taking the maximum would add up the errors of both.
    """
    plain = teacher(images)
    height, width = plain.shape[-2:]
    size = [STRIDE * round(ENLARGEMENT * cells) for cells in (height, width)]
    larger = F.interpolate(images.permute(0, 3, 1, 2).float(), size, mode="bilinear").permute(0, 2, 3, 1)
    enlarged = regrid(teacher(larger), height, width)
    return plain, torch.where(_nearby(plain) > CROWDED * settings.density_scale, enlarged, plain)


def credible(teacher: Teacher, images: Tensor, settings: Data) -> Tensor:
    """Return the map from `propose`, set to zero where it is unlikely to show people."""
    plain, proposed = propose(teacher, images, settings)
    peak = settings.density_scale * min(1, STRIDE**2 / (2 * math.pi * settings.sigma**2))
    distinct = F.max_pool2d(plain, NEARBY, 1, NEARBY // 2) > MIN_PEAK * peak
    upright = _nearby(teacher(images.flip(1)).flip(2)) < UPSIDE_DOWN_VETO * _nearby(plain)
    return proposed * distinct * upright


def disagreement(teacher: Teacher, images: Tensor) -> Tensor:
    """Return how much the maps of each image and of its mirror image differ, from 0 to 1: [B]."""
    plain, mirrored = _nearby(teacher(images)), _nearby(teacher(images.flip(2)).flip(3))
    return (plain - mirrored).abs().sum((1, 2, 3)) / (plain + mirrored).sum((1, 2, 3)).clamp(min=1e-12)


def regrid(density: Tensor, height: int, width: int) -> Tensor:
    """Resample a density and keep its total: each cell is divided among the new cells that it overlaps."""

    def shares(old: int, new: int) -> Tensor:
        edges = torch.linspace(0, old, new + 1, device=density.device)[:, None]
        return (edges - torch.arange(old, device=density.device)).clamp(0, 1).diff(dim=0)

    return shares(density.shape[-2], height) @ density @ shares(density.shape[-1], width).T


def _nearby(density: Tensor) -> Tensor:
    """Sum the square around each cell. At a border, the missing cells count as the mean of the others."""
    return F.avg_pool2d(density, NEARBY, 1, NEARBY // 2, count_include_pad=False) * NEARBY**2
