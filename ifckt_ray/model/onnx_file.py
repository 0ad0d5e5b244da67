"""An exported model: one ONNX graph from image to count, with all that `Counter` needs as metadata. It needs no torch.

Other programs run the whole graph. Our engine runs only the network in its middle, and `Counter` does the rest.
"""

import hashlib
import json
from collections.abc import Collection
from typing import Any, Literal, NamedTuple

import onnx
from google.protobuf.message import DecodeError, Message
from onnx import TensorProto, helper

from ifckt_ray.model.counting_spec import CountingSpec
from ifckt_ray.runs.formats import MALFORMED, ONNX
from ifckt_ray.utils import Location, UserError

PIXELS = "network.pixels"
"""The tensor that enters the network: RGB from 0 to 255, float32, [B, 3, H, W]."""
CELLS = "network.cells"
"""The tensor that leaves it: the people in each of its own cells, [B, rows, columns]."""
BATCH = "batch"
"""The input of the graph that our engine runs: RGB, uint8, [B, H, W, 3]."""


class OnnxSpec(CountingSpec):
    cell: Literal[8, 16] = 8

    @property
    def stride(self) -> int:
        return self.cell


class OnnxModel(NamedTuple):
    file: Location
    graph: bytes
    """The graph from `BATCH` to `CELLS`."""
    takes_batches: bool
    spec: OnnxSpec
    sha256: str
    """The digest of the model that was exported."""
    seen: frozenset[str] | None
    """The fingerprints of the images whose labels made the model. Files of 0.1.0 and 0.2.0 do not list them."""
    preset: str | None
    warning: str | None


def onnx_bytes(model: onnx.ModelProto, spec: CountingSpec, seen: Collection[str], facts: dict[str, Any]) -> bytes:
    """Add the metadata to a whole graph, and return the file's content."""
    counting = spec.model_dump(include=set(CountingSpec.model_fields)) | {"cell": spec.stride}
    stamped = ONNX.stamp(facts | {"counting": counting, "seen": sorted(seen)})
    texts = {key: value if isinstance(value, str) else json.dumps(value) for key, value in stamped.items()}
    helper.set_model_props(model, texts | {"checksum": _checksum(model, texts)})
    return bytes(model.SerializeToString())


def parse_onnx(content: bytes, file: Location) -> OnnxModel:
    """Read an exported model. Refuse one that is damaged, or that another program wrote or changed."""
    try:
        model = onnx.load_model_from_string(content)
        texts: dict[str, Any] = {one.key: one.value for one in model.metadata_props}
        if texts.get("kind") != f"ifckt {ONNX.kind}":
            raise ValueError("it has no metadata of ifckt")
        facts = ONNX.unstamp(texts | {"version": int(texts["version"])}, file)
        _check_self_contained(model)
        spec, is_old = OnnxSpec.model_validate_json(facts["counting"]), facts["checksum"] is None
        if not is_old and facts["checksum"] != _checksum(model, texts):
            raise ValueError("its checksum does not match")
        graph = _whole_graph(model, spec) if is_old else _network(model)
        sha256 = facts.get("sha256") or hashlib.sha256(content).hexdigest()
        seen = None if is_old else frozenset(json.loads(facts["seen"]))
        return OnnxModel(file, graph, not is_old, spec, sha256, seen, facts.get("preset"), facts.get("warning"))
    except (DecodeError, *MALFORMED) as error:
        raise damaged(file, error) from None


def damaged(file: Location, error: Exception) -> UserError:
    detail = str(error).strip().partition("\n")[0]
    return UserError(
        f"{file} is damaged, or is not as `ifckt export` wrote it ({detail}). Copy it again, or export the model again."
    )


def _checksum(model: onnx.ModelProto, texts: dict[str, str]) -> str:
    digest = hashlib.sha256(model.graph.SerializeToString(deterministic=True))
    digest.update(json.dumps([texts[key] for key in ("counting", "seen", "sha256")]).encode())
    return digest.hexdigest()


def _check_self_contained(part: Message) -> None:
    """Refuse what could make ONNX Runtime open another file, however deep in the model it lies."""
    if isinstance(part, TensorProto):
        if part.data_location != TensorProto.DEFAULT or part.external_data:
            raise ValueError("it keeps data in another file")
        return
    if isinstance(part, onnx.NodeProto) and part.domain not in ("", "ai.onnx"):
        raise ValueError("it has an operator that is not part of ONNX")
    for field, value in part.ListFields():
        if field.message_type and not isinstance(part, onnx.ValueInfoProto):
            for inner in [value] if isinstance(value, Message) else value:
                _check_self_contained(inner)


def _network(model: onnx.ModelProto) -> bytes:
    """Cut out the nodes between `PIXELS` and `CELLS`."""
    needed, nodes = {CELLS}, []
    for node in reversed(model.graph.node):
        if needed.intersection(node.output) and PIXELS not in node.output:
            needed.update(node.input)
            nodes.append(node)
    start = [
        helper.make_node("Transpose", [BATCH], ["batch.planes"], perm=(0, 3, 1, 2)),
        helper.make_node("Cast", ["batch.planes"], [PIXELS], to=TensorProto.FLOAT),
    ]
    return _runnable(model, [*start, *reversed(nodes)], [one for one in model.graph.initializer if one.name in needed])


def _whole_graph(model: onnx.ModelProto, spec: OnnxSpec) -> bytes:
    """Wrap the graph of an old file, which takes one image. `Counter` applies the correction, so it is undone here."""
    factor = spec.calibration.factor if spec.calibration else 1
    constants = [
        helper.make_tensor("batch.axis", TensorProto.INT64, [1], [0]),
        helper.make_tensor("batch.factor", TensorProto.FLOAT, [1, 1, 1], [factor]),
    ]
    start = helper.make_node("Squeeze", [BATCH, "batch.axis"], ["image"])
    end = helper.make_node("Div", ["density", "batch.factor"], [CELLS])
    return _runnable(model, [start, *model.graph.node, end], [*constants, *model.graph.initializer])


def _runnable(model: onnx.ModelProto, nodes: list[onnx.NodeProto], weights: list[TensorProto]) -> bytes:
    batch = helper.make_tensor_value_info(BATCH, TensorProto.UINT8, ["images", "height", "width", 3])
    cells = helper.make_tensor_value_info(CELLS, TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, "network", [batch], [cells], weights)
    return bytes(
        helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version).SerializeToString()
    )
