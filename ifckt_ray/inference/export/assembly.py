"""Builds the whole graph: the size cap and the scale, the traced network, and then the 8 x 8 grid and corrections."""

import onnx
from onnx import TensorProto, helper

from ifckt_ray.config.schema import STRIDE
from ifckt_ray.inference.export.cameras import GraphSettings
from ifckt_ray.inference.export.graph import FLOAT, Graph, Value
from ifckt_ray.inference.export.resizing import Size, enlarged, fitted, regrid, shrunk
from ifckt_ray.model.counting_spec import CountingSpec
from ifckt_ray.model.onnx_file import CELLS, PIXELS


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
    given = Size(image.size(0), image.size(1))
    capped = fitted(given, 100, spec.max_size)
    image, scales = shrunk(image, given, capped), {settings.scale, *settings.scales.values()}
    resized = {scale for scale in scales if scale != 1 or spec.stride != STRIDE}
    if not resized:
        return image.transpose(2, 0, 1).unsqueeze(0), None

    def by_size(numbers: dict[float, int]) -> Value:
        """Return the number for the scale of this frame."""
        chosen = image.graph.constant(usual := numbers[settings.scale])
        for (width, height), scale in settings.scales.items():
            chosen += given.width.equals(width) * given.height.equals(height) * (numbers[scale] - usual)
        return chosen

    percent = by_size({scale: round(100 * scale) for scale in scales})
    counted = fitted(
        capped, percent, spec.max_size, by_size({one: spec.stride if one in resized else 1 for one in scales})
    )
    if min(scales) < 1:
        shrinks = by_size({scale: int(scale < 1) for scale in scales})
        smaller = Size(*(old + (new - old) * shrinks for old, new in zip(capped, counted, strict=True)))
        image = shrunk(image, capped, smaller)
    pixels = image.transpose(2, 0, 1).unsqueeze(0)
    # The map of a frame that is not resized covers whole cells, so that regridding changes nothing.
    cell = by_size({scale: 1 if scale in resized else STRIDE for scale in scales})
    covered = Size(*((side + cell - 1) // cell * cell for side in capped))
    return enlarged(pixels, counted) if max(resized) >= 1 else pixels, covered
