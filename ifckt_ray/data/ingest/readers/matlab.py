"""MAT files, as the benchmarks and people's own scripts save them."""

import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ifckt_ray.utils import Location, UserError

_NAMES = ("image_info", "annpoints", "location", "point_position", "points", "locations", "loc", "heads", "gt")
"""The variables and fields that hold points, in order of preference."""


@contextmanager
def open_mat(file: Location, expected: str) -> Iterator[dict[str, Any]]:
    """Yield a MAT file's variables. If a look-up fails inside the block, report that `expected` cannot be read."""
    from scipy.io.matlab import MatReadError, loadmat

    content = file.read()
    try:
        hdf5 = content.startswith(b"MATLAB 7.3")
        yield _from_hdf5(content) if hdf5 else loadmat(io.BytesIO(content), simplify_cells=True)
    except (MatReadError, zlib.error, OSError, RuntimeError, LookupError, TypeError, ValueError) as error:
        raise UserError(f"{file}: cannot read {expected} from it ({error}). Save or download it again.") from None


def _from_hdf5(content: bytes) -> dict[str, Any]:
    """Read a version 7.3 file. It stores each matrix transposed, an empty one as its size, and a cell as references."""
    import h5py

    def value(item: Any) -> Any:
        if isinstance(item, h5py.Group):
            return {name: value(member) for name, member in item.items() if not name.startswith("#")}
        if item.attrs.get("MATLAB_empty"):
            return np.empty(0)
        if h5py.check_ref_dtype(item.dtype):
            return [value(item.file[reference]) for reference in item[()].ravel()]
        return np.squeeze(item[()].T)[()]

    with h5py.File(io.BytesIO(content)) as stored:
        return dict(value(stored))


def as_points(value: Any) -> np.ndarray:
    """Return the points as [n, 2]. Loading squeezes a matrix of one point, or of none, to a vector."""
    points = np.asarray(value, dtype=np.float64)
    if points.ndim == 2 and len(points) == 2 and points.shape[1] > 3:  # a column a head
        points = points.T
    elif points.shape[-1:] == (3,) and points.shape[:-1] != (2,):  # each head with its size
        points = points[..., :2]
    if points.size and points.shape[-1:] != (2,):
        raise ValueError(f"a matrix of {' x '.join(map(str, points.shape))}, not a row of x and y for each head")
    return points.reshape(-1, 2)


def read_points(file: Location) -> np.ndarray:
    with open_mat(file, "image_info.location, annPoints or other points") as variables:
        return _points_in({name: value for name, value in variables.items() if not name.startswith("__")})


def _points_in(value: Any) -> np.ndarray:
    """Find the points at any depth of structs and cells. Single numbers and text beside them are passed over."""
    if isinstance(value, dict):
        fields = {name.lower(): field for name, field in value.items()}
        named = [name for name in _NAMES if name in fields and not np.isscalar(fields[name])]
        if not named and {"x", "y"} <= fields.keys():
            return as_points(np.column_stack([np.ravel(fields["x"]), np.ravel(fields["y"])]))
        others = [name for name in fields if not np.isscalar(fields[name])]
        if not named and len(others) != 1:
            raise ValueError(f"it holds {', '.join(value) or 'nothing'}; name the points annPoints")
        return _points_in(fields[(named or others)[0]])
    if hasattr(value, "_fieldnames"):  # loading leaves a struct in a nested cell as an object
        return _points_in({name: getattr(value, name) for name in value._fieldnames})
    is_cell = isinstance(value, list) or np.asarray(value).dtype == object
    cells = (value if isinstance(value, list) else np.ravel(value)) if is_cell else ()
    parts = [_points_in(cell) for cell in cells if not np.isscalar(cell)]
    return np.concatenate(parts) if parts else as_points(value)
