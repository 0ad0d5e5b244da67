"""The part of an image in which people are counted."""

import io
import posixpath
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import PurePosixPath
from typing import NamedTuple, Self

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from ifckt_ray.config.schema import STRIDE
from ifckt_ray.data.images import decode
from ifckt_ray.errors import UserError
from ifckt_ray.storage import Location

REGION_FILE = "roi.png"
SHAPE_TOLERANCE = 0.02


@dataclass(frozen=True)
class Region:
    png: bytes
    """White where people count. It fits any image of its shape, whatever the size."""
    origin: str = "the region"

    @classmethod
    def of(cls, mask: np.ndarray, origin: str) -> Self:
        """Where a grey, RGB or RGBA array is neither black nor transparent."""
        channels = np.atleast_3d(mask) != 0
        inside = channels[..., :3].any(2) & channels[..., 3:].all(2)
        if inside.ndim != 2 or not inside.any():
            raise UserError(f"{origin} leaves nothing to count. Make the region white, and the rest black.")
        content = io.BytesIO()
        Image.fromarray(inside).save(content, "PNG")
        return cls(content.getvalue(), origin)

    @classmethod
    def read(cls, file: Location) -> Self:
        return cls.of(np.asarray(decode(file.reach().read(), str(file), _upright_unscaled)), str(file))

    def mask(self, size: tuple[int, int]) -> Image.Image:
        """Greys from 0 to 255, of this width and height."""
        mask = decode(self.png, self.origin, lambda image: image.convert("L"))
        if not same_shape(size, mask.size):
            raise UserError(
                f"{self.origin} is {mask.width} x {mask.height}, and the image of another shape, {size[0]} x {size[1]}."
            )
        return mask.resize(size, Image.Resampling.BOX)

    def cells(self, size: tuple[int, int]) -> np.ndarray:
        """The share of each cell of a density map that lies within."""
        return np.asarray(self.mask(size).convert("F").reduce(STRIDE)) / 255

    def holds(self, points: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """A point outside the image goes by the nearest pixel."""
        x, y = points.clip(0, np.array(size) - 1).astype(int).T
        return np.asarray(self.mask(size))[y, x] >= 128


class Outline(NamedTuple):
    """A region as a polygon, in the pixels of an image whose size is not yet known."""

    corners: np.ndarray
    origin: str

    def region(self, size: tuple[int, int]) -> Region:
        mask = Image.new("1", size)
        if len(self.corners) > 2:
            ImageDraw.Draw(mask).polygon(self.corners.ravel().tolist(), fill=1)
        return Region.of(np.asarray(mask), self.origin)


def same_shape(first: tuple[int, int], second: tuple[int, int]) -> bool:
    """Whether one could be the other, resized."""
    return abs(first[0] * second[1] / (first[1] * second[0]) - 1) <= SHAPE_TOLERANCE + 1 / min(*first, *second)


def is_region_file(name: str) -> bool:
    return posixpath.basename(name).lower() == REGION_FILE


def regions_among(root: Location, names: Collection[str], images: Iterable[str]) -> dict[str, Region]:
    """For each of `images`, the ``roi.png`` in the nearest folder on its path, if `names` has one."""
    files = {PurePosixPath(name).parent: root / name for name in names if is_region_file(name)}
    read = cache(Region.read)
    nearest = {image: next(filter(None, map(files.get, PurePosixPath(image).parents)), None) for image in images}
    return {image: read(file) for image, file in nearest.items() if file}


def _upright_unscaled(image: Image.Image) -> Image.Image:
    """Of 16 bits, a 1 must not become 0."""
    image = ImageOps.exif_transpose(image)
    return image if image.mode.startswith("I") else image.convert("RGBA")
