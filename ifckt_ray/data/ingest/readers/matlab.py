"""MAT files, for the benchmarks that keep their labels in them."""

import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ifckt_ray.utils import Location, UserError


@contextmanager
def open_mat(file: Location, expected: str) -> Iterator[dict[str, Any]]:
    """Yield a MAT file's variables. If a look-up fails inside the block, report that `expected` cannot be read."""
    from scipy.io.matlab import MatReadError, loadmat

    content = file.read()
    try:
        hdf5 = content.startswith(b"MATLAB 7.3")
        yield _matrices(content) if hdf5 else loadmat(io.BytesIO(content), simplify_cells=True)
    except (MatReadError, zlib.error, OSError, RuntimeError, LookupError, TypeError, ValueError) as error:
        raise UserError(f"{file}: cannot read {expected} from it ({error!r}). Download it again.") from None


def _matrices(content: bytes) -> dict[str, np.ndarray]:
    """Read a version 7.3 file, which is HDF5. It stores each matrix transposed, and for an empty one only its size."""
    import h5py

    with h5py.File(io.BytesIO(content)) as stored:
        matrices = {name: item for name, item in stored.items() if isinstance(item, h5py.Dataset)}
        return {name: np.empty(0) if m.attrs.get("MATLAB_empty") else m[()].T for name, m in matrices.items()}


def as_points(value: Any) -> np.ndarray:
    """Return the points as [n, 2]. Loading squeezes a matrix of one point, or of none, to a vector."""
    points = np.asarray(value, dtype=np.float64)
    if points.size and points.shape[-1:] != (2,):
        raise ValueError(f"points of shape {points.shape}")
    return points.reshape(-1, 2)


def ann_points(file: Location) -> np.ndarray:
    with open_mat(file, "annPoints") as variables:
        return as_points(variables["annPoints"])
