"""Resize images in torch."""

import torch
import torch.nn.functional as F
from torch import Tensor


def resize(images: Tensor, height: int, width: int) -> Tensor:
    """Resize images [B, H, W, 3] bilinearly. The result is uint8."""
    pixels = F.interpolate(images.permute(0, 3, 1, 2).float(), (height, width), mode="bilinear")
    return pixels.round().to(torch.uint8).permute(0, 2, 3, 1)
