"""Writes ONNX nodes as arithmetic on tensors. Tracing would be slower, and would not let us choose the operators."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

FLOAT, INTEGER = TensorProto.FLOAT, TensorProto.INT64


class Graph:
    """A list of nodes, in the order in which they run, and their constants."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, value: Any, kind: int = INTEGER) -> "Value":
        name = f"constant.{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.array(value, helper.tensor_dtype_to_np_dtype(kind)), name))
        return Value(self, name, kind)

    def op(self, operator: str, *inputs: "Value | None", kind: int, name: str = "", **attributes: Any) -> "Value":
        name = name or f"{operator.lower()}.{len(self.nodes)}"
        names = [one.name if one else "" for one in inputs]
        self.nodes.append(helper.make_node(operator, names, [name], f"node.{name}", **attributes))
        return Value(self, name, kind)


class Value:
    """A tensor in a graph. Its methods mean what NumPy's do, so `Correction.applied` takes one too."""

    def __init__(self, graph: Graph, name: str, kind: int) -> None:
        self.graph, self.name, self.kind = graph, name, kind

    def op(self, operator: str, *others: Any, kind: int | None = None, **attributes: Any) -> "Value":
        """Apply an operator to this tensor and others. Plain numbers become constants of this tensor's type."""
        inputs = [self.graph.constant(one, self.kind) if np.isscalar(one) else one for one in others]
        return self.graph.op(operator, self, *inputs, kind=kind or self.kind, **attributes)

    def __add__(self, other: Any) -> "Value":
        return self.op("Add", other)

    def __sub__(self, other: Any) -> "Value":
        return self.op("Sub", other)

    def __mul__(self, other: Any) -> "Value":
        return self.op("Mul", other)

    def __truediv__(self, other: Any) -> "Value":
        return self.op("Div", other)

    def __matmul__(self, other: "Value") -> "Value":
        return self.op("MatMul", other)

    __rmul__ = __mul__
    __floordiv__ = __truediv__  # ONNX rounds integers towards zero, so this is only for those that are not negative

    def clip(self, least: Any = None, most: Any = None) -> "Value":
        """TensorRT's Clip takes no integers, so this is written with Max and Min."""
        above = self if least is None else self.op("Max", least)
        return above if most is None else above.op("Min", most)

    def sum(self, axis: int | None = None) -> "Value":
        """Sum everything to a scalar, or sum along an axis and keep it."""
        if axis is None:
            return self.op("ReduceSum", keepdims=0)
        return self.op("ReduceSum", self.graph.constant([axis]))

    def equals(self, other: Any) -> "Value":
        """Return 1 where the two are equal, and 0 elsewhere."""
        return self.op("Equal", other).to(self.kind)

    def to(self, kind: int) -> "Value":
        return self.op("Cast", to=kind, kind=kind)

    def size(self, axis: int) -> "Value":
        return self.op("Shape", kind=INTEGER).op("Gather", axis)

    def range(self) -> "Value":
        """Return 0, 1, ... up to this integer, without it."""
        return self.graph.constant(0).op("Range", self, 1)

    def unsqueeze(self, *axes: int) -> "Value":
        return self.op("Unsqueeze", self.graph.constant(axes))

    def transpose(self, *axes: int) -> "Value":
        return self.op("Transpose", perm=axes)

    def reshape(self, *sizes: "Value | int") -> "Value":
        return self.op("Reshape", self.vector(sizes))

    def vector(self, sizes: Sequence["Value | int"]) -> "Value":
        parts = [one.unsqueeze(0) if isinstance(one, Value) else self.graph.constant([one]) for one in sizes]
        return self.graph.op("Concat", *parts, kind=INTEGER, axis=0)

    def named(self, name: str) -> "Value":
        return self.op("Identity", name=name)
