"""An exported file without tracing: the real steps around a toy network, for which 64 white pixels are a person."""

import onnx.parser

from ifckt_ray.inference.export.assembly import assembled
from ifckt_ray.inference.export.cameras import graph_settings
from ifckt_ray.model.onnx_file import CELLS, PIXELS, OnnxSpec, onnx_bytes

NETWORK = """
<ir_version: 10, opset_import: ["": 20]>
toy (float[b, 3, h, w] "{pixels}") => (float[b, rows, columns] "{cells}")
<float white = {{{white}}}, int64[1] colours = {{1}}> {{
    means = AveragePool <kernel_shape = [{cell}, {cell}], strides = [{cell}, {cell}], ceil_mode = 1> ("{pixels}")
    people = Div (means, white)
    "{cells}" = ReduceMean <keepdims = 0> (people, colours)
}}
"""


def toy_onnx(file, camera=None, seen=(), facts=None, **settings):
    spec = OnnxSpec(**{"max_size": 256} | settings)
    text = NETWORK.format(pixels=PIXELS, cells=CELLS, cell=spec.cell, white=255 * 64 / spec.cell**2)
    graph = assembled(onnx.parser.parse_model(text), spec, graph_settings(spec, camera))
    file.write_bytes(onnx_bytes(graph, spec, seen, {"sha256": "ab" * 32} | (facts or {})))
    return file
