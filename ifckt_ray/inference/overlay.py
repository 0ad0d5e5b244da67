"""Draw a density map as a heat map over its image, with the outlines of the zones."""

from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image, ImageDraw

from ifckt_ray.config.schema import STRIDE
from ifckt_ray.inference.zones import Size, Zone

MAX_HEAT = 0.5
"""The people per cell at the top of the colour scale. It is fixed, so that overlays can be compared."""
_RAMP = np.array([[40, 60, 255], [0, 220, 200], [255, 240, 0], [255, 30, 0]])


def overlay(image: Image.Image, density: np.ndarray, longest: int = 1280) -> Image.Image:
    """Draw `density` over a copy of `image` that is at most `longest` pixels a side."""
    scale = min(1, longest / max(image.size))
    size = max(1, round(scale * image.width)), max(1, round(scale * image.height))
    return with_heat(image.resize(size, Image.Resampling.BILINEAR), density, image.size)


def with_heat(image: Image.Image, density: np.ndarray, size: Size, top: float = MAX_HEAT) -> Image.Image:
    """Draw the density of a frame of this `size` over a copy of that frame, which may be smaller.

    The density may come from a resized frame, and its last cells may reach past the edge.
    """
    cell = max(*(length / cells for length, cells in zip(size, density.shape[::-1], strict=True)), STRIDE)
    covered = (0, 0, size[0] / cell, size[1] / cell)
    heat = np.asarray(Image.fromarray(density).resize(image.size, Image.Resampling.BICUBIC, covered))
    heat = np.sqrt((heat / top).clip(0, 1))
    colours = np.stack([np.interp(heat, np.linspace(0, 1, len(_RAMP)), channel) for channel in _RAMP.T], axis=-1)
    opacity = (3 * heat - 0.1).clip(0, 0.75)[..., None]
    return Image.fromarray(((1 - opacity) * np.asarray(image) + opacity * colours).astype(np.uint8))


def with_zones(image: Image.Image, zones: Sequence[Zone], size: Size, counts: Mapping[str, float]) -> Image.Image:
    """Draw the zones of a frame of this `size` on a copy of that frame, each with its name and its count."""
    draw, font_size = ImageDraw.Draw(image), max(10, image.width // 28)
    outlines = {zone.name: zone.scaled(size, image.size).corners for zone in zones}
    for corners in outlines.values():
        for colour, width in (("black", 2 + font_size // 8), ("white", font_size // 8)):
            draw.line([*corners, corners[0]], colour, width)
    for name, corners in outlines.items():
        middle, label = tuple(np.mean(corners, 0)), f"{name}: {counts[name]:.1f}"
        draw.text(middle, label, "white", anchor="mm", font_size=font_size, stroke_width=2, stroke_fill="black")
    return image
