"""What TensorRT 10's parser takes, of the operators that we use. The source is onnx-tensorrt's docs/operators.md."""

import onnx
from onnx import TensorProto

FLOATS = {"Clip", "Conv", "Floor", "MatMul", "MaxPool", "Resize", "Round", "Softplus"}
NUMBERS = {"Abs", "Add", "Div", "Equal", "Greater", "Max", "Min", "Mod", "Mul", "Neg", "Pad", "Range", "Relu", "Sub"}
REDUCTIONS = {"ReduceMax", "ReduceSum"}
ANY = {
    "Cast",
    "Concat",
    "Gather",
    "Identity",
    "Reshape",
    "Shape",
    "Slice",
    "Squeeze",
    "Transpose",
    "Unsqueeze",
    "Where",
}
TYPES = dict.fromkeys(FLOATS, (TensorProto.FLOAT,))
TYPES |= dict.fromkeys(NUMBERS | REDUCTIONS, (TensorProto.FLOAT, TensorProto.INT64))
TYPES |= dict.fromkeys(ANY, (TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL))
ATTRIBUTES = {
    ("Resize", "antialias"): [0],
    ("Resize", "mode"): [b"nearest", b"linear"],
    ("Resize", "coordinate_transformation_mode"): [b"half_pixel", b"pytorch_half_pixel", b"asymmetric"],
    ("Resize", "keep_aspect_ratio_policy"): [b"stretch"],
    ("Resize", "exclude_outside"): [0],
    ("MaxPool", "dilations"): [[1, 1]],
}


def refused_by_tensorrt(model):
    """List what the parser would refuse. An operator that is not listed above must be looked up first."""
    graph = onnx.shape_inference.infer_shapes(model).graph
    constants = {one.name: one.data_type for one in graph.initializer}
    types = constants | {
        one.name: one.type.tensor_type.elem_type for one in (*graph.input, *graph.value_info, *graph.output)
    }
    refused = [f"opset {one}" for one in model.opset_import if one.domain or not 9 <= one.version <= 24]
    for node in graph.node:
        if (node.op_type, node.input[0]) != ("Cast", "image") and types[node.input[0]] not in TYPES.get(
            node.op_type, ()
        ):
            refused.append(f"{node.op_type} of {TensorProto.DataType.Name(types[node.input[0]])}")
        if node.op_type in {*REDUCTIONS, "Conv", "Squeeze", "Unsqueeze"} and not constants.keys() >= set(
            node.input[1:]
        ):
            refused.append(f"{node.op_type} with computed axes or weights")
        for attribute in node.attribute:
            value = onnx.helper.get_attribute_value(attribute)
            if value not in ATTRIBUTES.get((node.op_type, attribute.name), [value]):
                refused.append(f"{node.op_type} with {attribute.name}")
    return refused
