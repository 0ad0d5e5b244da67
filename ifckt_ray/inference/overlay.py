"""Draw a density map as a heat map over its image."""

import numpy as np
from PIL import Image

from ifckt_ray.config.schema import STRIDE
from ifckt_ray.data.drawing import captioned

MAX_HEAT = 0.5
"""The people per cell at the top of the colour scale. It is fixed, so that overlays can be compared."""
_RAMP = np.array([[40, 60, 255], [0, 220, 200], [255, 240, 0], [255, 30, 0]])


def overlay(image: Image.Image, density: np.ndarray, longest: int = 1280) -> Image.Image:
    """Draw `density` over `image`. It may come from a resized image, and its last cells may reach past the edge."""
    scale = min(1, longest / max(image.size))
    size = max(1, round(scale * image.width)), max(1, round(scale * image.height))
    cell = max(*(length / cells for length, cells in zip(image.size, density.shape[::-1], strict=True)), STRIDE)
    covered = (0, 0, image.width / cell, image.height / cell)
    heat = np.asarray(Image.fromarray(density).resize(size, Image.Resampling.BICUBIC, covered))
    heat = np.sqrt((heat / MAX_HEAT).clip(0, 1))
    colours = np.stack([np.interp(heat, np.linspace(0, 1, len(_RAMP)), channel) for channel in _RAMP.T], axis=-1)
    opacity = (3 * heat - 0.1).clip(0, 0.75)[..., None]
    blended = (1 - opacity) * np.asarray(image.resize(size, Image.Resampling.BILINEAR)) + opacity * colours
    return captioned(Image.fromarray(blended.astype(np.uint8)), f"{density.sum():.1f}")
