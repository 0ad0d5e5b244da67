"""A NumPy array of points for each image. Bayesian loss adds a third column, the distance to neighbours."""

import io
from tokenize import TokenError

import numpy as np

from ifckt_ray.data.ingest.readers.sidecars import binary_reader
from ifckt_ray.utils import Location, UserError


def _points(file: Location) -> np.ndarray:
    try:
        array = np.lib.format.read_array(io.BytesIO(file.read()), allow_pickle=False)
    except (ValueError, MemoryError, SyntaxError, TokenError) as error:
        raise UserError(f"{file}: cannot read an array from it ({error}). Save the points again.") from None
    if array.size == 0:
        return np.empty((0, 2))
    if array.dtype.kind not in "fiu" or array.ndim not in (1, 2) or array.shape[-1] not in (2, 3):
        raise UserError(f"{file} holds {array.dtype} of the shape {array.shape}. Save a row of x and y for each head.")
    return np.atleast_2d(array)[:, :2].astype(np.float64)


READER = binary_reader("npy", (".npy",), _points)
