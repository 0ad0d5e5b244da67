"""Arrays that take long to compute, kept as files in the stage cache: crops, frozen features and density maps.

A file's name is a digest of all that determines its content: the inputs, and the code that computes it. The file also
holds a checksum. So runs can share the folder, and it can be deleted.
"""

import hashlib
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import safetensors.numpy
from pydantic import BaseModel
from safetensors import SafetensorError

from ifckt_ray.runs.code_version import code_version
from ifckt_ray.utils import Location

Arrays = dict[str, np.ndarray]
Record = TypeVar("Record", bound=BaseModel)

_CHECKSUM = "checksum"


@dataclass(frozen=True)
class ArrayStore:
    root: Location | None = None
    """Without a folder, nothing is kept."""
    borrowed: tuple[Location, ...] = ()
    """The folders of other runs. They are read, and never written."""
    scope: str = ""

    def within(self, *parts: object) -> "ArrayStore":
        """Return a store whose keys all include `parts`."""
        return replace(self, scope=digest(self.scope, *parts)) if self.root else self

    def get(self, key: object, compute: Callable[[], Arrays]) -> Arrays:
        """Return the arrays under `key`. Compute and keep them if they are missing or damaged."""
        if self.root is None:
            return compute()
        return self._find(key, compute)[1]

    def file(self, key: object, compute: Callable[[], Arrays]) -> Location:
        """Do the same, but return the file, for other processes to read."""
        return self._find(key, compute)[0]

    def _find(self, key: object, compute: Callable[[], Arrays]) -> tuple[Location, Arrays]:
        assert self.root is not None
        name = f"{digest(self.scope, key, code_version(compute.__module__))}.safetensors"
        for folder in (self.root, *self.borrowed):
            if (stored := read_arrays(folder / name)) is not None:
                return folder / name, stored
        arrays = {field: np.ascontiguousarray(array) for field, array in compute().items()}
        (self.root / name).write(safetensors.numpy.save(arrays | {_CHECKSUM: _checksum(name, arrays)}))
        return self.root / name, arrays


NO_STORE = ArrayStore()


def read_arrays(file: Location) -> Arrays | None:
    """Return the file's arrays, or None if it is missing or damaged."""
    try:
        arrays = safetensors.numpy.load(file.read()) if file.is_file() else {}
    except SafetensorError:
        return None
    stored = arrays.pop(_CHECKSUM, None)
    return arrays if np.array_equal(stored, _checksum(file.name, arrays)) else None  # type: ignore[arg-type]


def as_arrays(record: BaseModel) -> Arrays:
    """Return a record as the bytes of its JSON, so that it can be stored beside other arrays."""
    return {type(record).__name__: np.frombuffer(record.model_dump_json().encode(), np.uint8)}


def from_arrays(kind: type[Record], arrays: Arrays) -> Record:
    return kind.model_validate_json(arrays[kind.__name__].tobytes())


def _checksum(name: str, arrays: Arrays) -> np.ndarray:
    """Return a CRC of the arrays. It covers the file's name too, so that no file can stand in for another."""
    crc = zlib.crc32(name.encode())
    for field, array in sorted(arrays.items()):
        crc = zlib.crc32(array.data, zlib.crc32(repr((field, array.dtype, array.shape)).encode(), crc))
    return np.array([crc], np.uint32)


def digest(*parts: object) -> str:
    """Return a digest of arrays, by their content, and of other values, by their `repr`."""
    hashed = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hashed.update(repr((part.dtype, part.shape)).encode() + part.tobytes())
        else:
            hashed.update(repr(part).encode() + b"\0")
    return hashed.hexdigest()[:32]
