"""Random training crops. One `View` transforms both the pixels and the head points, so they stay aligned."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image, ImageEnhance

from ifckt_ray.config.schema import STRIDE, Data
from ifckt_ray.data.density import between_edges, density_map, head_widths
from ifckt_ray.data.images import cap_factor
from ifckt_ray.data.region import Region
from ifckt_ray.data.sample import inside

PADDING = (124, 116, 104)
"""ImageNet's mean colour, which is about zero once normalised."""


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

    @classmethod
    def draw(
        cls,
        image: Image.Image,
        settings: Data,
        rng: np.random.Generator,
        evenly: bool = False,
        scale: float | None = None,
    ) -> Self:
        """Sample a random crop that fits in the image. Such crops seldom show the image's edges.

        With `evenly`, centre the crop anywhere and then move it inside. A camera's farthest crowd is at the top edge,
        and only such crops have counts that add up like those of whole images. With a camera's `scale`, show the image
        as it will be counted: no zoom or jitter, and a start on a whole pixel, because resampling blurs.
        """
        zoom, jitter = (1, 0) if scale else (settings.zoom, settings.jitter)
        factor = cap_factor(image, settings.max_size, scale or 1) * zoom ** rng.uniform(-1, 1)
        whole = np.array(image.size)
        extent = np.minimum(settings.crop / factor, whole)
        overhang = extent / 2 if evenly else 0
        corner = rng.uniform(-overhang, whole - extent + overhang)
        corner = (corner.round() if scale else corner).clip(0, whole - extent)
        return cls(
            box=(*corner.tolist(), *np.minimum(corner + extent, whole).tolist()),
            size=tuple((extent * factor).round().clip(1, settings.crop).astype(int).tolist()),
            side=settings.crop,
            flip=bool(rng.integers(2)),
            colour=tuple((1 + jitter * rng.uniform(-1, 1, 3)).tolist()),
        )

    def pixels(self, image: Image.Image) -> np.ndarray:
        """Return the crop's pixels, [side, side, 3], padded below and to the right."""
        crop = image.resize(self.size, Image.Resampling.BILINEAR, self.box)
        if self.flip:
            crop = crop.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        enhancers = ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color
        for enhancer, factor in zip(enhancers, self.colour, strict=True):
            crop = enhancer(crop).enhance(factor)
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
