"""Generated crowds, in the ``points.csv`` layout, for the demo and the tests.

People are a dark head over a coloured body, larger towards the bottom. The two looks are the domain gap.
"""

from dataclasses import dataclass, replace

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from ifckt_ray.data.drawing import encoded
from ifckt_ray.runs.outputs import not_ours
from ifckt_ray.runs.tables import to_csv
from ifckt_ray.utils import Location

SIZE = (192, 128)
MAX_PEOPLE = 70


@dataclass(frozen=True)
class Look:
    ground: tuple[int, int, int]
    variety: float
    """How much the ground colour varies between scenes: photos come from many places, a camera's frames from one."""
    tint: tuple[float, float, float]
    blur: float
    noise: float
    size: float = 1
    """The size of the people."""


DAY = Look(ground=(180, 175, 170), variety=40, tint=(1.0, 1.0, 1.0), blur=0.3, noise=2)
DUSK = Look(ground=(165, 170, 175), variety=0, tint=(0.8, 0.82, 0.95), blur=0.6, noise=5)
FAR_DUSK = replace(DUSK, blur=0.3, noise=2, size=0.4)


def scene(look: Look, rng: np.random.Generator) -> tuple[Image.Image, np.ndarray]:
    """Generate an image and its head points."""
    ground = look.ground + look.variety * rng.uniform(-1, 1, 3)
    patches = (ground + rng.normal(0, 12, (4, 6, 1))).clip(0, 255).astype(np.uint8)
    image = Image.fromarray(patches).resize(SIZE, Image.Resampling.BICUBIC)
    draw = ImageDraw.Draw(image)
    heads = rng.uniform((0, 0), SIZE, (rng.integers(MAX_PEOPLE + 1), 2)).round(1)
    radii = look.size * (2 + 1.5 * heads[:, 1] / SIZE[1])
    for (x, y), r in zip(heads, radii, strict=True):
        draw.rounded_rectangle((x - r, y + r, x + r, y + 4 * r), 2, tuple(rng.integers(90, 230, 3).tolist()))
    for (x, y), r in zip(heads, radii, strict=True):
        draw.ellipse((x - r, y - r, x + r, y + r), tuple(rng.integers(15, 55, 3).tolist()))
    pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(look.blur))) * look.tint
    pixels += rng.normal(0, look.noise, pixels.shape)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), heads


def write_scenes(
    root: Location, look: Look, splits: dict[str, int], seed: int, replace: bool = False
) -> dict[str, list[int]]:
    """Write the given number of scenes into each split's folder, and ``points.csv``. Return the scenes' counts."""
    rng = np.random.default_rng(seed)
    rows: list[tuple[object, ...]] = []
    counts: dict[str, list[int]] = {split: [] for split in splits}
    files: dict[Location, bytes] = {}
    for split, images in splits.items():
        for number in range(images):
            name = f"{split}/{number:04d}.png"
            image, heads = scene(look, rng)
            files[root / name] = encoded(image, "PNG")
            rows += [(name, x, y) for x, y in heads.tolist()] or [(name, "", "")]
            counts[split].append(len(heads))
    files[root / "points.csv"] = to_csv(("image", "x", "y"), rows).encode()
    others = [file for file, content in files.items() if file.is_file() and file.read() != content]
    if others and not replace:
        raise not_ours(others[0], len(others) - 1)
    for file, content in files.items():
        file.write(content)
    return counts
