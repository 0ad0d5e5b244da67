"""Shows a crop as its camera might in poor light. A network that trains on one day's frames has seen no night."""

import numpy as np
from PIL import Image, ImageFilter

DARKEST, SHADE = 0.25, 1.8
"""The least factor on all of a crop, and the largest by which lamps and shadows change a part of it."""
GREY_SHARE, BLURRED_SHARE = 0.3, 0.4
BLUR, NOISE = 1.0, 6.0
"""The largest standard deviations: of the blur in pixels, and of the noise in levels."""


def degraded(crop: Image.Image, rng: np.random.Generator) -> Image.Image:
    if rng.random() < GREY_SHARE:  # as by infrared light
        crop = crop.convert("L").convert("RGB")
    if rng.random() < BLURRED_SHARE:
        crop = crop.filter(ImageFilter.GaussianBlur(rng.uniform(0, BLUR)))
    patches = DARKEST ** rng.random() * SHADE ** rng.uniform(-1, 1, (3, 3))
    light = np.asarray(Image.fromarray(patches.astype(np.float32)).resize(crop.size, Image.Resampling.BICUBIC))
    noise = rng.uniform(0, NOISE) * rng.standard_normal(light.shape, np.float32)
    return Image.fromarray((np.asarray(crop) * light[..., None] + noise[..., None]).clip(0, 255).astype(np.uint8))
