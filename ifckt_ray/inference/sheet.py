"""Read and write the CSV text of a table of `predict`, which a spreadsheet or an editor may have saved since."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal, InvalidOperation
from itertools import chain

from ifckt_ray.inference.rows import AFTER_ZONES, Cells, columns, is_live, number

_DECIMAL_COMMA = re.compile(r"-?\d+,\d+(E[-+]?\d+)?", re.IGNORECASE)


class NoTable(Exception):
    """The content is not a CSV table with the columns `path` and `count`."""


class Sheet:
    """A table as text. It keeps every cell, also those of columns that the user added."""

    def __init__(self, content: bytes, zones: Sequence[str]) -> None:
        """`zones` are the likely ones of a table without a header, as 0.2.0 began one after a rotation."""
        self._content = content
        is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        self._encoding = "utf-16" if is_wide else "utf-8-sig"
        self.has_bom = is_wide or content.startswith(codecs.BOM_UTF8)
        """Whether it starts with a byte-order mark. Excel needs one to read UTF-8."""
        try:
            found = re.search(r'path"?([,;\t])', self._text().readline())
            self._delimiter = found[1] if found else ","
            first = next(self._lines(), [])
            width = max(map(len, self._lines()), default=0)
        except (csv.Error, UnicodeError):
            raise NoTable from None
        self._first = first
        self.header: list[str] = []
        if first and is_live(first[0]) and len(first) > 4:
            has_ranges = number(first[4]) is not None
            plain, zoned = (columns(names, True, has_ranges)[: -len(AFTER_ZONES)] for names in ([], zones))
            self._first, first = [], zoned if width == len(zoned) else plain
        if "model" not in first:  # a table of 0.2.0 has none of these columns, so any such column is the user's
            first = [f"my {name}" if name in AFTER_ZONES else name for name in first]
        for place, name in enumerate([*first, *[""] * (width - len(first))]):
            self.header.append(name if name and name not in self.header else f"column {place + 1}")
        if first and not {"path", "count"} <= set(self.header):
            raise NoTable

    def rows(self, cut_from: Iterable[Cells] = ()) -> Iterator[Cells]:
        """Yield the rows. Leave out a last one that a kill or a full disk has cut short.

        Such a row has no line end. It is the start of one of the rows `cut_from`, or a live row without its time.
        """
        last = None
        for cells in self._lines():
            if cells != self._first:
                if last:
                    yield self._named(last)
                last = cells
        if last and (self._content.endswith(b"\n") or not self._is_cut(last, cut_from)):
            yield self._named(last)

    def _is_cut(self, cells: list[str], rows: Iterable[Cells]) -> bool:
        wholes = (",".join(row.get(name, "") for name in self.header) for row in rows)
        is_short = is_live(cells[0]) and "time" in self.header[len(cells) :]
        return is_short or any(whole.startswith(",".join(cells)) for whole in wholes)

    def _named(self, cells: list[str]) -> Cells:
        if self._delimiter != ",":
            cells = [cell.replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) else cell for cell in cells]
        return dict(zip(self.header, chain(cells, [""] * len(self.header)), strict=False))

    def _lines(self) -> Iterator[list[str]]:
        return filter(any, csv.reader(self._text(), delimiter=self._delimiter))

    def _text(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BytesIO(self._content), self._encoding, "surrogateescape", newline="")


def to_bytes(names: Sequence[str], rows: Iterable[Cells]) -> bytes:
    """Format rows as CSV lines. Bytes that were not UTF-8 when they were read are written back unchanged."""
    text = io.TextIOWrapper(io.BytesIO(), "utf-8", "surrogateescape", newline="")
    csv.writer(text).writerows([row.get(name, "") for name in names] for row in rows)
    text.flush()
    return text.buffer.getvalue()


def is_rounded(cell: str, exact: str) -> bool:
    """Return whether a cell holds the number `exact`, to as many digits as the cell has."""
    if cell == exact:  # both are empty if the frame's status is not ok
        return True
    try:
        shown = Decimal(cell)
        return abs(shown - Decimal(exact)) <= Decimal(1).scaleb(int(shown.as_tuple().exponent))
    except (InvalidOperation, ValueError):
        return False
