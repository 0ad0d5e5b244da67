"""What a device can do: whether a GPU works, and in which precision it computes."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

from ifckt_ray.utils import UserError, log, number_of
from ifckt_ray.utils.memory import lacks_memory

LEAST_MEMORY = 2**28
"""A GPU with fewer free bytes than this is full: it has no room for a model and a small image."""


def gpu_problem(device: torch.device | str = "cuda") -> str | None:
    """Run a kernel on a GPU. Return why that fails, with the cure, or None. Counting the devices proves nothing."""
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.empty(LEAST_MEMORY, dtype=torch.uint8, device=device)[:2].fill_(1).mul(2).cpu()
    except Exception as error:  # torch raises AssertionError in a build without CUDA, and plain ones as CUDA starts
        cause = str(error).strip().partition("\n")[0]
        if lacks_memory(error) or "busy or unavailable" in cause:
            return "The GPU is full or busy. End what else uses it."
        if torch.device(device).type != "cuda":
            return f"torch cannot compute on {device} here."
        if "no kernel image" in cause:
            cure = "Install a build of torch for this card; those for CUDA 13 no longer serve a V100 or older"
        elif torch.version.cuda is None:
            cure = "Install a build of torch with CUDA"
        else:
            cure = f"Install an NVIDIA driver for CUDA {torch.version.cuda}, or a build of torch for the driver's CUDA"
        return f"torch cannot compute on the GPU ({cause}). {cure}."
    return None


def cannot_train(problem: str) -> UserError:
    return UserError(f"{problem} To do without it, set gpus_per_worker=0.")


def require_gpu(device: torch.device | str = "cuda") -> None:
    if problem := gpu_problem(device):
        raise cannot_train(problem)
    torch.cuda.empty_cache()  # a driver would hold the check's memory while its workers train


def counting_device(wanted: str | None = None, warn: Callable[[str], None] = log.warning) -> torch.device:
    """Return the device on which to count: `wanted`, which must work, or else the first GPU that works, or the CPU."""
    if wanted is not None:
        return _named_device(wanted)
    problem = None
    for number in range(torch.cuda.device_count()):
        if not (problem := gpu_problem(gpu := torch.device("cuda", number))):
            return gpu
    if problem:
        warn(f"{problem} Counting on the CPU instead.")
    return torch.device("cpu")


def _named_device(name: str) -> torch.device:
    try:
        device = torch.device(name)
    except RuntimeError:
        raise UserError(f"--device {name}: there is no such device. Give cpu, cuda or cuda:N.") from None
    if device.type == "cuda" and device.index and 0 < (gpus := torch.cuda.device_count()) <= device.index:
        raise UserError(f"--device {name}: this machine has {number_of(gpus, 'GPU')}, and the first is cuda:0.")
    if device.type != "cpu" and (problem := gpu_problem(device)):
        raise UserError(f"--device {name}: {problem} To count on the CPU, give --device cpu.")
    return device


def training_precision(device: torch.device, setting: str = "auto") -> torch.dtype:
    """Return the type for `train.precision`. bfloat16 is slower than float32 if emulated, or on a Xeon without AMX."""
    if setting == "fp32":
        return torch.float32
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    cpu = torch.cpu.get_capabilities()
    native = cpu.get("amx_bf16") or (cpu.get("avx512_bf16") and "AMD" in cpu.get("cpu_name", ""))
    return torch.bfloat16 if native else torch.float32


@contextmanager
def float32_math(device: torch.device, tf32: bool = False) -> Iterator[None]:
    """Choose whether a GPU may round float32 to TF32. By default, torch lets convolutions, and not matrix products."""
    backends = (torch.backends.cudnn.conv, torch.backends.cuda.matmul) if device.type == "cuda" else ()  # type: ignore[attr-defined]
    before = [backend.fp32_precision for backend in backends]
    for backend in backends:
        backend.fp32_precision = "tf32" if tf32 else "ieee"
    try:
        yield
    finally:
        for backend, precision in zip(backends, before, strict=True):
            backend.fp32_precision = precision
