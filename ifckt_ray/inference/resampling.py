"""Resize images, and move densities between grids. The sizes use integer arithmetic only, so that they export."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor


def resize(images: Tensor, height: int, width: int) -> Tensor:
    """Resize images [B, H, W, 3] bilinearly. The result is uint8."""
    pixels = F.interpolate(images.permute(0, 3, 1, 2).float(), (height, width), mode="bilinear")
    return pixels.round().to(torch.uint8).permute(0, 2, 3, 1)


def fitted(height: int, width: int, scale: float, max_size: int, multiple: int = 1) -> tuple[Any, Any]:
    """Return the size after enlarging by `scale`, or as far as `max_size` allows, to the nearest `multiple`."""
    longest = torch.sym_max(height, width)
    wanted = torch.sym_min(longest * round(100 * scale) // 100, max_size)
    rows, columns = ((2 * side * wanted + longest * multiple) // (2 * longest * multiple) for side in (height, width))
    return multiple * torch.sym_max(rows, 1), multiple * torch.sym_max(columns, 1)


def regrid(density: Tensor, height: int, width: int, stride: int = 1) -> Tensor:
    """Resample a density that covers `height` x `width` pixels to cells of `stride`, and keep its total.

    Each cell is divided among the new cells that it overlaps. The last new cells may reach past the edge.
    """

    def shares(old: int, length: int) -> Tensor:
        pixels = torch.arange(0, length + stride, stride, device=density.device).clamp(max=length)
        edges = pixels[:, None] * old / pixels[-1]
        before = (edges - torch.arange(old, device=density.device)).clamp(0, 1)
        return before[1:] - before[:-1]

    return shares(density.shape[-2], height) @ density @ shares(density.shape[-1], width).T
