"""From a network's output to people in each of its cells, in torch."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ifckt_ray.model.devices import float32_math
from ifckt_ray.model.network import Network
from ifckt_ray.model.spec import Spec


class Density(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> Tensor:
        """Return the people in each of the network's own cells, [B, rows, columns], for RGB images [B, H, W, 3]."""
        spec = self.network.spec
        with float32_math(images.device):
            density = self.network(images)[:, 0] / spec.density_scale * _has_contrast(images.float(), spec)
        # The last row and column of cells may reach past the image, where nobody can be.
        down, across = (_filled(length, spec.stride, images.device) for length in images.shape[1:3])
        return density * down[:, None] * across


def _has_contrast(pixels: Tensor, spec: Spec) -> Tensor:
    """Return a mask that is False for cells in an area of flat colour, as in a blank frame, black bar or privacy mask.

    The network's output is small there but never zero, and over a whole frame it would add up to several people.
    """

    def greatest_nearby(channels: Tensor) -> Tensor:
        # These two pools equal one square pool. ONNX Runtime vectorises a pool only if it steps across by 1 or 2.
        by_strip = F.max_pool2d(channels, (spec.stride, 2), ceil_mode=True)
        by_cell = F.max_pool2d(by_strip, (1, spec.stride // 2), ceil_mode=True)
        return F.max_pool2d(by_cell, spec.flat_cells, 1, spec.flat_cells // 2)

    channels = pixels.permute(0, 3, 1, 2)
    return (greatest_nearby(channels) + greatest_nearby(-channels)).amax(1) > spec.flat_levels


def _filled(length: int, stride: int, device: torch.device) -> Tensor:
    """Return the fraction of each cell, along one side, that lies within the image."""
    return ((length - torch.arange(0, length, stride, device=device)) / stride).clamp(max=1)
