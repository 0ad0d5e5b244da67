"""The ONNX Runtime engine. It runs the network of a file that ``ifckt export`` wrote, and needs no torch."""

import re
from collections.abc import Callable, Collection
from functools import cached_property
from typing import Self

import numpy as np
import onnx.parser

from ifckt_ray.inference.engines.onnx_sessions import (
    GpuProblem,
    Session,
    cpu_session,
    gpu_session,
    has_cuda,
    lacks_memory,
    run,
)
from ifckt_ray.model.counting_spec import CountingSpec
from ifckt_ray.model.onnx_file import BATCH, OnnxModel, damaged, parse_onnx
from ifckt_ray.runs.models import warn_unless_trusted
from ifckt_ray.utils import Location, UserError, log

GPU_BATCH = 8
_RESIZE = """
<ir_version: 9, opset_import: ["": 20]>
resize (uint8[1, height, width, 3] images, int64[4] shape) => (uint8[1, rows, columns, 3] resized) {
    levels = Cast <to = 1> (images)
    exact = Resize <mode = "linear"> (levels, , , shape)
    rounded = Round (exact)
    resized = Cast <to = 2> (rounded)
}
"""


class OnnxEngine:
    """An `Engine`. It can count once `to` has given it a device."""

    def __init__(self, model: OnnxModel) -> None:
        self.spec: CountingSpec = model.spec
        self.sha256, self.batch_size, self._model = model.sha256, 1, model

    @cached_property
    def seen(self) -> Collection[str]:
        if self._model.seen is None:
            log.warning(
                f"{self._model.file} is of an earlier release, and does not list the frames that trained, chose or "
                "calibrated it, so those cannot be left out. Export the model again, and it will."
            )
        return self._model.seen or ()

    def to(self, device: str | None, warn: Callable[[str], None] = log.warning, threads: int | None = None) -> Self:
        gpu = None if device == "cpu" else self._gpu_session(device, warn, threads)
        self._session = gpu or self._cpu_session(threads)
        self._resizer = cpu_session(onnx.parser.parse_model(_RESIZE).SerializeToString(), 1)
        self.batch_size = GPU_BATCH if gpu and self._model.takes_batches else 1
        return self

    def density(self, pixels: np.ndarray) -> np.ndarray:
        return run(self._session, {BATCH: pixels[None]})[0]

    def densities(self, batch: np.ndarray) -> np.ndarray:
        if not self._model.takes_batches:
            return np.stack([self.density(pixels) for pixels in batch])
        return run(self._session, {BATCH: batch})

    def resize(self, pixels: np.ndarray, height: int, width: int) -> np.ndarray:
        if pixels.shape[:2] == (height, width):
            return pixels
        return run(self._resizer, {"images": pixels[None], "shape": np.array([1, height, width, 3], np.int64)})[0]

    def _cpu_session(self, threads: int | None) -> Session:
        try:
            return cpu_session(self._model.graph, threads)
        except Exception as error:  # the errors of ONNX Runtime have no base class of their own
            raise MemoryError(str(error)) if lacks_memory(error) else damaged(self._model.file, error) from None

    def _gpu_session(self, device: str | None, warn: Callable[[str], None], threads: int | None) -> Session | None:
        """Return a session on the named GPU, which must work. Without a name, return one on the first GPU, or None."""
        if device is None and not has_cuda():
            return None
        if not (named := re.fullmatch(r"cuda(?::(\d+))?", "cuda" if device is None else str(device))):
            raise UserError(f"--device {device}: there is no such device. Give cpu, cuda or cuda:N.")
        trial = {BATCH: np.zeros((1, 64, 64, 3), np.uint8)}
        try:
            return gpu_session(self._model.graph, int(named[1] or 0), threads, trial)
        except GpuProblem as problem:
            if device is not None:
                raise UserError(f"--device {device}: {problem} To count on the CPU, give --device cpu.") from None
            warn(f"{problem} Counting on the CPU instead.")
            return None


def load(file: Location) -> OnnxEngine:
    model = parse_onnx(file.read(), file)
    warn_unless_trusted(file, model.preset, model.warning)
    return OnnxEngine(model)
