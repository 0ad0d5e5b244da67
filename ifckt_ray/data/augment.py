"""Random training crops. One `View` transforms both the pixels and the head points, so they stay aligned."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from PIL import Image, ImageEnhance

from ifckt_ray.config.schema import STRIDE, Data
from ifckt_ray.data.degrading import degraded
from ifckt_ray.data.density import between_edges, density_map, head_widths
from ifckt_ray.data.images import cap_factor
from ifckt_ray.data.region import Region
from ifckt_ray.data.sample import inside

PADDING = (124, 116, 104)
"""ImageNet's mean colour, which is about zero once normalised."""
WANTED_SHARE = 0.5
BRIGHTNESS, TINT, GAMMA, SATURATION = 1.6, 1.2, 1.5, (0.3, 1.3)
"""The largest factors by which another light changes a crop. They span daylight, lamps and dusk."""


@dataclass(frozen=True)
class View:
    box: tuple[float, float, float, float]
    """Left, top, right and bottom, in the image."""
    size: tuple[int, int]
    """The size that the box is resized to: `side` x `side`, unless the image is too small to fill that."""
    side: int
    flip: bool
    colour: tuple[float, float, float]
    """Factors on brightness, contrast and saturation."""
    light: tuple[float, ...] | None = None
    """Factors on red, green and blue, and then a gamma."""
    degrading: int | None = None
    """The seed of its poor light, if it has any."""

    @classmethod
    def draw(cls, image: Image.Image, settings: Data, rng: np.random.Generator, evenly: bool = False) -> Self:
        """Sample a random crop that fits in the image. Such crops seldom show the image's edges.

        With `evenly`, centre the crop anywhere and then move it inside. A camera's farthest crowd is at the top edge,
        and only such crops have counts that add up like those of whole images.
        """
        factor = cap_factor(image, settings.max_size) * settings.zoom ** rng.uniform(-1, 1)
        extent = np.minimum(settings.crop / factor, image.size)
        overhang = extent / 2 if evenly else 0
        view = cls._at(rng.uniform(-overhang, image.size - extent + overhang), factor, image, settings, rng)
        return replace(view, colour=tuple((1 + settings.jitter * rng.uniform(-1, 1, 3)).tolist()))

    @classmethod
    def of_camera(
        cls, image: Image.Image, settings: Data, rng: np.random.Generator, factor: float, wanted: np.ndarray | None
    ) -> Self:
        """Sample a crop of a frame that is resized by `factor`, as it will be when it is counted.

        By default it has no zoom, and starts on a whole pixel, because resampling blurs. Some crops are drawn near
        where the map `wanted` is high, since most of a frame may be bare floor. Some are shown in another light.
        """
        if settings.camera_zoom > 1:
            factor *= settings.camera_zoom ** rng.uniform(-1, 1)
        extent, centre = np.minimum(settings.crop / factor, image.size), rng.uniform(0, image.size)
        if wanted is not None and wanted.sum() > 0 and rng.random() < WANTED_SHARE:
            weights = np.sqrt(wanted.clip(0).ravel(), dtype=np.float64)
            cell = np.unravel_index(rng.choice(wanted.size, p=weights / weights.sum()), wanted.shape)
            centre = (np.add(cell, 0.5) / wanted.shape)[::-1] * image.size + extent * rng.uniform(-0.5, 0.5, 2)
        view = cls._at((centre - extent / 2).round(), factor, image, settings, rng)
        if settings.degrade and rng.random() < settings.degrade:
            view = replace(view, degrading=int(rng.integers(2**31)))
        if rng.random() >= settings.relight:
            return view
        gains = BRIGHTNESS ** rng.uniform(-1, 1) * TINT ** rng.uniform(-1, 1, 3)
        light = (*gains.tolist(), GAMMA ** rng.uniform(-1, 1))
        return replace(view, light=light, colour=(1, 1, rng.uniform(*SATURATION)))

    @classmethod
    def _at(
        cls, corner: np.ndarray, factor: float, image: Image.Image, settings: Data, rng: np.random.Generator
    ) -> Self:
        extent = np.minimum(settings.crop / factor, image.size)
        corner = corner.clip(0, image.size - extent)
        return cls(
            box=(*corner.tolist(), *np.minimum(corner + extent, image.size).tolist()),
            size=tuple((extent * factor).round().clip(1, settings.crop).astype(int).tolist()),
            side=settings.crop,
            flip=bool(rng.integers(2)),
            colour=(1, 1, 1),
        )

    def pixels(self, image: Image.Image) -> np.ndarray:
        """Return the crop's pixels, [side, side, 3], padded below and to the right."""
        crop = image.resize(self.size, Image.Resampling.BILINEAR, self.box)
        if self.flip:
            crop = crop.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        if self.light:
            *gains, gamma = self.light
            levels = 255 * np.outer(gains, np.linspace(0, 1, 256) ** gamma).clip(max=1)
            crop = crop.point(levels.round().astype(int).ravel().tolist())
        enhancers = ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color
        for enhancer, factor in zip(enhancers, self.colour, strict=True):
            crop = crop if factor == 1 else enhancer(crop).enhance(factor)
        if self.degrading is not None:
            crop = degraded(crop, np.random.default_rng(self.degrading))
        canvas = Image.new("RGB", (self.side, self.side), PADDING)
        canvas.paste(crop)
        return np.asarray(canvas)

    def density(self, points: np.ndarray, sigma: float, stride: int = STRIDE) -> np.ndarray:
        """Return the crop's density map, in cells of `stride` pixels. It sums to the number of points in the box."""
        corner = np.array(self.box[:2])
        extent = np.array(self.box[2:]) - corner
        crowd = (points - corner) / extent * self.size
        heads = crowd[inside(points - corner, tuple(extent))]
        widths = head_widths(heads, crowd, sigma)
        if self.flip:
            heads[:, 0] = self.size[0] - heads[:, 0]
        density = density_map(heads, widths, self.size, stride)
        return np.pad(density, [(0, self.side // stride - cells) for cells in density.shape])

    def cropped(self, density: np.ndarray, image: Image.Image, stride: int) -> np.ndarray:
        """Return the crop's part of a map that covers the whole `image`, in cells of `stride` pixels."""
        edges = np.arange(0, self.side + stride, stride)[:, None].clip(max=self.size) / self.size
        left, top, right, bottom = np.divide(self.box, 2 * image.size)
        if self.flip:
            density, left, right = density[:, ::-1], 1 - right, 1 - left
        down, across = top + edges[:, 1] * (bottom - top), left + edges[:, 0] * (right - left)
        return between_edges(density, down, across).astype(np.float32)


def blank_outside(image: Image.Image, region: Region) -> Image.Image:
    """Blank out the image outside `region`. People there have no points, and would teach the model to miss people."""
    return Image.composite(image, Image.new("RGB", image.size, PADDING), region.mask(image.size))
