"""The PyTorch engine. It runs a ``model.safetensors``, or a network that is in memory."""

from collections.abc import Callable, Collection
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ifckt_ray.inference.engines.density import Density
from ifckt_ray.inference.resampling import resize
from ifckt_ray.model.counting_spec import CountingSpec
from ifckt_ray.model.devices import counting_device
from ifckt_ray.model.file import open_model
from ifckt_ray.model.network import Network
from ifckt_ray.utils import Location, log

GPU_BATCH_SIZE = 8


class TorchEngine:
    """An `Engine`. It computes on the device where the network is."""

    def __init__(self, network: Network, sha256: str = "", seen: Collection[str] = ()) -> None:
        self.spec: CountingSpec = network.spec
        self.sha256, self.seen, self._density = sha256, seen, Density(network)

    @property
    def batch_size(self) -> int:
        return 1 if self._density.network.device.type == "cpu" else GPU_BATCH_SIZE

    def to(self, device: str | None, warn: Callable[[str], None] = log.warning, threads: int | None = None) -> Self:
        """torch has one number of threads for the whole process, so `threads` applies to all of its work."""
        self._density.to(counting_device(device, warn))
        if threads:
            torch.set_num_threads(threads)
        return self

    def density(self, pixels: np.ndarray) -> np.ndarray:
        return self.densities(pixels[None])[0]

    @torch.inference_mode()
    def densities(self, batch: np.ndarray) -> np.ndarray:
        return self._density(self._tensor(batch)).cpu().numpy()

    def resize(self, pixels: np.ndarray, height: int, width: int) -> np.ndarray:
        return resize(self._tensor(pixels)[None], height, width)[0].cpu().numpy()

    def _tensor(self, pixels: np.ndarray) -> Tensor:
        return torch.tensor(pixels, device=self._density.network.device)  # a copy, as the pixels may be read-only


def load(file: Location) -> TorchEngine:
    network, made, sha256 = open_model(file)
    return TorchEngine(network, sha256, {*made.trained_on, *made.judged_on})
