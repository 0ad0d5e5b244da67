"""Features of a frozen DINOv2-small, computed once and stored as float16.

Shapes: a map of H x W patches of 14 pixels; features [H, W, 1152]; a density [H, W], in people a patch.
"""

import math
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import timm
import torch
from PIL import Image
from torch import Tensor

from ifckt_ray.data.density import density_map, head_widths
from ifckt_ray.data.images import cap_factor
from ifckt_ray.data.sample import inside
from ifckt_ray.data.shards import LabelledImages

ENCODER, BLOCKS = "vit_small_patch14_reg4_dinov2.lvd142m", [5, 8, 11]
PATCH, WINDOW, CHANNELS = 14, 30, 3 * 384
"""Pixels a patch; the most patches along a side that the encoder sees at once; the channels of the three blocks."""
MAX_SIZE, SIGMA = 1024, 8


class View(NamedTuple):
    features: Tensor
    density: Tensor
    """The true one. Of a target, it only judges."""


@cache
def _encoder() -> Any:
    return timm.create_model(ENCODER, pretrained=True, dynamic_img_size=True).eval()


@torch.inference_mode()
def _encode(image: Image.Image) -> Tensor:
    def spans(pixels: int) -> list[slice]:
        patches = pixels // PATCH
        edges = np.linspace(0, patches, math.ceil(patches / WINDOW) + 1).round().astype(int) * PATCH
        return [slice(*bounds) for bounds in pairwise(edges.tolist())]

    def window(pixels: Tensor) -> Tensor:
        maps = _encoder().forward_intermediates(pixels[None], BLOCKS, norm=True, intermediates_only=True)
        return torch.cat(maps, dim=1)[0].permute(1, 2, 0).half()

    mean, std = (torch.tensor(_encoder().pretrained_cfg[name]) for name in ("mean", "std"))
    pixels = ((torch.tensor(np.asarray(image)) / 255 - mean) / std).permute(2, 0, 1)
    rows = [torch.cat([window(pixels[:, y, x]) for x in spans(image.width)], dim=1) for y in spans(image.height)]
    return torch.cat(rows)


def _view(image: Image.Image, points: np.ndarray, box: np.ndarray, zoom: float) -> View:
    """Encode a box of the image, enlarged by about `zoom` so that it holds whole patches."""
    extent = box[2:] - box[:2]
    size = tuple((PATCH * np.maximum(1, (extent * zoom / PATCH).round())).astype(int).tolist())
    crowd = (points - box[:2]) / extent * size
    heads = crowd[inside(crowd, size)]
    density = density_map(heads, head_widths(heads, crowd, SIGMA), size, PATCH)
    return View(_encode(image.resize(size, Image.Resampling.BICUBIC, tuple(box.tolist()))), torch.tensor(density))


def _stored(file: Path, compute: Callable[[], View]) -> View:
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        torch.save(tuple(compute()), file.with_suffix(".tmp"))
        file.with_suffix(".tmp").replace(file)
    return View(*torch.load(file, mmap=True))


def source_crops(images: LabelledImages, folder: Path) -> list[View]:
    """Return two crops of one window from each image: one as it is, and one enlarged 1.4 to 2.6 times."""

    def crop(index: int, enlarged: bool) -> View:
        image, rng = images.image(index), np.random.default_rng([index, enlarged])
        zoom = cap_factor(image, MAX_SIZE) * (rng.uniform(1.4, 2.6) if enlarged else 1)
        zoom = max(zoom, 16 * PATCH / min(image.size))
        extent = np.minimum(WINDOW * PATCH / zoom, image.size)
        corner = rng.uniform(0, image.size - extent)
        box = np.concatenate([corner, np.minimum(corner + extent, image.size)])
        return _view(image, images.points(index), box, zoom)

    places = [(index, enlarged) for index in range(len(images)) for enlarged in (False, True)]
    return [_stored(folder / f"crop-{i}-{int(e)}.pt", lambda: crop(i, e)) for i, e in places]  # noqa: B023


def whole_frames(images: LabelledImages, zoom: float, folder: Path) -> list[View]:
    def frame(index: int) -> View:
        image = images.image(index)
        return _view(image, images.points(index), np.array([0, 0, *image.size]), zoom * cap_factor(image, MAX_SIZE))

    return [_stored(folder / f"frame-{i}-{zoom:g}.pt", lambda: frame(i)) for i in range(len(images))]  # noqa: B023
