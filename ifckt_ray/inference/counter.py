"""A trained model, ready to count images of any size."""

import numpy as np
import torch
from PIL import Image

from ifckt_ray.data.images import cap_factor, decode, from_array, resized, upright_rgb
from ifckt_ray.data.region import Region
from ifckt_ray.inference.density import Density
from ifckt_ray.inference.tiling import tiled
from ifckt_ray.model.file import load_model
from ifckt_ray.model.network import Network
from ifckt_ray.runs.folder import find_model
from ifckt_ray.storage import Location, PathLike

ImageLike = PathLike | Image.Image | np.ndarray
RegionLike = PathLike | np.ndarray | Region | None


class Counter:
    """Counts people. Get one from `load_counter`."""

    def __init__(self, network: Network) -> None:
        self._density, self._device, self._max_size = Density(network), network.mean.device, network.spec.max_size

    def count(self, image: ImageLike, roi: RegionLike = None) -> float:
        """The people in a file (local or ``s3://``), a PIL image, or an RGB or grey array.

        With `roi`, a mask as a file or an array, only those where it is not zero.
        """
        return float(self.density(image, roi).sum(dtype=np.float64))

    @torch.inference_mode()
    def density(self, image: ImageLike, roi: RegionLike = None) -> np.ndarray:
        """People in each cell of 8 x 8 pixels, once the image is within the model's size cap."""
        picture = _as_picture(image)
        picture = resized(picture, cap_factor(picture, self._max_size))
        within = 1 if roi is None else _as_region(roi).cells(picture.size)
        density = tiled(self._density, torch.from_numpy(np.array(picture)).to(self._device))
        return (density.cpu().numpy() * within).astype(np.float32)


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


def _as_region(roi: PathLike | np.ndarray | Region) -> Region:
    if isinstance(roi, np.ndarray):
        return Region.of(roi, "roi")
    return roi if isinstance(roi, Region) else Region.read(Location.of(roi))
