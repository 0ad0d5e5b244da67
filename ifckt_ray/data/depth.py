"""Pixels of more than 8 bits, brought to 8.

Files and arrays say how wide their numbers are, but not which number is white: a 12-bit camera writes 16-bit PNGs.
So the brightest pixel has to show it. Where it does not, the image is refused, since a guess could count nobody.
"""

import numpy as np

WHITES = (255, 4095, 65535)
"""Of 8, 12 and 16 bits."""
MIN_PEAK = 1 / 4
"""Under this share of a white, the brightest pixel could as well be the white of two bits fewer."""
_CURE = "Convert it to 8 bits, or stretch it to the full 16."


class UnknownWhite(ValueError):
    """The pixels do not show which value is white."""


def to_8_bits(pixels: np.ndarray) -> np.ndarray:
    return pixels if pixels.dtype == np.uint8 else (pixels * (255 / _white(pixels))).round().astype(np.uint8)


def check_high_bytes(brightest: int) -> None:
    """Of 16-bit colour, Pillow keeps only the upper 8 bits, so nothing is left of a picture that uses fewer."""
    if brightest < MIN_PEAK * 255:
        raise UnknownWhite(f"it has 16 bits a colour and is almost black, as 12-bit pictures are. {_CURE}")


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
            # One stuck pixel must not pass 12 bits off as 16.
            if MIN_PEAK * white <= high <= white and np.quantile(pixels, 0.999) > white / 16:
                return white
    raise UnknownWhite(
        f"its {pixels.dtype.name} pixels run from {low:g} to {high:g}, which does not show whether white is "
        f"1, 255, 4095 or 65535. {_CURE}"
    )
