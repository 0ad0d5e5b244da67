"""Reverse validation: fit a counter to a model's target density maps alone, then count the source's validation slice.

Wrong maps give a wrong counter, which the source's labels reveal. The counter is a ridge regression on the features
of the encoder at the end of the warm-up, so it has a closed form, and its features are the same for every trial.

Shapes: C channels and a constant one; a map of H x W cells.
"""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ifckt_ray.config.schema import STRIDE
from ifckt_ray.model.network import Network

SQUARE = 5
"""The regression uses means over squares with this many cells per side, so a head's exact position does not matter."""
RIDGE = 0.01


@torch.no_grad()
def features(warmup_network: Network, image: np.ndarray) -> Tensor:
    """Return the encoder's features with a constant channel appended, [C + 1, H, W]."""
    encoded = warmup_network.encode(torch.tensor(image, device=warmup_network.device)[None])
    encoded = F.interpolate(encoded, scale_factor=warmup_network.spec.stride // STRIDE)[0]
    encoded = encoded[:, : math.ceil(image.shape[0] / STRIDE), : math.ceil(image.shape[1] / STRIDE)]
    return F.pad(encoded, (0, 0, 0, 0, 0, 1), value=1)


def squares(cells: Tensor) -> Tensor:
    """Average [C, H, W] over each square, and return [squares, C]."""
    return F.avg_pool2d(cells, SQUARE, ceil_mode=True).flatten(1).T


def normal_equations(cells: Tensor, density: np.ndarray) -> Tensor:
    """Return one target image's ``Xᵀ [X, y]``, [C + 1, C + 2]. Sum these over images to get the whole regression's."""
    both = squares(torch.cat([cells, torch.tensor(density, device=cells.device)[None]])).double()
    return both[:, :-1].T @ both


def ridge_counts(equations: Tensor, totals: np.ndarray) -> np.ndarray:
    """Solve the ridge regression, and return the counts of images whose features sum to `totals`, [images, C + 1]."""
    gram, moment = equations[:, :-1].cpu(), equations[:, -1].cpu()
    weights, _ = torch.linalg.solve_ex(gram + (RIDGE * gram.diag() + 1e-9).diag(), moment)  # does not raise on NaN
    return totals @ weights.numpy()
