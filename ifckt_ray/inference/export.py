"""Export a counter to ONNX, for images of any size. The file is written only if onnxruntime agrees with PyTorch."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ifckt_ray.data.synthetic import DAY, scene
from ifckt_ray.inference.counter import Counter
from ifckt_ray.inference.engines.density import Density
from ifckt_ray.inference.engines.pytorch import TorchEngine
from ifckt_ray.inference.grids import density_map, fitted
from ifckt_ray.inference.resampling import resize
from ifckt_ray.model.file import open_model
from ifckt_ray.runs.calibration import WHOLE_FRAME, Calibration, same_name
from ifckt_ray.runs.formats import ONNX
from ifckt_ray.runs.outputs import check_output, mark_of
from ifckt_ray.runs.scales import Scales
from ifckt_ray.utils import IfcktError, Location, UserError, log, some_of
from ifckt_ray.utils.errors import needs_extra

TOLERANCE = 1e-2
"""Of the count. The two resize an image alike, but round some of its pixels to neighbouring levels."""
FEW_PEOPLE = 5
"""The tolerance is never a share of fewer people than this."""
TRACED_SIZE = (523, 389)
CHECKED_SIZES = ((17, 33), (192, 128), (301, 415))


class _SizeCap(nn.Module):
    def __init__(self, max_size: int) -> None:
        super().__init__()
        self.max_size = max_size

    def forward(self, image: Tensor) -> Tensor:
        return _shrunk(image, *fitted(image.shape[0], image.shape[1], 1, self.max_size))


def _shrunk(image: Tensor, height: int, width: int) -> Tensor:
    """Shrink as Pillow does: across and then down, rounding halves up after each. A count can feel one level."""
    pixels = image.permute(2, 0, 1)[None].float()
    for size in ((image.shape[0], width), (height, width)):
        pixels = (F.interpolate(pixels, size, mode="bilinear", antialias=True) + 0.5).floor()
    return pixels[0].permute(1, 2, 0).to(torch.uint8)


def _enlarged(image: Tensor, height: int, width: int) -> Tensor:
    return resize(image[None], height, width)[0]


class _Outputs(Density):
    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        spec = self.network.spec
        cells, resized = super().forward, _shrunk if spec.scale < 1 else _enlarged
        density = density_map(image, spec, lambda one: cells(one[None])[0], resized, torch)
        density = spec.calibration.applied(density) if spec.calibration else density
        return density.sum(), density


def export(model: Location, file: Location, replace: bool = False, camera: str | None = None) -> float:
    """Write the model as ONNX. Return the largest difference from PyTorch's maps, as a fraction of the count."""
    if not file.name.lower().endswith(".onnx"):
        raise UserError(f"{file}: give a name that ends in .onnx.")
    stored = open_model(model)
    whole = stored.network.spec
    stored.network.calibrate(_of_one_camera(whole.calibration, camera))
    one_size = {"scale": _scale_of_one_camera(whole, camera), "cameras": [], "closer_size": None}
    stored.network.spec = stored.network.spec.model_copy(update=one_size)
    mark = mark_of("export", stored.sha256, *filter(None, [camera]))
    check_output(file, mark, replace, [model])
    with needs_extra("onnx", "Exporting needs ONNX"):
        import onnxruntime
        import onnxscript  # noqa: F401

    counter = _Outputs(stored.network).eval().requires_grad_(False)
    spec = stored.network.spec
    facts = {"max_size": spec.max_size, "scale": spec.scale, "sha256": stored.sha256, "mark": mark}
    facts |= {"calibration": spec.calibration.model_dump()} if spec.calibration else {}
    made = stored.provenance.model_dump(exclude={"trained_on", "judged_on", "mark"}, exclude_none=True)
    content = _converted(counter, facts | made)
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    differences = []
    stored.network.calibrate(None)  # a `Counter` would not take the samples for frames of the camera
    reference = Counter(TorchEngine(stored.network))
    for image in map(_sample, (*CHECKED_SIZES, (spec.max_size * 5 // 4, 120))):
        raw, exported = reference.density(image.numpy()), session.run(None, {"image": image.numpy()})[1]
        density = spec.calibration.applied(raw) if spec.calibration else raw
        differences.append(np.abs(exported - density).sum() / max(density.sum(), raw.sum(), FEW_PEOPLE))
    if not (worst := float(np.max(differences))) <= TOLERANCE:
        raise IfcktError(f"The exported model differs from PyTorch by {worst:.2%}, so {file} was not written.")
    file.write(content)
    return worst


def _scale_of_one_camera(scales: Scales, name: str | None) -> float:
    """Return the scale at which the file counts every image."""
    if len({one.scale for one in scales.cameras}) < 2:
        return scales.scale
    named = [one for one in scales.cameras if one.name == name or same_name(one.name, name)]
    if not named:
        names = some_of([one.name for one in scales.cameras], 20)
        raise UserError(f"--camera: an ONNX file holds the scale of one camera, and these differ. Give one of {names}.")
    return min(named, key=lambda one: one.name != name).scale


def _of_one_camera(calibration: Calibration | None, name: str | None) -> Calibration | None:
    """Return the calibration that the file applies to every image, since it cannot tell cameras or regions apart."""
    if calibration is None or not calibration.cameras:
        return calibration
    cameras = [one for one in calibration.cameras if name in (None, one.name)]
    if not cameras or any(one.fit != cameras[0].fit for one in cameras):
        names = some_of([one.name for one in calibration.cameras], 20)
        raise UserError(f"--camera: an ONNX file holds the calibration of one camera. Give one of {names}.")
    if not all(one.fit and one.was_counted_within(WHOLE_FRAME) for one in cameras):
        log.warning("The file counts whole frames, and no calibration holds for those. Its counts are not corrected.")
        return None
    return Calibration.of(cameras)


def _converted(counter: _Outputs, facts: dict[str, Any]) -> bytes:
    """Join the size cap and the counter. Traced as one, their sizes' formulas take several times as long."""
    import onnx

    cap = _traced(_SizeCap(counter.network.spec.max_size).eval(), "image", ["capped"])
    cap = onnx.compose.add_prefix(cap, "cap.", rename_inputs=False, rename_outputs=False)
    joined = onnx.compose.merge_models(cap, _traced(counter, "capped", ["count", "density"]), [("capped", "capped")])
    # Both parts call their sizes by the same names, which now stand for different numbers.
    del joined.graph.value_info[:]
    for value, names in ((joined.graph.input[0], ("height", "width")), (joined.graph.output[1], ("rows", "columns"))):
        for dimension, name in zip(value.type.tensor_type.shape.dim, names, strict=False):
            dimension.dim_param = name
    texts = {key: value if isinstance(value, str) else json.dumps(value) for key, value in ONNX.stamp(facts).items()}
    onnx.helper.set_model_props(joined, texts)
    return bytes(joined.SerializeToString())


def _traced(module: nn.Module, takes: str, gives: list[str]) -> Any:
    any_size = torch.export.Dim.DYNAMIC
    with _exporter_quiet():
        program: Any = torch.onnx.export(
            module,
            (_sample(TRACED_SIZE),),
            input_names=[takes],
            output_names=gives,
            dynamic_shapes=({0: any_size, 1: any_size},),
            verbose=False,
        )
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    return program.model_proto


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
