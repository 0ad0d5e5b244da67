"""Decode image files to upright RGB pixels."""

import hashlib
import io
from collections.abc import Callable
from pathlib import PurePosixPath

import numpy as np
from PIL import Image, ImageOps, ImageSequence, TiffImagePlugin, UnidentifiedImageError
from pillow_heif import register_heif_opener

from ifckt_ray.data.depth import UnknownWhite, check_high_bytes, to_8_bits
from ifckt_ray.data.picture import Picture
from ifckt_ray.utils import UserError

MAX_PIXELS = 250_000_000
_SUFFIXES = ".avif .bmp .gif .heic .heif .hif .jfif .jp2 .jpe .jpeg .jpg .pbm .pgm .png .pnm .ppm .tga .tif .tiff .webp"
SUFFIXES = frozenset(_SUFFIXES.split())
# Pillow detects the format from the content, not the name, and some of its other formats run external programs.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "HEIF", "JPEG2000", "PPM", "TGA")
_SUBFILE_TYPE = 254
"""A TIFF tag, whose lowest bit marks a smaller copy of another page."""

register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


def is_hidden(name: str) -> bool:
    """Return whether a path is hidden, is in a hidden folder, or is metadata that macOS adds to archives."""
    return any(part.startswith(".") or part == "__MACOSX" for part in name.split("/"))


def is_image(name: str) -> bool:
    return PurePosixPath(name).suffix.lower() in SUFFIXES


def starts_like_photo(start: bytes) -> bool:
    """Return whether these first bytes of a file are those of a format in which cameras save photos."""
    Image.init()
    return any(Image.OPEN[kind][1](start) is True for kind in ("JPEG", "PNG", "WEBP", "AVIF", "HEIF"))  # type: ignore[misc]


def decode(content: bytes, name: str, convert: Callable[[Image.Image], Image.Image] | None = None) -> Image.Image:
    """Decode a single-image file to upright RGB. If `convert` is given, apply it to the opened file instead."""
    try:
        image = Image.open(io.BytesIO(content), formats=_FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        if convert is None and (pages := _pages(image)) > 1:
            raise UserError(f"{name}: it holds {pages} pages or frames. Save each as a file of its own, or as a video")
        return (convert or upright_rgb)(image)
    except Image.DecompressionBombError:
        raise UserError(f"{name}: over the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except UnidentifiedImageError:
        raise UserError(f"{name}: {_why_unknown(content)}") from None
    except UnknownWhite as error:
        raise UserError(f"{name}: {error}") from None
    except (OSError, SyntaxError, ValueError, EOFError, TypeError) as error:
        raise UserError(f"{name}: damaged image: {error}") from None


def is_deep(content: bytes) -> bool:
    """Return whether a readable file has more than 8 bits per pixel, so that `to_8_bits` scales it."""
    return Image.open(io.BytesIO(content), formats=_FORMATS).mode.startswith(("I", "F"))


def _why_unknown(content: bytes) -> str:
    if content.startswith(tuple(TiffImagePlugin.PREFIXES)):
        return "a damaged TIFF, or one with floats or 32 bits for each colour. Convert it to 8 bits"
    return "not an image" if content else "the file is empty"


def _pages(image: Image.Image) -> int:
    """Count the pages or frames, excluding thumbnails and the depth and gain maps in a phone's JPEG."""
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        pages = sum(not page.tag_v2.get(_SUBFILE_TYPE, 0) & 1 for page in ImageSequence.Iterator(image))  # type: ignore[attr-defined]
        image.seek(0)
        return pages
    return 1 if image.format == "MPO" else getattr(image, "n_frames", 1)


def upright_rgb(image: Image.Image) -> Image.Image:
    deep_colour = image.mode in ("RGB", "RGBA") and any(";16" in str(tile.args) for tile in getattr(image, "tile", ()))
    deep_colour &= image.format in ("PNG", "TIFF")  # in other formats, 16 bits hold all three colours
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # `convert` would clip these modes instead of scaling them
        image = Image.fromarray(to_8_bits(np.asarray(image)))
    image = image if image.mode == "RGB" else image.convert("RGB")
    if deep_colour:
        check_high_bytes(np.asarray(image).max())
    return image


def as_ingested(image: Image.Image) -> Image.Image:
    """Convert a shard's image to RGB. Version 1 shards may hold images whose white is unknown: read them as it did."""
    try:
        return upright_rgb(image)
    except UnknownWhite:
        image = ImageOps.exif_transpose(image)
        if image.mode.startswith("I"):
            image = Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8))
        return image.convert("RGB")


def from_array(array: np.ndarray) -> Image.Image:
    """Convert a grey, RGB or RGBA array, with channels last, to an RGB image."""
    pixels = array[..., 0] if array.shape[2:] == (1,) else array
    if pixels.ndim not in (2, 3) or pixels.shape[2:] not in ((), (3,), (4,)) or not pixels.size:
        raise UserError(f"An image array must be height x width, with 1, 3 or 4 channels last: {array.shape}.")
    return upright_rgb(Image.fromarray(to_8_bits(pixels[..., :3] if pixels.ndim == 3 else pixels)))


def fingerprint(image: Image.Image) -> str:
    """Return a digest of the pixels, which neither the file's name nor its metadata changes."""
    return hashlib.sha256(repr(image.size).encode() + image.tobytes()).hexdigest()[:16]


def cap_factor(image: Image.Image | Picture, max_size: int, scale: float = 1) -> float:
    """Return the factor that shrinks the longer side to `max_size`, and then resizes it by `scale` within that."""
    room = max_size / max(image.size)
    return min(scale * min(1, room), room)


def resized_size(image: Image.Image | Picture, factor: float) -> tuple[int, int]:
    width, height = image.size
    return max(1, round(width * factor)), max(1, round(height * factor))


def capped_size(image: Image.Image | Picture, max_size: int) -> tuple[int, int]:
    """Return the size after the longer side is shrunk to `max_size`, if it is longer."""
    return resized_size(image, cap_factor(image, max_size))


def resized(image: Image.Image, factor: float) -> Image.Image:
    return image.resize(resized_size(image, factor), Image.Resampling.BILINEAR)
