"""Convert pixels to people per cell. This is the counter's whole computation, and the part that is exported."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ifckt_ray.config.schema import STRIDE
from ifckt_ray.model.network import Network
from ifckt_ray.model.spec import Spec


class Density(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> Tensor:
        """Return the density map [H, W] of an RGB image [8H, 8W, 3], uint8."""
        pixels, spec = image.float(), self.network.spec
        density = self.network(pixels[None])[0, 0] / spec.density_scale * _has_contrast(pixels, spec)
        # The last row and column of cells may reach past the image, where nobody can be.
        return density * _filled(image.shape[0], image.device)[:, None] * _filled(image.shape[1], image.device)


def _has_contrast(pixels: Tensor, spec: Spec) -> Tensor:
    """Return a mask that is False for cells in an area of flat colour, as in a blank frame, black bar or privacy mask.

    The network's output is small there but never zero, and over a whole frame it would add up to several people.
    """

    def greatest_nearby(channels: Tensor) -> Tensor:
        return F.max_pool2d(F.max_pool2d(channels, STRIDE, ceil_mode=True), spec.flat_cells, 1, spec.flat_cells // 2)

    channels = pixels.permute(2, 0, 1)[None]
    return (greatest_nearby(channels) + greatest_nearby(-channels))[0].amax(0) > spec.flat_levels


def _filled(length: int, device: torch.device) -> Tensor:
    """Return the fraction of each cell, along one side, that lies within the image."""
    return (length - torch.arange(0, length, STRIDE, device=device)).clamp(max=STRIDE) / STRIDE
