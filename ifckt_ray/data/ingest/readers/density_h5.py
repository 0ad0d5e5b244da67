"""An HDF5 density map for each image, as CSRNet's scripts save them. Its sum gives a count, and no points."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ifckt_ray.data.ingest.framing import Framed
from ifckt_ray.data.ingest.readers.base import Listing
from ifckt_ray.data.ingest.readers.sidecars import binary_reader
from ifckt_ray.data.sample import MAX_POINTS, Label
from ifckt_ray.utils import Location, UserError, log

_MAPS = ("kpoint", "density", "density_map", "den")
"""In order of preference. ``kpoint`` has a 1 at each head, so its sum is exact."""


def _count(file: Location) -> int:
    import h5py

    try:
        with h5py.File(io.BytesIO(file.read())) as stored:
            if not (names := [name for name in _MAPS if name in stored]):
                raise ValueError(f"it holds {', '.join(stored) or 'nothing'}")
            total = float(np.sum(stored[names[0]][()], dtype=np.float64))
        if not -0.5 < total <= MAX_POINTS:
            raise ValueError(f"its sum is {total:g}")
    except (OSError, LookupError, MemoryError, RuntimeError, TypeError, ValueError) as error:
        raise UserError(f"{file}: cannot read a map named density from it ({error}). Save it again.") from None
    return round(total)


_MAP_FILES = binary_reader("density-h5", (".h5", ".hdf5"), _count)


def _labels(listing: Listing, images: Sequence[str]) -> Mapping[str, Label | Framed]:
    log.warning(
        f"{listing.root}: its counts are the rounded sums of the .h5 density maps, which can fall short where heads "
        "are near the border. For exact counts, and to train, add the points that the maps were made from."
    )
    return _MAP_FILES.labels(listing, images)


READER = replace(_MAP_FILES, labels=_labels, has_points=False)
