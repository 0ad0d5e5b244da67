"""GPUs for a machine that has none. All of torch's Python code runs as it is; only its calls into C are replaced.

A tensor "on the GPU" lives on the CPU, with a mark on its storage. As on a GPU, it reports a CUDA device, and it
cannot become an array or meet a tensor of another device. CUDA's kernels, its autocast and NCCL are not exercised.
"""

import threading
from collections import Counter
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import torch
from torch import Tensor
from torch._utils import _LazySeedTracker
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

NO_KERNELS = RuntimeError("CUDA error: no kernel image is available for execution on the device\nFor debugging...")
OLD_DRIVER = RuntimeError("The NVIDIA driver on your system is too old (found version 12020).")
FULL = torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 256.00 MiB.")
_TAKES_TWO_DEVICES = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "__setitem__"}


def _gpu_of(tensor):
    """Return the index of a tensor's GPU, or None."""
    return getattr(tensor.untyped_storage(), "gpu", None)


def _tensors(value):
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, Tensor)]


class PretendCuda(TorchFunctionMode):
    def __init__(self, faults):
        super().__init__()
        self.faults = faults
        """For each GPU, the error that its first use raises, or None if it works."""
        self.convolutions = Counter()
        """How many ran on each GPU, by its index; None is the CPU."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), function.__name__
        if name == "__get__" and function.__self__.__name__ in ("device", "is_cuda") and _gpu_of(args[0]) is not None:
            return function.__self__.__name__ == "is_cuda" or torch.device("cuda", _gpu_of(args[0]))
        if name in ("device", "_parse_to", "untyped_storage"):
            return function(*args, **kwargs)
        if name in ("to", "cpu"):
            return self._moved(args[0], *(args[1:] if name == "to" else ["cpu"]), **kwargs)
        if kwargs.get("device") is not None:
            if (gpu := self._opened(torch.device(kwargs["device"]))) is not None:
                kwargs["device"] = "cpu"
            return self._put(function(*args, **kwargs), gpu)
        if name in _TAKES_TWO_DEVICES:
            return function(*args, **kwargs)
        given = _tensors((args, kwargs))
        gpu = next((gpu for gpu in map(_gpu_of, given) if gpu is not None), None)
        self.convolutions[gpu] += name == "conv2d"
        if gpu is None:
            return function(*args, **kwargs)
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert a cuda tensor to numpy")
        # A GPU's tensor may be indexed by the CPU's, and may meet the CPU's scalars unless it is joined with them.
        operands = given[:1] if name == "__getitem__" else given
        if any(_gpu_of(one) != gpu for one in operands if one.dim() or name in ("stack", "cat")):
            raise RuntimeError(f"Expected all tensors to be on the same device, in {name}")
        return self._put(function(*args, **kwargs), gpu)

    def _moved(self, tensor, *args, **kwargs):
        place, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
        like = next(iter(_tensors(args)), None if place else tensor)
        gpu = self._opened(place) if like is None else _gpu_of(like)
        place = place if gpu is None else "cpu"
        return self._put(tensor.to(device=place, dtype=dtype, copy=gpu != _gpu_of(tensor)), gpu)

    def _opened(self, device):
        if device.type != "cuda":
            return None
        torch.cuda._lazy_init()
        if (gpu := device.index or 0) >= len(self.faults):
            raise RuntimeError("CUDA error: invalid device ordinal")
        if self.faults[gpu]:
            raise self.faults[gpu]
        return gpu

    @staticmethod
    def _put(result, gpu):
        for tensor in _tensors(result) if gpu is not None else ():
            tensor.untyped_storage().gpu = gpu
        return result


def _within(mode, run):
    def run_within(thread):
        with mode:
            run(thread)

    return run_within


@contextmanager
def pretend_cuda(*faults, major=8):
    """Give this and new threads a GPU for each of `faults`. From compute capability `major` 8 on, it has bfloat16."""
    card = SimpleNamespace(name="pretend", major=major, minor=6, total_memory=2**30)

    def of_one_gpu(answer):
        def call(index):
            assert type(index) is int and 0 <= index < len(faults), f"{index!r} is not a GPU's index"
            return answer

        return call

    in_c = {
        "_cuda_init": lambda: None,
        "_cuda_getDeviceCount": lambda: len(faults),
        "_cuda_getDevice": lambda: 0,
        "_cuda_getArchFlags": lambda: f"sm_{major}6",
        "_cuda_emptyCache": lambda: None,
        "_cuda_getMemoryFraction": of_one_gpu(1.0),
        "_cuda_setMemoryFraction": lambda fraction, index: of_one_gpu(None)(index),
        "_cuda_memoryStats": of_one_gpu({"allocated_bytes": {"all": {"peak": 2**29}}}),
        "_cuda_resetPeakMemoryStats": of_one_gpu(None),
        "_accelerator_getAccelerator": lambda: None,  # the optimisers would ask its stream whether it is captured
    }
    libraries = {"_get_device_properties": of_one_gpu(card), "_raw_device_count_nvml": lambda: -1, "_cudart": object()}
    unstarted = {"_initialized": False, "_cached_device_count": None, "_lazy_seed_tracker": _LazySeedTracker()}
    unstarted["_queued_calls"] = [call for call in torch.cuda._queued_calls if "_check" in call[0].__name__]
    with pytest.MonkeyPatch.context() as patch, PretendCuda(faults) as mode:
        patch.setattr(threading.Thread, "run", _within(mode, threading.Thread.run))
        for module, values in ((torch._C, in_c), (torch.cuda, libraries | unstarted)):
            for name, value in values.items():
                patch.setattr(module, name, value, raising=False)
        patch.setattr(torch.version, "cuda", "13.0")
        patch.setattr(Tensor, "pin_memory", lambda tensor: tensor)
        yield mode
