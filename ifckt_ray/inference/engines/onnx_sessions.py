"""Opens and runs sessions of ONNX Runtime. This is the only module that imports it."""

import math
import os
from typing import Any

import numpy as np

from ifckt_ray.utils.threads import usable_cores

# ONNX Runtime sends reports of its use to Microsoft, unless this is set before it starts.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

Session = Any
CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_INSTALL = "pip uninstall --yes onnxruntime && pip install 'onnxruntime-gpu[cuda,cudnn]'"


class GpuProblem(Exception):
    """Its text says why a GPU cannot count."""


def has_cuda() -> bool:
    return CUDA in onnxruntime.get_available_providers()


def cpu_session(graph: bytes, threads: int | None = None) -> Session:
    return _session(graph, threads, [CPU])


def gpu_session(graph: bytes, number: int, threads: int | None, trial: dict[str, np.ndarray]) -> Session:
    """Return a session that has run the `trial` inputs on that GPU."""
    if not has_cuda():
        raise GpuProblem(f"This build of ONNX Runtime cannot use a GPU. Install one that can: `{_INSTALL}`.")
    # TF32 would change the counts, and the exhaustive search would run again for each size of frame.
    settings = {"device_id": number, "use_tf32": 0, "cudnn_conv_algo_search": "HEURISTIC"}
    try:
        onnxruntime.preload_dlls()  # finds the CUDA libraries that pip installed
        session = _session(graph, threads, [(CUDA, settings), CPU])
        if CUDA in session.get_providers():  # if CUDA does not start, ONNX Runtime goes on without it
            run(session, trial)
            return session
        cause = "CUDA did not start"
    except Exception as error:  # the errors of ONNX Runtime have no base class of their own
        cause = str(error).strip().partition("\n")[0]
    raise GpuProblem(
        f"ONNX Runtime cannot compute on the GPU ({cause}). Check that `nvidia-smi` lists it with free memory, "
        "and that the driver serves the CUDA version of onnxruntime-gpu."
    )


def run(session: Session, inputs: dict[str, np.ndarray]) -> np.ndarray:
    """Return a session's first output. Several threads may call this at once."""
    try:
        return session.run(None, {name: np.ascontiguousarray(value) for name, value in inputs.items()})[0]
    except Exception as error:
        if lacks_memory(error):  # `enough_memory` explains this to the user
            raise MemoryError(f"{session.get_providers()[0]}: {error}") from None
        raise


def lacks_memory(error: Exception) -> bool:
    return any(words in str(error) for words in ("Failed to allocate memory", "bad_alloc", "out of memory"))


def _session(graph: bytes, threads: int | None, providers: list[Any]) -> Session:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or _usable_threads()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # idle threads leave the cores to others
    options.log_severity_level = 4  # every error is also raised
    return onnxruntime.InferenceSession(graph, options, providers, enable_fallback=0)


def _usable_threads() -> int:
    """ONNX Runtime itself would take all cores of the machine, whatever this process was given."""
    cores = math.ceil(usable_cores())
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, int(wanted) or cores) if wanted.isdecimal() else cores
