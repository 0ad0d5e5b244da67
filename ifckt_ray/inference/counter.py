"""A trained model, ready to count images of any size."""

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image

from ifckt_ray.config.schema import STRIDE
from ifckt_ray.data.images import cap_factor, decode, from_array, resized, upright_rgb
from ifckt_ray.model.file import load_model
from ifckt_ray.model.network import Network
from ifckt_ray.runs.folder import find_model
from ifckt_ray.storage import Location, PathLike

ImageLike = PathLike | Image.Image | np.ndarray

FLAT_CELLS = 5
FLAT_LEVELS = 3


class Counter:
    """Counts people. Get one from `load_counter`."""

    def __init__(self, network: Network) -> None:
        self._network = network

    def count(self, image: ImageLike) -> float:
        """The people in a file (local or ``s3://``), a PIL image, or an RGB or grey array."""
        return float(self.density(image).sum(dtype=np.float64))

    @torch.inference_mode()
    def density(self, image: ImageLike) -> np.ndarray:
        """People in each cell of 8 x 8 pixels, once the image is within the model's size cap."""
        spec = self._network.spec
        picture = _as_picture(image)
        picture = resized(picture, cap_factor(picture, spec.max_size))
        pixels = torch.from_numpy(np.array(picture)).to(self._network.mean.device)
        density = (self._network(pixels[None])[0, 0] * _has_contrast(pixels)).cpu().numpy() / spec.density_scale
        # The last row and column of cells may reach past the image, where nobody can be.
        return (density * np.outer(_filled(picture.height), _filled(picture.width))).astype(np.float32)


def load_counter(model: PathLike, device: str | None = None) -> Counter:
    """Open a ``model.safetensors``, or a run or search folder, local or on S3; on the GPU if there is one."""
    network = load_model(find_model(Location.of(model)))
    return Counter(network.to(device or ("cuda" if torch.cuda.is_available() else "cpu")))


def _as_picture(image: ImageLike) -> Image.Image:
    if isinstance(image, Image.Image):
        return upright_rgb(image)
    if isinstance(image, np.ndarray):
        return from_array(image)
    file = Location.of(image)
    return decode(file.read(), str(file))


def _has_contrast(pixels: torch.Tensor) -> torch.Tensor:
    """False for a cell amid one flat colour, as in a blank frame, a black bar or a privacy mask.

    The network's output is small there but never zero, and over a whole frame it would add up to several people.
    """

    def greatest_nearby(channels: torch.Tensor) -> torch.Tensor:
        return F.max_pool2d(F.max_pool2d(channels, STRIDE, ceil_mode=True), FLAT_CELLS, 1, FLAT_CELLS // 2)

    channels = pixels.permute(2, 0, 1).float()
    return (greatest_nearby(channels) + greatest_nearby(-channels)).amax(0) > FLAT_LEVELS


def _filled(length: int) -> np.ndarray:
    """The share of each cell along a side that lies within the image."""
    return np.minimum(length - np.arange(0, length, STRIDE), STRIDE) / STRIDE
