"""A text file an image with a row ``x y`` a head, as P2PNet reads them. A first row may give the number of heads.

It may also be a table with the columns ``x`` and ``y`` among others, as Fiji's results are.
"""

from dataclasses import replace

import numpy as np

from ifckt_ray.data.ingest.readers.base import Listing, as_text
from ifckt_ray.data.ingest.readers.number_rows import files_of_rows, is_point, number_rows
from ifckt_ray.data.ingest.readers.pairing import candidates
from ifckt_ray.data.ingest.readers.sidecars import sidecar_reader
from ifckt_ray.data.ingest.readers.table import HEADER_WITHIN, SUFFIXES, header_with, read_table
from ifckt_ray.utils import Location, UserError


def _is_table(text: str) -> bool:
    """Beside a width, x and y may be a box's corner. Fiji calls that corner bx and by."""
    header = header_with(text, ["x"], ["y"])
    return len(header) > 2 and ("bx" in header or header.isdisjoint(["w", "width"]))


def _claims(listing: Listing) -> list[str]:
    starts = listing.starts(candidates(listing, listing.ending(*SUFFIXES)), HEADER_WITHIN)
    tables = [name for name, start in starts if _is_table(as_text(start))]
    return list(dict.fromkeys(files_of_rows(listing, (".txt", ".csv"), is_point) + tables))


def _table_points(file: Location) -> np.ndarray:
    table = read_table(file, ("x", "y"))
    points = list(zip(*table.numbers(("x", "y")), strict=True))
    for row, point in enumerate(points):
        if None in point:
            raise table.mistake(row, "give both x and y.")
    return np.array(points).reshape(-1, 2)


def _points(file: Location) -> np.ndarray:
    if _is_table(text := file.read_text()):
        return _table_points(file)
    rows = list(number_rows(text))
    if rows and rows[0][1] == [len(rows) - 1]:
        del rows[0]
    for line, row in rows:
        if not is_point(row):
            raise UserError(f"{file}, line {line}: not two plain numbers, x and y. Mend or remove the line.")
    return np.array([row for _, row in rows]).reshape(-1, 2)


READER = replace(sidecar_reader("points-txt", _claims, _points), by_content=True)
