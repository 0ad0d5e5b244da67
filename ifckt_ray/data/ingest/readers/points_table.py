"""A table of any name with a row a head: its image, and ``x,y`` or a box's ``xmin,ymin,xmax,ymax``."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ifckt_ray.data.ingest.readers.base import Listing
from ifckt_ray.data.ingest.readers.exports import Export
from ifckt_ray.data.ingest.readers.marks import Entry, Mark
from ifckt_ray.data.ingest.readers.table import HEADER_WITHIN, IMAGE_COLUMNS, SUFFIXES, Table, header_with, read_table
from ifckt_ray.utils import Location, UserError

_PLACES = (("x", "y"), ("xmin", "ymin", "xmax", "ymax"))
_SIZES = (("width", "height"), ("w", "h"))
_CLASS_COLUMNS = ("class", "label", "category")
_AN_IMAGE = re.compile(r"\.(?:jpe?g|png|tiff?|bmp)\b", re.IGNORECASE)


def _header(text: str) -> set[str]:
    found = (header_with(text, IMAGE_COLUMNS, *([name] for name in place)) for place in _PLACES)
    # Fiji's results name the image in a column Label, as IMAGE or IMAGE:SELECTION.
    of_fiji = header_with(text, ["label"], ["x"], ["y"], [""]) if _AN_IMAGE.search(text[:HEADER_WITHIN]) else set()
    return next(filter(None, found), of_fiji)


def _refuse_boxes(table: Table, size: tuple[str, ...]) -> None:
    """A width and a height may be the image's, and then hold the points. If they are a box's, x and y are unclear."""
    rows = [row for row in zip(*table.numbers(("x", "y", *size)), strict=True) if None not in row]
    x, y, width, height = np.reshape(np.array(rows, float), (-1, 4)).T
    if 2 * ((x > width) | (y > height)).sum() > len(rows):
        raise _unclear_boxes(table.file)


def _unclear_boxes(file: Location) -> UserError:
    return UserError(
        f"{file} has boxes, and does not say if x and y are their centres or their corners. "
        "For centres, name the file points.csv. For corners, give the columns xmin,ymin,xmax,ymax."
    )


def _entries(file: Location) -> Iterator[Entry]:
    header = _header(file.read_text())
    place = next((names for names in _PLACES if header.issuperset(names)), _PLACES[0])
    if place == ("x", "y") and any(re.fullmatch(r"b?box[_ ]?w(idth)?", name) for name in header):
        raise _unclear_boxes(file)
    image = next(filter(header.__contains__, IMAGE_COLUMNS), "label" if "label" in header else "image")
    kinds = [name for name in _CLASS_COLUMNS if name in header and name != image][:1]
    size = next((names for names in _SIZES if header.issuperset(names) and place == ("x", "y")), ())
    table = read_table(file, (image, *place, *kinds, *size))
    if size and "bx" not in header:  # Fiji's box has a corner of its own
        _refuse_boxes(table, size)
    marks: dict[str, list[Mark]] = {}
    lines: dict[str, int] = {}
    for row, (name, *cells) in enumerate(zip(table.columns[image], *table.numbers(place), strict=True)):
        kind, numbers = table.columns[kinds[0]][row] if kinds else "", [n for n in cells if n is not None]
        name = name.partition(":")[0] if image == "label" else name
        lines.setdefault(name, table.lines[row])
        own = marks.setdefault(name, [])
        if len(numbers) == len(place):
            own.append(Mark(kind, "point", (numbers[0], numbers[1])) if len(place) == 2 else Mark.around(kind, numbers))
        elif numbers:
            raise table.mistake(row, f"give all of {', '.join(place)}, or none for an image with nobody in it.")
    return (Entry([name], "pixels", marks[name], line=lines[name]) for name in marks)


_TABLES = Export(
    SUFFIXES, lambda text: bool(_header(text)), _entries, lists_unlabelled=False, fits_within=HEADER_WITHIN
)

_READER = _TABLES.reader("points-table")


def _claims(listing: Listing) -> list[str]:
    """Leave out a model's output, which would be scored against as if it were true."""
    return [file for file in _READER.claims(listing) if not re.search("pred|detect", posixpath.basename(file), re.I)]


READER = replace(_READER, claims=_claims)
