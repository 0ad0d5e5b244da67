"""The resizing that `Counter` does around a network, as ONNX nodes that OpenVINO and TensorRT take too.

Positions are computed in integers, because a runtime may compute floats in 16 bits. Pixels are floats from 0 to 255.
"""

from typing import NamedTuple

from ifckt_ray.config.schema import STRIDE
from ifckt_ray.inference.export.graph import FLOAT, Value


class Size(NamedTuple):
    height: Value
    width: Value


def within_cap(size: Size, max_size: int) -> Size:
    """Return the size within the cap, as `capped_size` does. Like Python, it rounds a half to the even number."""
    longest = size.height.clip(size.width)

    def rounded(side: Value) -> Value:
        doubled = side * longest.clip(most=max_size) * 2 + longest
        up = doubled // (longest * 2)
        return (up - doubled.op("Mod", longest * 2).equals(0) * up.op("Mod", 2)).clip(1)

    return Size(*map(rounded, size))


def fitted(size: Size, percent: Value, max_size: int, multiple: Value) -> Size:
    """Return the size after resizing by `percent`, within `max_size`, as `grids.fitted` does."""
    longest = size.height.clip(size.width)
    wanted, step = (longest * percent // 100).clip(most=max_size), longest * multiple
    return Size(*(((side * wanted * 2 + step) // (step * 2)).clip(1) * multiple for side in size))


def smoothly_resized(image: Value, old: Size, new: Size) -> Value:
    """Resize an image [H, W, 3] as Pillow's bilinear filter does: across and then down, with rounding after each."""
    columns = image.reshape(old.height, -1).transpose(1, 0).reshape(old.width, -1)
    rows = _filtered(columns, old.width, new.width).reshape(-1, old.height).transpose(1, 0)
    return _filtered(rows, old.height, new.height).reshape(new.height, new.width, 3)


def _filtered(lines: Value, old: Value, new: Value) -> Value:
    """Resample `old` lines [old, N] to [new, 1, N]. Each new line is a weighted mean of the few old ones near it."""
    # In units of 1 / (2 x new) of an old line, all centres and the filter's radius are whole numbers.
    step, radius = new * 2, old.clip(new) * 2
    centres = ((new.range() * 2 + 1) * old).unsqueeze(1)
    first = (centres - radius + new).clip(0) // step
    taps = first + ((radius + new - 1) // new - old.equals(new)).range()
    weights = ((radius - (taps * step + new - centres).op("Abs")).clip(0) * (old - taps).clip(0, 1)).to(FLOAT)
    nearby = lines.op("Gather", taps.clip(most=old - 1))
    return ((weights / weights.sum(1)).unsqueeze(1) @ nearby + 0.5).op("Floor")


def averaged(image: Value, old: Size, new: Size, samples: Value) -> Value:
    """Shrink an image [H, W, 3] to planes [3, h, w] as `Still.pixels` does: to the mean of `samples` squared pixels."""

    def sums(lines: Value, old: Value, new: Value) -> Value:
        nearest = ((new * samples).range() * 2 + 1) * old // (new * samples * 2)
        return lines.op("Gather", nearest.reshape(new, samples)).sum(1).reshape(new, -1).transpose(1, 0)

    columns = sums(image.reshape(old.height, -1), old.height, new.height).reshape(old.width, -1)
    total, count = sums(columns, old.width, new.width).reshape(3, *new), samples * samples
    # Pillow adds half of the count, and multiplies by a reciprocal that is rounded down to 24 bits.
    inexact = image.graph.constant(2**24).op("Mod", count).clip(most=1)
    return ((total + ((count // 2 - inexact).to(FLOAT) + 0.5)) / count.to(FLOAT)).op("Floor")


def enlarged(images: Value, new: Size) -> Value:
    """Resize images [1, 3, H, W] as an engine does: bilinearly, without smoothing."""
    return images.op("Resize", None, None, images.vector([1, 3, *new]), mode="linear").op("Round")


def regrid(density: Value, covered: Size) -> Value:
    """Resample a density [rows, columns] to cells of 8 x 8 of the pixels that it covers, as `grids.regrid` does."""

    def shares(old: Value, length: Value) -> Value:
        starts = (((length + (STRIDE - 1)) // STRIDE).range() * STRIDE).unsqueeze(1)
        before = old.range() * length
        ends = (starts + STRIDE).clip(most=length)
        inside = (ends * old - before).clip(0, length) - (starts * old - before).clip(0, length)
        return inside.to(FLOAT) / length.to(FLOAT)

    down, across = shares(density.size(0), covered.height), shares(density.size(1), covered.width)
    moved = down @ density @ across.transpose(1, 0)
    return moved * (density.sum() / moved.sum().clip(1e-20))  # in 16 bits, the shares do not sum to 1
