"""Builds the whole graph: the size cap and the scale, the traced network, and then the 8 x 8 grid and corrections."""

from collections.abc import Callable

import onnx
from onnx import TensorProto, helper
from PIL import Image

from ifckt_ray.config.schema import STRIDE
from ifckt_ray.data.images import capped_size
from ifckt_ray.inference.export.cameras import GraphSettings
from ifckt_ray.inference.export.graph import FLOAT, Graph, Value
from ifckt_ray.inference.export.resizing import Size, averaged, enlarged, fitted, regrid, smoothly_resized, within_cap
from ifckt_ray.model.counting_spec import CountingSpec
from ifckt_ray.model.onnx_file import CELLS, PIXELS

ONLY_SHRINKS = 0.85
"""Up to this scale, rounding to whole cells enlarges no frame that is 27 pixels long or more."""


def assembled(network: onnx.ModelProto, spec: CountingSpec, settings: GraphSettings) -> onnx.ModelProto:
    """Put the steps of `Counter` around a network that turns `PIXELS` into `CELLS`."""
    graph = Graph()
    pixels, covered = _prepared(Value(graph, "image", TensorProto.UINT8).to(FLOAT), spec, settings)
    pixels.named(PIXELS)
    graph.nodes += network.graph.node
    density = Value(graph, CELLS, FLOAT).op("Squeeze", graph.constant([0]))
    density = spec.gain_correction.applied(regrid(density, covered) if covered else density)
    density = settings.calibration.applied(density) if settings.calibration else density
    density.named("density").sum().named("count")

    tensor = helper.make_tensor_value_info
    inputs = [tensor("image", TensorProto.UINT8, ["height", "width", 3])]
    outputs = [tensor("count", FLOAT, []), tensor("density", FLOAT, ["rows", "columns"])]
    whole = helper.make_graph(graph.nodes, "counter", inputs, outputs, [*graph.constants, *network.graph.initializer])
    return helper.make_model(whole, opset_imports=network.opset_import, ir_version=network.ir_version)


def _prepared(image: Value, spec: CountingSpec, settings: GraphSettings) -> tuple[Value, Size | None]:
    """Return the network's input, and the pixels that its map covers, unless that is on the final grid already.

    The graph has no branches. A step that only some frame sizes need leaves the others as they are.
    """
    given, scales = Size(image.size(0), image.size(1)), {settings.scale, *settings.scales.values()}
    capped = _capped(given, spec)
    resized = {scale for scale in scales if scale != 1 or spec.stride != STRIDE}

    def by_scale(number: Callable[[float], int]) -> Value:
        """Return the number for the scale of this frame."""
        chosen = image.graph.constant(usual := number(settings.scale))
        for (width, height), scale in settings.scales.items():
            chosen += given.width.equals(width) * given.height.equals(height) * (number(scale) - usual)
        return chosen

    multiple = by_scale(lambda scale: spec.stride if scale in resized else 1)
    counted = fitted(capped, by_scale(lambda scale: round(100 * scale)), spec.max_size, multiple)
    if spec.light:
        pixels = _in_one_step(image, given, counted, may_enlarge=max(scales) > ONLY_SHRINKS).unsqueeze(0)
    else:
        image = smoothly_resized(image, given, capped)
        if min(scales) < 1:
            image = smoothly_resized(image, capped, _either(by_scale(lambda scale: int(scale < 1)), counted, capped))
        pixels = image.transpose(2, 0, 1).unsqueeze(0)
        pixels = enlarged(pixels, counted) if max(resized, default=0) >= 1 else pixels
    if not resized:
        return pixels, None
    # The map of a frame that is not resized covers whole cells, so that regridding changes nothing.
    cell = by_scale(lambda scale: 1 if scale in resized else STRIDE)
    return pixels, Size(*((side + cell - 1) // cell * cell for side in capped))


def _capped(given: Size, spec: CountingSpec) -> Size:
    """`Counter` finds this size in floats, whose error may tip a half either way. So look up the cameras' own sizes."""
    capped = within_cap(given, spec.max_size)
    for width, height in sorted({one.size for one in spec.cameras if one.size and max(one.size) > spec.max_size}):
        known = Size(
            *map(given.width.graph.constant, capped_size(Image.new("1", (width, height)), spec.max_size)[::-1])
        )
        capped = _either(given.width.equals(width) * given.height.equals(height), known, capped)
    return capped


def _in_one_step(image: Value, old: Size, new: Size, may_enlarge: bool) -> Value:
    """Return the planes [3, h, w] that `Counter` gives to a light network."""
    down, across = ((before + after - 1) // after for before, after in zip(old, new, strict=True))
    samples = down.clip(across)
    if not may_enlarge:
        return averaged(image, old, new, samples)
    between = _either(samples.equals(1), old, new)
    return smoothly_resized(averaged(image, old, between, samples).transpose(1, 2, 0), between, new).transpose(2, 0, 1)


def _either(choice: Value, if_one: Size, if_zero: Size) -> Size:
    return Size(*(zero + (one - zero) * choice for one, zero in zip(if_one, if_zero, strict=True)))
