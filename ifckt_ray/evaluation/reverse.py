"""Reverse validation: learn to count from a model's maps of the target alone, then count the source's slice.

Maps that are wrong teach wrongly, and that shows where there are labels. The learner is a ridge regression on the
features of the encoder as the warm-up left it, so it has a closed form, and is the same for every trial.

Shapes: C channels and a constant one; a map of H x W cells.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ifckt_ray.model.network import Network

SQUARE = 5
"""It learns from the means of squares of this many cells, so that a head's exact place does not matter."""
RIDGE = 0.01


@torch.no_grad()
def features(warmup_network: Network, image: np.ndarray) -> Tensor:
    """[C + 1, H, W]."""
    encoded = warmup_network.encode(torch.tensor(image, device=warmup_network.mean.device)[None])[0]
    return F.pad(encoded, (0, 0, 0, 0, 0, 1), value=1)


def squares(cells: Tensor) -> Tensor:
    """[C, H, W] to the means of its squares, [squares, C]."""
    return F.avg_pool2d(cells, SQUARE, ceil_mode=True).flatten(1).T


def normal_equations(cells: Tensor, density: np.ndarray) -> Tensor:
    """What one target image teaches, ``Xᵀ [X, y]``: [C + 1, C + 2]. Lessons add up."""
    both = squares(torch.cat([cells, torch.tensor(density, device=cells.device)[None]])).double()
    return both[:, :-1].T @ both


def ridge_counts(equations: Tensor, totals: np.ndarray) -> np.ndarray:
    """The learner's counts of images whose features sum to `totals`, [images, C + 1]."""
    gram, moment = equations[:, :-1].cpu(), equations[:, -1].cpu()
    weights, _ = torch.linalg.solve_ex(gram + (RIDGE * gram.diag() + 1e-9).diag(), moment)  # NaN is no error here
    return totals @ weights.numpy()
