"""CSV that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Sequence

from ifckt_ray.utils.storage import as_bytes

_STARTS_A_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def to_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(as_cell, row) for row in (header, *rows))
    return text.getvalue()


def as_cell(value: object) -> str:
    """Return a value's text. Put an apostrophe before any text that a spreadsheet would run as a formula."""
    if not isinstance(value, str):
        return "" if value is None else str(value)
    return "'" * _is_formula(value) + as_bytes(value).decode()


def from_cell(cell: str) -> str:
    """Return the text that `as_cell` was given."""
    return cell[1:] if cell.startswith("'") and _is_formula(cell[1:]) else cell


def _is_formula(text: str) -> bool:
    return text.lstrip(" ").startswith(_STARTS_A_FORMULA)
