"""Export a counter to ONNX, for images of any size. The file is written only if onnxruntime agrees with PyTorch."""

import numpy as np

from ifckt_ray.data.synthetic import DAY, scene
from ifckt_ray.inference.counter import Counter
from ifckt_ray.inference.engines.onnx import OnnxEngine
from ifckt_ray.inference.engines.onnx_sessions import cpu_session
from ifckt_ray.inference.engines.pytorch import TorchEngine
from ifckt_ray.inference.export.assembly import assembled
from ifckt_ray.inference.export.cameras import GraphSettings, graph_settings
from ifckt_ray.inference.export.tracing import traced
from ifckt_ray.model.file import open_model
from ifckt_ray.model.network import Network
from ifckt_ray.model.onnx_file import onnx_bytes, parse_onnx
from ifckt_ray.runs.outputs import check_output, mark_of
from ifckt_ray.utils import IfcktError, Location, UserError

TOLERANCE = 1e-2
"""Of the count. The two resize an image alike, but round some of its pixels to neighbouring levels."""
FEW_PEOPLE = 5
"""The tolerance is never a share of fewer people than this."""
CHECKED_SIZES = ((17, 33), (192, 128), (301, 415))


def export(model: Location, file: Location, replace: bool = False, camera: str | None = None) -> float:
    """Write the model as ONNX. Return the largest difference from PyTorch's maps, as a fraction of the count."""
    if not file.name.lower().endswith(".onnx"):
        raise UserError(f"{file}: give a name that ends in .onnx.")
    network, made, sha256 = open_model(model)
    spec, settings = network.spec, graph_settings(network.spec, camera)
    mark = mark_of("export", sha256, *filter(None, [camera]))
    check_output(file, mark, replace, [model])

    facts = {"max_size": spec.max_size, "scale": settings.scale, "sha256": sha256, "mark": mark}
    facts |= {"scales": {f"{x}x{y}": scale for (x, y), scale in settings.scales.items()}} if settings.scales else {}
    facts |= {"calibration": settings.calibration.model_dump()} if settings.calibration else {}
    facts |= made.model_dump(exclude={"trained_on", "judged_on", "mark"}, exclude_none=True)
    content = onnx_bytes(assembled(traced(network), spec, settings), spec, {*made.trained_on, *made.judged_on}, facts)
    differences = [*_graph_differences(content, network, settings), _engine_difference(content, file, network)]
    if not (worst := float(np.max(differences))) <= TOLERANCE:
        raise IfcktError(f"The exported model differs from PyTorch by {worst:.2%}, so {file} was not written.")
    file.write(content)
    return worst


def _graph_differences(content: bytes, network: Network, settings: GraphSettings) -> list[float]:
    """Compare the whole graph, as another program would run it, with a `Counter` that has the same settings."""
    session, engine, differences = cpu_session(content), TorchEngine(network), []
    one_size_a_scale = {scale: size for size, scale in settings.scales.items()}.values()
    for size in (*CHECKED_SIZES, (network.spec.max_size * 5 // 4, 120), *one_size_a_scale):
        scale, image = settings.scales.get(size, settings.scale), _sample(size)
        # A `Counter` would not take the sample for a frame of a calibrated camera, so the correction is applied here.
        plain = {"scale": scale, "cameras": [], "closer_size": None, "calibration": None}
        engine.spec = network.spec.model_copy(update=plain)
        raw = Counter(engine).density(image)
        wanted = settings.calibration.applied(raw) if settings.calibration else raw
        differences.append(_difference(session.run(["density"], {"image": image})[0], wanted, raw.sum()))
    return differences


def _engine_difference(content: bytes, file: Location, network: Network) -> float:
    """Compare the network alone, on a batch, as `predict` runs it."""
    image = _sample(CHECKED_SIZES[1])
    batch, reference = np.stack([image, image[::-1], 255 - image]), TorchEngine(network)
    found = OnnxEngine(parse_onnx(content, file)).to("cpu").densities(batch)
    return _difference(found, np.stack([reference.density(one) for one in batch]))


def _difference(found: np.ndarray, wanted: np.ndarray, people: float = 0) -> float:
    return float(np.abs(found - wanted).sum() / max(wanted.sum(), people, FEW_PEOPLE))


def _sample(size: tuple[int, int]) -> np.ndarray:
    return np.array(scene(DAY, np.random.default_rng(size))[0].resize(size))
