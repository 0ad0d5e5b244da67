"""Export a counter to ONNX, for images of any size. The file is written only if onnxruntime agrees with PyTorch."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ifckt_ray.data.synthetic import DAY, scene
from ifckt_ray.inference.counter import Counter
from ifckt_ray.inference.density import Density
from ifckt_ray.inference.resampling import fitted, resize
from ifckt_ray.model.file import open_model
from ifckt_ray.runs.formats import ONNX
from ifckt_ray.runs.outputs import check_output, mark_of
from ifckt_ray.utils import IfcktError, Location, UserError
from ifckt_ray.utils.errors import needs_extra

TOLERANCE = 1e-2
"""Of the count. The two resize an image alike, but round some of its pixels to neighbouring levels."""
TRACED_SIZE = (523, 389)
CHECKED_SIZES = ((17, 33), (192, 128), (301, 415))


class _Outputs(Density):
    """All that `Counter` does to an image: the size cap, the camera's scale, and the network."""

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        size = fitted(image.shape[0], image.shape[1], 1, self.network.spec.max_size)
        density = super().forward(resize(image[None], *size, antialias=True)[0])
        return density.sum(), density


def export(model: Location, file: Location, replace: bool = False) -> float:
    """Write the model as ONNX. Return the largest difference from PyTorch's maps, as a fraction of the count."""
    if not file.name.lower().endswith(".onnx"):
        raise UserError(f"{file}: give a name that ends in .onnx.")
    stored = open_model(model)
    mark = mark_of("export", stored.sha256)
    check_output(file, mark, replace, [model])
    with needs_extra("onnx", "Exporting needs ONNX"):
        import onnxruntime
        import onnxscript  # noqa: F401

    counter = _Outputs(stored.network).eval().requires_grad_(False)
    spec = stored.network.spec
    facts = {"max_size": spec.max_size, "scale": spec.scale, "sha256": stored.sha256, "mark": mark}
    content = _converted(counter, facts | stored.provenance.model_dump(exclude_none=True))
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    differences = []
    for image in map(_sample, (*CHECKED_SIZES, (spec.max_size * 5 // 4, 120))):
        density, (_, exported) = (
            Counter(stored.network).density(image.numpy()),
            session.run(None, {"image": image.numpy()}),
        )
        differences.append(np.abs(exported - density).sum() / max(density.sum(), 1))
    if not (worst := float(np.max(differences))) <= TOLERANCE:
        raise IfcktError(f"The exported model differs from PyTorch by {worst:.2%}, so {file} was not written.")
    file.write(content)
    return worst


def _converted(counter: _Outputs, facts: dict[str, Any]) -> bytes:
    any_size = torch.export.Dim.DYNAMIC
    with _exporter_quiet():
        program: Any = torch.onnx.export(
            counter,
            (_sample(TRACED_SIZE),),
            input_names=["image"],
            output_names=["count", "density"],
            dynamic_shapes=({0: any_size, 1: any_size},),
            verbose=False,
        )
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    program.model.metadata_props.update(
        {key: value if isinstance(value, str) else json.dumps(value) for key, value in ONNX.stamp(facts).items()}
    )
    return bytes(program.model_proto.SerializeToString())


def _sample(size: tuple[int, int]) -> Tensor:
    return torch.from_numpy(np.array(scene(DAY, np.random.default_rng(size))[0].resize(size)))


@contextmanager
def _exporter_quiet() -> Iterator[None]:
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
