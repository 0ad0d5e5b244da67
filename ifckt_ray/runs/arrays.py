"""Arrays that take long to compute, kept as files in the stage cache: crops, frozen features and pseudo-labels.

A file's name is a digest of all that determines its content. So runs can share the folder, and it can be deleted.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from ifckt_ray.utils import Location

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class ArrayStore:
    root: Location | None = None
    """Without a folder, nothing is kept."""
    scope: str = ""

    def within(self, *parts: object) -> "ArrayStore":
        """Return a store whose keys all include `parts`."""
        return ArrayStore(self.root, digest(self.scope, *parts)) if self.root else self

    def get(self, key: object, compute: Callable[[], Arrays]) -> Arrays:
        """Return the arrays under `key`. Compute and keep them if they are missing or damaged."""
        if self.root is None:
            return compute()
        file = self.root / f"{digest(self.scope, key)}.safetensors"
        if file.is_file():
            with suppress(SafetensorError):
                return safetensors.numpy.load(file.read())
        arrays = {name: np.ascontiguousarray(array) for name, array in compute().items()}
        file.write(safetensors.numpy.save(arrays))
        return arrays


NO_STORE = ArrayStore()


def digest(*parts: object) -> str:
    """Return a digest of arrays, by their content, and of other values, by their `repr`."""
    hashed = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hashed.update(repr((part.dtype, part.shape)).encode() + part.tobytes())
        else:
            hashed.update(repr(part).encode() + b"\0")
    return hashed.hexdigest()[:32]
