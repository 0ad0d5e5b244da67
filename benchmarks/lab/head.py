"""A light counting head on stored features, and its training."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from benchmarks.lab.features import CHANNELS
from ifckt_ray.engine.objectives.losses import poisson_deviance

WIDTH, CROP, BATCH, POOL = 64, 16, 12, 4
OCCUPIED = 0.02
"""People in a patch from which it counts as occupied."""


class Example(NamedTuple):
    features: Tensor
    density: Tensor
    trusted: Tensor | None = None
    """A mask of the patches that the loss reads; by default, all."""


class Head(nn.Module):
    """With `gated`, a second output says whether a patch is occupied, and an empty patch counts nobody."""

    def __init__(self, gated: bool) -> None:
        super().__init__()
        self.gated = gated
        self.project = nn.Linear(CHANNELS, WIDTH)
        self.layers = nn.Sequential(
            nn.Dropout2d(0.1),
            nn.Conv2d(WIDTH, WIDTH, 3, padding=1),
            nn.GELU(),
            nn.Conv2d(WIDTH, WIDTH, 3, padding=1),
            nn.GELU(),
            nn.Conv2d(WIDTH, 2, 1),
        )

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Features [B, H, W, C] to the density and the logit of occupancy, [B, H, W] each."""
        rate, occupancy = self.layers(self.project(features.float()).permute(0, 3, 1, 2)).unbind(1)
        density = (rate - 2).clamp(max=5).exp()
        return density * occupancy.sigmoid() if self.gated else density, occupancy

    @torch.no_grad()
    def count(self, features: Tensor) -> Tensor:
        (density,), (occupancy,) = self.eval()(features[None])
        return density * (occupancy > -2) if self.gated else density


def fit(head: Head, sets: Sequence[tuple[Sequence[Example], int]], steps: int, rate: float, seed: int) -> Head:
    """Train on random crops. Each batch takes the given number from each set."""
    rng, optimizer = np.random.default_rng(seed), torch.optim.AdamW(head.train().parameters(), rate)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, total_steps=steps)
    for _ in range(steps):
        crops = [_crop(examples[i], rng) for examples, count in sets for i in rng.integers(len(examples), size=count)]
        features, true, trusted = map(torch.stack, zip(*crops, strict=True))
        predicted, occupancy = head(features)
        predicted, true = predicted * trusted, true * trusted
        pooled = [F.avg_pool2d(density, POOL) * POOL**2 for density in (predicted, true)]
        loss = poisson_deviance(predicted, true).mean() + poisson_deviance(*pooled).mean() / POOL
        if head.gated:
            loss += F.binary_cross_entropy_with_logits(occupancy, (true > OCCUPIED).float(), trusted)
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(head.parameters(), 1)  # without it, the exponential ran away for one seed of three
        optimizer.step()
        schedule.step()
    return head


def _crop(example: Example, rng: np.random.Generator) -> tuple[Tensor, ...]:
    """Centred anywhere and then moved inside, so that the edges get their share."""
    trusted = torch.ones_like(example.density) if example.trusted is None else example.trusted.float()
    top, left = (int(np.clip(rng.integers(side) - CROP // 2, 0, side - CROP)) for side in example.density.shape)
    return tuple(one[top : top + CROP, left : left + CROP] for one in (example.features, example.density, trusted))
