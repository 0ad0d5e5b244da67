"""Caption and encode images."""

import io
from typing import Any

from PIL import Image, ImageDraw


def captioned(image: Image.Image, text: str) -> Image.Image:
    """Return the image with a line of text in a strip below it, where it cannot cover a camera's own clock."""
    size = caption_height(image.width) // 2
    sheet = Image.new("RGB", (image.width, image.height + 2 * size))
    sheet.paste(image)
    ImageDraw.Draw(sheet).text((size // 2, image.height + size), text, "white", font_size=size, anchor="lm")
    return sheet


def caption_height(width: int) -> int:
    return 2 * max(12, width // 36)


def encoded(image: Image.Image, kind: str = "JPEG", quality: int = 90, **options: Any) -> bytes:
    content = io.BytesIO()
    image.save(content, kind, quality=quality, **options)
    return content.getvalue()
