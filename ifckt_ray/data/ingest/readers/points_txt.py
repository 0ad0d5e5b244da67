"""A text file an image with a row ``x y`` a head, as P2PNet reads them. A first row may give the number of heads."""

from dataclasses import replace

import numpy as np

from ifckt_ray.data.ingest.readers.base import Listing
from ifckt_ray.data.ingest.readers.number_rows import files_of_rows, is_point, number_rows
from ifckt_ray.data.ingest.readers.sidecars import sidecar_reader
from ifckt_ray.utils import Location, UserError


def _claims(listing: Listing) -> list[str]:
    return files_of_rows(listing, (".txt", ".csv"), is_point)


def _points(file: Location) -> np.ndarray:
    rows = list(number_rows(file.read_text()))
    if rows and rows[0][1] == [len(rows) - 1]:
        del rows[0]
    for line, row in rows:
        if not is_point(row):
            raise UserError(f"{file}, line {line}: not two plain numbers, x and y. Mend or remove the line.")
    return np.array([row for _, row in rows]).reshape(-1, 2)


READER = replace(sidecar_reader("points-txt", _claims, _points), by_content=True)
