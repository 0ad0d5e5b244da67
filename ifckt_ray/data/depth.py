"""Convert pixels of more than 8 bits to 8 bits.

Files and arrays give their bit width, but not which value is white: a 12-bit camera writes 16-bit PNGs. So white is
inferred from the brightest pixel. If that is ambiguous the image is refused, since a wrong guess could count nobody.
"""

import numpy as np

WHITES = (255, 4095, 65535)
"""The value of white at 8, 12 and 16 bits."""
MIN_PEAK = 1 / 4
"""If the brightest pixel is below this fraction of a white value, it could also be white at two bits fewer."""
_ADVICE = "Convert it to 8 bits, or stretch it to the full 16."


class UnknownWhite(ValueError):
    """The pixels do not show which value is white."""


def to_8_bits(pixels: np.ndarray) -> np.ndarray:
    return pixels if pixels.dtype == np.uint8 else (pixels * (255 / _white(pixels))).round().astype(np.uint8)


def check_high_bytes(brightest: int) -> None:
    """Refuse an almost black 16-bit colour image. Pillow keeps only the upper 8 bits, which loses 12-bit data."""
    if brightest < MIN_PEAK * 255:
        raise UnknownWhite(f"it has 16 bits a colour and is almost black, as 12-bit pictures are. {_ADVICE}")


def _white(pixels: np.ndarray) -> int:
    low, high, floats = pixels.min(), pixels.max(), pixels.dtype.kind in "fb"
    if low >= 0:  # false also for NaN
        if floats and high <= 1:
            return 1
        if pixels.dtype.kind in "iu" and 255 < high <= 65535 and not (pixels % 257).any():  # 8 bits, stretched
            return 65535
        if high <= 255 and not floats:
            return 255
        for white in WHITES:
            # The quantile stops one stuck pixel from making a 12-bit image look like a 16-bit one.
            if MIN_PEAK * white <= high <= white and np.quantile(pixels, 0.999) > white / 16:
                return white
    raise UnknownWhite(
        f"its {pixels.dtype.name} pixels run from {low:g} to {high:g}, which does not show whether white is "
        f"1, 255, 4095 or 65535. {_ADVICE}"
    )
