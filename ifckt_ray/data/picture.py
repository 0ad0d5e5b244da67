"""A frame's pixels, at whichever size they are needed. `decoding.py` has the kind that comes from a video."""

import math
from abc import ABC, abstractmethod

import numpy as np
from PIL import Image

from ifckt_ray.runs.appearance import Look

Size = tuple[int, int]


class Picture(ABC):
    size: Size
    """The width and the height, as it is displayed."""

    @property
    @abstractmethod
    def image(self) -> Image.Image:
        """All of it, in RGB. For a video's frame this is slow, so ask for it only if `pixels` will not do."""

    @abstractmethod
    def pixels(self, size: Size) -> np.ndarray:
        """Return it in RGB at this size, [height, width, 3], made in the fastest way that averages what it shrinks."""

    @abstractmethod
    def look(self) -> Look:
        """Return what tells its camera from others."""


class Still(Picture):
    """The picture of an RGB image."""

    def __init__(self, image: Image.Image) -> None:
        self._image, self.size = image, image.size

    @property
    def image(self) -> Image.Image:
        return self._image

    def pixels(self, size: Size) -> np.ndarray:
        samples = math.ceil(max(self.size[0] / size[0], self.size[1] / size[1]))
        if samples == 1:
            return np.asarray(self.image.resize(size, Image.Resampling.BILINEAR))
        # Pillow's filters are slow at any ratio but a whole one. So repeat some rows and columns to make it whole.
        box = (2**-14, 2**-14, *self.size)  # a sample between two pixels takes the second, as in an exported graph
        repeated = self.image.resize((samples * size[0], samples * size[1]), Image.Resampling.NEAREST, box)
        return np.asarray(repeated.reduce(samples))

    def look(self) -> Look:
        return Look.of(self.image)
