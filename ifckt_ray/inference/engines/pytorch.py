"""The PyTorch engine. It runs a ``model.safetensors``, or a network that is in memory."""

from collections.abc import Callable, Collection
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ifckt_ray.inference.resampling import resize
from ifckt_ray.model.counting_spec import CountingSpec
from ifckt_ray.model.devices import counting_device, float32_math
from ifckt_ray.model.file import open_model
from ifckt_ray.model.network import Network
from ifckt_ray.model.spec import Spec
from ifckt_ray.utils import Location, log


class TorchEngine:
    """An `Engine`. It computes on the device where the network is."""

    def __init__(self, network: Network, sha256: str = "", seen: Collection[str] = ()) -> None:
        self.spec: CountingSpec = network.spec
        self.sha256, self.seen, self._density = sha256, seen, Density(network)

    def to(self, device: str | None, warn: Callable[[str], None] = log.warning) -> Self:
        self._density.to(counting_device(device, warn))
        return self

    @torch.inference_mode()
    def density(self, pixels: np.ndarray) -> np.ndarray:
        return self._density(self._tensor(pixels)).cpu().numpy()

    def resize(self, pixels: np.ndarray, height: int, width: int) -> np.ndarray:
        return resize(self._tensor(pixels)[None], height, width)[0].cpu().numpy()

    def _tensor(self, pixels: np.ndarray) -> Tensor:
        return torch.from_numpy(pixels).to(self._density.network.device)


def load(file: Location) -> TorchEngine:
    network, made, sha256 = open_model(file)
    return TorchEngine(network, sha256, {*made.trained_on, *made.judged_on})


class Density(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> Tensor:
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
