"""Convert pixels to people per cell. This is the counter's whole computation, and the part that is exported."""

from functools import partial
from typing import Protocol

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ifckt_ray.config.schema import STRIDE
from ifckt_ray.inference.resampling import fitted, regrid, resize
from ifckt_ray.inference.tiling import tiled
from ifckt_ray.model.devices import float32_math
from ifckt_ray.model.spec import Spec


class Predicts(Protocol):
    """A `Network`, or anything else that maps images to densities as one does."""

    @property
    def spec(self) -> Spec: ...

    @property
    def device(self) -> torch.device: ...

    def __call__(self, images: Tensor) -> Tensor: ...


class Density(nn.Module):
    def __init__(self, network: Predicts, in_tiles: bool = False) -> None:
        super().__init__()
        self.network, self.in_tiles, self._gain = network, in_tiles, network.spec.gain_correction

    def forward(self, image: Tensor) -> Tensor:
        """Return the density map [H, W] of an RGB image [8H, 8W, 3], uint8, that is within the size cap."""
        return self._gain.applied(self._without_gain(image))

    def _without_gain(self, image: Tensor) -> Tensor:
        spec, (height, width) = self.network.spec, image.shape[:2]
        cells = partial(tiled, self._cells, spec=spec) if self.in_tiles else self._cells
        if spec.stride == STRIDE and spec.scale == 1:
            return cells(image)
        size = fitted(height, width, spec.scale, spec.max_size, multiple=spec.stride)
        return regrid(cells(resize(image[None], *size)[0]), height, width, STRIDE)

    def _cells(self, image: Tensor) -> Tensor:
        """Return the people in each of the network's own cells."""
        spec = self.network.spec
        with float32_math(image.device):
            density = self.network(image[None])[0, 0] / spec.density_scale * _has_contrast(image.float(), spec)
        # The last row and column of cells may reach past the image, where nobody can be.
        down, across = (_filled(length, spec.stride, image.device) for length in image.shape[:2])
        return density * down[:, None] * across


def _has_contrast(pixels: Tensor, spec: Spec) -> Tensor:
    """Return a mask that is False for cells in an area of flat colour, as in a blank frame, black bar or privacy mask.

    The network's output is small there but never zero, and over a whole frame it would add up to several people.
    """

    def greatest_nearby(channels: Tensor) -> Tensor:
        by_cell = F.max_pool2d(channels, spec.stride, ceil_mode=True)
        return F.max_pool2d(by_cell, spec.flat_cells, 1, spec.flat_cells // 2)

    channels = pixels.permute(2, 0, 1)[None]
    return (greatest_nearby(channels) + greatest_nearby(-channels))[0].amax(0) > spec.flat_levels


def _filled(length: int, stride: int, device: torch.device) -> Tensor:
    """Return the fraction of each cell, along one side, that lies within the image."""
    return (length - torch.arange(0, length, stride, device=device)).clamp(max=stride) / stride
