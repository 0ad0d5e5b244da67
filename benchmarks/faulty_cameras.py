"""What a frame looks like when its camera fails, and when only its scene changes. Strengths are random."""

from collections.abc import Callable
from itertools import product

import numpy as np
from PIL import Image, ImageFilter, ImageOps

Change = Callable[[Image.Image, np.random.Generator], Image.Image]


def panned(frame: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Turn the camera by 8% to 40% of its view, in any direction. What comes into view mirrors the frame's edge."""
    return _shifted(frame, rng.uniform(0.08, 0.4), rng.uniform(0, 2 * np.pi))


def shaken(frame: Image.Image, rng: np.random.Generator) -> Image.Image:
    return _shifted(frame, rng.uniform(0, 0.015), rng.uniform(0, 2 * np.pi))


def zoomed(frame: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Enlarge any part of the view by 1.25 to 2."""
    side = 1 / rng.uniform(1.25, 2)
    corner = rng.uniform(0, 1 - side, 2)
    box = np.concatenate([corner, corner + side]) * (2 * frame.size)
    return frame.resize(frame.size, Image.Resampling.BICUBIC, tuple(box))


def rolled(frame: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Turn the camera about its axis by 10 to 30 degrees."""
    margin = max(frame.size) // 4
    turned = _padded(frame, margin).rotate(rng.choice([-1, 1]) * rng.uniform(10, 30), Image.Resampling.BILINEAR)
    return ImageOps.crop(turned, margin)


def turned_away(frame: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Show a view with the same light and the same kind of things, but none of them in its place."""
    return frame.rotate(180)


def defocused(frame: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Blur with a standard deviation of 0.4% to 1.5% of the longer side."""
    return frame.filter(ImageFilter.GaussianBlur(rng.uniform(0.004, 0.015) * max(frame.size)))


def darkened(frame: Image.Image, rng: np.random.Generator) -> Image.Image:
    return _lit(frame, rng.uniform(0.02, 0.2), 1, rng)


def at_dusk(frame: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Dim the frame as `benchmarks.cameras.dimmed` does."""
    return _lit(frame, np.array([0.45, 0.5, 0.6]), 1.5, rng)


def brightened(frame: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Switch on lamps, which make each part of the view 1 to 2 times as bright."""
    lamps = Image.fromarray(rng.uniform(1, 2, (3, 3)).astype(np.float32)).resize(frame.size, Image.Resampling.BICUBIC)
    return _lit(frame, np.asarray(lamps)[..., None], 1, rng)


def as_sub_stream(frame: Image.Image, rng: np.random.Generator) -> Image.Image:
    return ImageOps.contain(frame, (352, 352))


def crowded(frame: Image.Image, rng: np.random.Generator, crowd: Image.Image) -> Image.Image:
    """Cover the lower 60% to 100% of the view with copies of the lower half of a photo of a crowd."""
    height, covered = round(rng.uniform(0.6, 1) * frame.height), frame.copy()
    people = ImageOps.contain(crowd.crop((0, crowd.height // 2, *crowd.size)), frame.size)
    for corner in product(
        range(0, frame.width, people.width), range(frame.height - height, frame.height, people.height)
    ):
        covered.paste(people, corner)
    return covered


def _shifted(frame: Image.Image, share: float, angle: float) -> Image.Image:
    x, y = (share * np.array([np.cos(angle), np.sin(angle)]) * frame.size).round().astype(int).tolist()
    margin = max(abs(x), abs(y))
    return _padded(frame, margin).crop((margin + x, margin + y, margin + x + frame.width, margin + y + frame.height))


def _padded(frame: Image.Image, margin: int) -> Image.Image:
    return Image.fromarray(np.pad(np.asarray(frame), ((margin, margin), (margin, margin), (0, 0)), "reflect"))


def _lit(frame: Image.Image, factor: float | np.ndarray, gamma: float, rng: np.random.Generator) -> Image.Image:
    light = (np.asarray(frame, np.float32) / 255) ** gamma * np.float32(255 * factor)
    noise = 2 * rng.standard_normal((frame.height, frame.width, 1), np.float32)
    return Image.fromarray((light + noise).round().clip(0, 255).astype(np.uint8))
