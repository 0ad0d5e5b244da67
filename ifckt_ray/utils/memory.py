"""Recognises a failed allocation, and explains it to the user."""

from collections.abc import Iterator
from contextlib import contextmanager

from ifckt_ray.utils.errors import UserError

_FAILURES = ("OutOfMemory", "out of memory", "DefaultCPUAllocator", "bad_alloc", "ALLOC_FAILED", "ALLOCATION_FAILED")
"""The words with which torch, CUDA, C++, cuBLAS and cuDNN report it in a `RuntimeError`."""


class NotEnoughMemory(UserError, MemoryError):
    """A task does not fit the memory that is free. Training takes it as any other `MemoryError`."""


def lacks_memory(error: BaseException) -> bool:
    """Return whether an error means that an allocation failed, on the CPU or on a GPU."""
    return isinstance(error, MemoryError) or (
        isinstance(error, RuntimeError) and any(words in repr(error) for words in _FAILURES)
    )


@contextmanager
def enough_memory(task: str) -> Iterator[None]:
    """Turn a failed allocation into `NotEnoughMemory`. `task` completes "There is too little memory to"."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, NotEnoughMemory) or not lacks_memory(error):
            raise
        if any(library in str(error) for library in ("CUDA", "CUBLAS", "CUDNN")):
            memory, cure = "GPU memory", "End what else uses the GPU, add --device cpu"
        else:
            memory, cure = "memory", "Close other programs, use a machine with more memory"
        raise NotEnoughMemory(f"There is too little {memory} to {task}. {cure}, or give smaller images.") from None
