"""The losses of IF-CKT, Eq. 2-20, as pure functions.

Each adversarial loss is the critic's loss: minimising it trains the critic. Features that must *fool* the
critic reach it through `reverse`, so the same backward pass moves them the other way.

Every loss is a mean over images of a value that depends on one image, or one source-target pair. The mean of
the workers' gradients is therefore the whole batch's gradient, however many workers share it.

Shapes: B images, C channels, a map of H x W cells. Features are [B, C, H, W]; densities [B, 1, H, W].
"""

import math
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

Discriminator = Callable[[Tensor], Tensor]
"""[B, C, H, W] to logits [B, 1, H, W]."""
Estimator = Callable[[Tensor, Tensor], Tensor]
"""Two sets of paired samples, [B, S, C] each, to scores [B, S]."""
Distance = Callable[[Tensor, Tensor], Tensor]
"""A predicted and a true density to one distance for each cell."""

Weights = Tensor | float
"""How much each cell counts, [B, 1, H, W]."""

EPSILON = 1e-3
"""Added to densities before they are divided."""
SQUARE = 4
"""Cells along the side of a square of `pooled_deviance`."""


class _Reverse(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        return x.view_as(x)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return -gradient


def reverse(x: Tensor) -> Tensor:
    """Return `x` unchanged, but negate its gradient (a gradient reversal layer)."""
    return _Reverse.apply(x)


def _per_image(values: Tensor) -> Tensor:
    return values.flatten(1).mean(1)


def _cross_entropy(logits: Tensor, label: int) -> Tensor:
    """Return each cell's binary cross entropy against one label."""
    return F.softplus(-logits if label else logits)


def likeness(source: Tensor, target: Tensor) -> Tensor:
    """Return the cell weights for alignment: ``(lesser / greater)²`` of two densities, without a gradient.

    A pair of cells has a high weight only if both hold a similar number of people. The losses then see the same
    mix of densities in both domains, so making the target look more crowded, or emptier, does not lower them.
    """
    first, second = source.detach() + 10 * EPSILON, target.detach() + 10 * EPSILON
    return (torch.minimum(first, second) / torch.maximum(first, second)).square()


def specific_loss(d1: Discriminator, source: Tensor, target: Tensor, weights: Weights = 1.0) -> Tensor:
    """Eq. 2: ``CE(D1(source), 0) + CE(D1(target), 1)``. D1 and the specific features both lower it."""
    return (weights * (_cross_entropy(d1(source), 0) + _cross_entropy(d1(target), 1))).mean()


def invariant_loss(d2: Discriminator, source: Tensor, target: Tensor, weights: Weights = 1.0) -> Tensor:
    """Eq. 3: the same cross entropy, on the invariant features. D2 lowers it; the features raise it."""
    return specific_loss(d2, reverse(source), reverse(target), weights)


def mutual_information_loss(mine: Estimator, specific: Tensor, invariant: Tensor, shuffle: Tensor) -> Tensor:
    """Eq. 4's L_mi: minus the Donsker-Varadhan bound, ``mean T(s, i) − log mean exp T(s, shuffled i)``.

    The estimator T raises the bound; the features lower it. An image's cells are its samples, and `shuffle`
    is a permutation of them, [H * W].
    """
    first, second = (reverse(features).float().flatten(2).mT for features in (specific, invariant))
    joint = mine(first, second).mean(1)
    apart = mine(first, second[:, shuffle]).logsumexp(1) - math.log(len(shuffle))
    return (apart - joint).mean()


def feature_bridge_loss(source: Tensor, bridge: Tensor, target: Tensor, weights: Weights = 1.0) -> Tensor:
    """Eq. 13, L_f: the mean squared distance of f_s and of f_t from f_m."""
    return (weights * (squared_error(source, bridge) + squared_error(target, bridge))).mean()


def density_bridge_loss(
    d_inv: Discriminator, source: Tensor, bridge: Tensor, target: Tensor, weights: Weights = 1.0
) -> Tensor:
    """Eq. 14, L_p: ``sum over k in (s, t) of CE(D_inv(p_k), 1) + CE(D_inv(p_m), 0)``.

    D_inv lowers it; all three densities raise it.
    """
    p_s, p_m, p_t = (d_inv(reverse(density)) for density in (source, bridge, target))
    return (weights * (_cross_entropy(p_s, 1) + _cross_entropy(p_t, 1) + 2 * _cross_entropy(p_m, 0))).mean()


def squared_error(predicted: Tensor, true: Tensor) -> Tensor:
    return (predicted - true).square()


def poisson_deviance(predicted: Tensor, true: Tensor) -> Tensor:
    """Return ``2 (p − t + t log(t / p))``: near t, the squared error over t. The mean still minimises it.

    The squared error is dominated by the densest cells, and hardly penalises faint noise that sums to many people.
    """
    p, t = predicted + EPSILON, true + EPSILON
    return 2 * (p - t + t * (t / p).log())


def pooled_deviance(predicted: Tensor, true: Tensor) -> Tensor:
    """Add to each cell's deviance that of the mean of its square, which does not mind a head being a cell off.

    Crowded crops are weighted down. They would rule the gradient, and leave a haze over empty ground.
    """
    squares = poisson_deviance(*(F.avg_pool2d(one, SQUARE, ceil_mode=True) for one in (predicted, true)))
    spread = F.interpolate(squares, scale_factor=SQUARE)[..., : true.shape[-2], : true.shape[-1]]
    return (poisson_deviance(predicted, true) + SQUARE * spread) / (1 + true.mean((1, 2, 3), keepdim=True))


DISTANCES: dict[str, Distance] = {"squared": squared_error, "poisson": poisson_deviance, "pooled": pooled_deviance}


def density_loss(distance: Distance, predicted: Tensor, true: Tensor) -> Tensor:
    """Eq. 19's L_den, on the decoded source density."""
    return distance(predicted, true).mean()


def pseudo_label_loss(distance: Distance, predicted: Tensor, pseudo: Tensor, weights: Tensor) -> Tensor:
    """Eq. 17: the distance from the pseudo-labels. `weights` [B] picks the confident images."""
    return (weights * _per_image(distance(predicted, pseudo))).mean()


def pseudo_adversarial_loss(d_spe: Discriminator, predicted: Tensor, pseudo: Tensor, weights: Tensor) -> Tensor:
    """Eq. 18: ``CE(D_spe(predicted), 1) + CE(D_spe(pseudo), 0)``. `weights` [B] picks the uncertain images.

    D_spe lowers it; the predictions raise it.
    """
    cells = _cross_entropy(d_spe(reverse(predicted)), 1) + _cross_entropy(d_spe(pseudo), 0)
    return (weights * _per_image(cells)).mean()
