"""Text files that label one image with rows of numbers, as YOLO's and P2PNet's do."""

import math
import posixpath
import re
from collections.abc import Callable, Iterator
from itertools import islice

from ifckt_ray.data.ingest.readers.base import Listing, as_text
from ifckt_ray.data.ingest.readers.pairing import candidates
from ifckt_ray.data.ingest.readers.table import MAYBE_THOUSANDS

_START = 16_384


def number_rows(text: str) -> Iterator[tuple[int, list[float]]]:
    """Yield each line's number and its numbers, of which it has none if it holds anything else.

    Blank lines, comments and the header ``x y`` are passed over. Beside another separator, a comma is a decimal mark.
    """
    for number, line in enumerate(text.replace('"', "").splitlines(), start=1):
        if (line := line.strip().rstrip(",;")) and not re.fullmatch(r"#.*|x\W+y", line, re.IGNORECASE):
            cells = re.split(r"\s*[;|]\s*|\s*,?\s+", line)
            yield number, _numbers(cells if len(cells) > 1 else line.split(","))


def _numbers(cells: list[str]) -> list[float]:
    if any("," in cell and MAYBE_THOUSANDS.fullmatch(cell) for cell in cells):
        return []
    try:
        numbers = [float(cell.replace(",", ".")) for cell in cells]
    except ValueError:
        return []
    return numbers if all(map(math.isfinite, numbers)) else []


def is_point(row: list[float]) -> bool:
    return len(row) == 2


def is_yolo(row: list[float]) -> bool:
    """A class number, and shares of the image's size. A box may reach a little beyond the image."""
    return len(row) >= 5 and row[0].is_integer() and row[0] >= 0 and all(-1 <= value <= 2 for value in row[1:5])


def files_of_rows(listing: Listing, suffixes: tuple[str, ...], fits: Callable[[list[float]], bool]) -> list[str]:
    """Return the files that are named after images, if some have rows that fit.

    Empty files come with them. So do broken files in the same folders, so that reading them reports the mistake.
    """
    starts = listing.starts(candidates(listing, listing.ending(*suffixes)), _START)
    rows = {name: [row for _, row in islice(number_rows(as_text(start)), 3)] for name, start in starts}
    folders = {posixpath.dirname(name) for name in rows if any(map(fits, rows[name]))}
    return [name for name in rows if folders and (posixpath.dirname(name) in folders or not rows[name])]
