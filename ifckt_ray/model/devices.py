"""What a device can do: whether a GPU works, and in which precision it computes."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from ifckt_ray.utils import UserError


def gpu_problem(device: torch.device | str = "cuda") -> str | None:
    """Run a kernel on a GPU. Return why that fails, with the cure, or None. Counting the devices proves nothing."""
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ones(2, device=device).mul(2).cpu()
    except (RuntimeError, AssertionError) as error:  # the second comes from a build without CUDA
        cause = str(error).strip().partition("\n")[0]
        if "no kernel image" in cause:
            cure = "Install a build of torch for this card; those for CUDA 13 no longer serve a V100 or older"
        elif torch.version.cuda is None:
            cure = "Install a build of torch with CUDA"
        else:
            cure = f"Install an NVIDIA driver for CUDA {torch.version.cuda}, or a build of torch for the driver's CUDA"
        return f"torch cannot compute on the GPU ({cause}). {cure}. To do without it, set gpus_per_worker=0."
    return None


def require_gpu(device: torch.device | str = "cuda") -> None:
    if problem := gpu_problem(device):
        raise UserError(problem)


def counting_device(wanted: str | None = None) -> torch.device:
    """Return the device on which a command counts."""
    return torch.device(wanted or ("cuda" if torch.cuda.is_available() else "cpu"))


def training_precision(device: torch.device) -> torch.dtype:
    """Return the fastest type here. bfloat16 is slower than float32 when emulated, or on a Xeon without AMX."""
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
