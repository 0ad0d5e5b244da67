"""Image files to upright RGB pixels."""

import io
from collections.abc import Callable
from pathlib import PurePosixPath

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from ifckt_ray.errors import UserError

MAX_PIXELS = 250_000_000
SUFFIXES = frozenset(
    {
        ".avif",
        ".bmp",
        ".gif",
        ".jfif",
        ".jp2",
        ".jpe",
        ".jpeg",
        ".jpg",
        ".pbm",
        ".pgm",
        ".png",
        ".pnm",
        ".ppm",
    }
    | {".tga", ".tif", ".tiff", ".webp"}
)
# Pillow goes by content, not by name, and some of its other formats call outside programs.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "JPEG2000", "PPM", "TGA")

if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


def is_clutter(name: str) -> bool:
    """Hidden files and folders, and what macOS adds to archives."""
    return any(part.startswith(".") or part == "__MACOSX" for part in name.split("/"))


def is_image(name: str) -> bool:
    return PurePosixPath(name).suffix.lower() in SUFFIXES


def decode(content: bytes, name: str, convert: Callable[[Image.Image], Image.Image] | None = None) -> Image.Image:
    """Upright and in RGB, unless `convert` makes something else of it."""
    try:
        image = Image.open(io.BytesIO(content), formats=_FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        return (convert or upright_rgb)(image)
    except Image.DecompressionBombError:
        raise UserError(f"{name}: over the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except UnidentifiedImageError:
        raise UserError(f"{name}: {'not an image' if content else 'the file is empty'}") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise UserError(f"{name}: damaged image: {error}") from None


def upright_rgb(image: Image.Image) -> Image.Image:
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # 16 bits, which `convert` would clip instead of scaling
        image = Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8))
    return image if image.mode == "RGB" else image.convert("RGB")


def from_array(array: np.ndarray) -> Image.Image:
    """Grey, RGB or RGBA with channels last: integers to 255, 16 bits, or floats to 1."""
    pixels = array[..., 0] if array.shape[2:] == (1,) else array
    if pixels.ndim not in (2, 3) or pixels.shape[2:] not in ((), (3,), (4,)) or not pixels.size:
        raise UserError(f"An image array must be height x width, with 1, 3 or 4 channels last: {array.shape}.")
    if pixels.dtype != np.uint8:
        white = 1 if pixels.dtype.kind in "fb" else 65535 if pixels.dtype == np.uint16 else 255
        if not 0 <= pixels.min() <= pixels.max() <= white:
            raise UserError(f"An image array of {array.dtype} must lie between 0 and {white}.")
        pixels = (pixels * (255 / white)).round().astype(np.uint8)
    return upright_rgb(Image.fromarray(pixels))


def cap_factor(image: Image.Image, max_size: int) -> float:
    """The factor, 1 at most, that brings the longer side within `max_size`."""
    return min(1.0, max_size / max(image.size))


def resized(image: Image.Image, factor: float) -> Image.Image:
    size = max(1, round(image.width * factor)), max(1, round(image.height * factor))
    return image.resize(size, Image.Resampling.BILINEAR)
