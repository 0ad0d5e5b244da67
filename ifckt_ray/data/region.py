"""The part of an image in which people are counted."""

import io
import os
import posixpath
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import PurePosixPath
from typing import NamedTuple, Self

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from ifckt_ray.config.schema import STRIDE
from ifckt_ray.data.images import decode
from ifckt_ray.utils import Location, UserError

REGION_FILE = "roi.png"
_SPELLINGS = [f"{stem}.{suffix}" for stem in ("roi", "ROI", "Roi") for suffix in ("png", "PNG")]
SHAPE_TOLERANCE = 0.02


@dataclass(frozen=True)
class Region:
    png: bytes
    """A mask, white where people are counted. It fits any image of the same aspect ratio, whatever the size."""
    origin: str = "the region"

    @classmethod
    def of(cls, mask: np.ndarray, origin: str) -> Self:
        """Make a region of the pixels of a grey, RGB or RGBA array that are neither black nor transparent."""
        channels = np.atleast_3d(mask)
        if channels.ndim != 3 or not channels.size:
            raise UserError(f"{origin} must be height x width, with channels last if it has any: {mask.shape}.")
        colour = channels[..., :3].max(2)
        inside = _bright(colour) & _bright(channels[..., 3:]).all(2)
        if not inside.any():
            raise UserError(f"{origin} leaves nothing to count. Make the region white, and the rest black.")
        if inside.all() and colour.min() < colour.max() / 2:
            raise UserError(f"{origin} is nowhere black, so it leaves nothing out. Make its dark part black.")
        content = io.BytesIO()
        Image.fromarray(inside).save(content, "PNG")
        return cls(content.getvalue(), origin)

    @classmethod
    def read(cls, file: Location) -> Self:
        return cls.of(np.asarray(decode(file.reachable().read(), str(file), _upright_unscaled)), str(file))

    def mask(self, size: tuple[int, int]) -> Image.Image:
        """Return the mask resized to this (width, height), as grey levels from 0 to 255."""
        mask = decode(self.png, self.origin, lambda image: image.convert("L"))
        if not same_shape(size, mask.size):
            raise UserError(
                f"{self.origin} is {mask.width} x {mask.height}, and the image of another shape, "
                f"{size[0]} x {size[1]}. If the mask is for other images, move it nearer to those."
            )
        return mask.resize(size, Image.Resampling.BOX)

    def cells(self, size: tuple[int, int]) -> np.ndarray:
        """Return the fraction of each density map cell that lies within the region."""
        return np.asarray(self.mask(size).convert("F").reduce(STRIDE)) / 255

    def pixels(self, size: tuple[int, int]) -> np.ndarray:
        """Return which pixels [height, width] of an image of this size lie within the region."""
        return np.asarray(self.mask(size)) >= 128

    def holds(self, points: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """Return which points lie within the region. For a point outside the image, use the nearest pixel."""
        x, y = points.clip(0, np.array(size) - 1).astype(int).T
        return self.pixels(size)[y, x]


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
    """Return whether two sizes have the same aspect ratio, within a tolerance."""
    return abs(first[0] * second[1] / (first[1] * second[0]) - 1) <= SHAPE_TOLERANCE + 1 / min(*first, *second)


def is_region_file(name: str) -> bool:
    return posixpath.basename(name).lower() == REGION_FILE


class RegionFinder:
    """Find a file's region: the ``roi.png`` in the nearest folder above it, whichever path was given for the file."""

    def __init__(self) -> None:
        self._masks: dict[Location, Location | None] = {}
        self._read = cache(Region.read)

    def learn(self, root: Location, names: Collection[str]) -> None:
        """Cache the masks in a listing of `root`, which saves a storage request for each folder in it."""
        folders = {folder for name in names for folder in PurePosixPath(name).parents}
        self._masks |= {root / str(folder) if folder.parts else root: None for folder in folders}
        self._masks |= {(root / name).parent: root / name for name in names if is_region_file(name)}

    def of(self, file: Location) -> Region | None:
        """Return a file's region. Search above its real path, then above the given path, then above both."""
        real, given = file.real().above(), file.above()
        folders = sorted(real + given, key=lambda folder: folder in real and folder in given)
        mask = next(filter(None, map(self._mask_in, folders)), None)
        return self._read(mask) if mask else None

    def _mask_in(self, folder: Location) -> Location | None:
        if folder not in self._masks:
            self._masks[folder] = None
            with suppress(UserError):  # a bucket's policy may hide the folders above the user's own
                masks = (folder / name for name in _SPELLINGS)  # include a broken link, so that reading it reports it
                self._masks[folder] = next((one for one in masks if one.is_file() or os.path.islink(one.uri)), None)
        return self._masks[folder]


def _bright(levels: np.ndarray) -> np.ndarray:
    """Return which pixels are not black. Ignore near-black noise from editors and JPEG, but keep 1 in a 0/1 mask."""
    white = levels.max(initial=0)
    return levels > (white / 8 if white >= 128 or levels.dtype.kind == "f" else 0)


def _upright_unscaled(image: Image.Image) -> Image.Image:
    """Turn a mask upright without scaling it to 8 bits, which would turn a 16-bit value of 1 into 0."""
    image = ImageOps.exif_transpose(image)
    return image if image.mode.startswith(("I", "F")) else image.convert("RGBA")
