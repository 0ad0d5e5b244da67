"""The networks that only training needs: four discriminators and the mutual information estimator."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def discriminator(channels: int, widths: Sequence[int]) -> nn.Module:
    """Build 3x3 convolutions of stride 1 that map [B, channels, H, W] to one logit per cell, [B, 1, H, W]."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise([channels, *widths, 1]):
        layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.LeakyReLU(0.2, inplace=True)]
    return nn.Sequential(*layers[:-1])


class Mine(nn.Module):
    """MINE's statistics network T: two feature vectors [..., C] to one score [...]."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(2 * width, width), nn.ELU(), nn.Linear(width, width), nn.ELU(), nn.Linear(width, 1)
        )

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        # Without normalisation, the extractors could lower the bound without limit by scaling up their features.
        pair = [F.layer_norm(one, one.shape[-1:]) for one in (first, second)]
        return self.layers(torch.cat(pair, dim=-1)).squeeze(-1)


class Critics(nn.Module):
    def __init__(self, width: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.specific = discriminator(width, widths)  # D1
        self.invariant = discriminator(width, widths)  # D2
        self.mine = Mine(width)
        self.bridge = discriminator(1, widths)  # D_inv
        self.pseudo = discriminator(1, widths)  # D_spe
