"""Caption and encode images."""

import io
from typing import Any

from PIL import Image, ImageDraw


def captioned(image: Image.Image, text: str) -> Image.Image:
    size = max(12, image.width // 18)
    ImageDraw.Draw(image).text(
        (size // 3, size // 4), text, "white", font_size=size, stroke_width=2, stroke_fill="black"
    )
    return image


def encoded(image: Image.Image, kind: str = "JPEG", quality: int = 90, **options: Any) -> bytes:
    content = io.BytesIO()
    image.save(content, kind, quality=quality, **options)
    return content.getvalue()
