"""CSV files as spreadsheets save them: any separator, a title above the header, decimal commas."""

import csv
import io
import math
import re
from array import array
from collections.abc import Collection, Iterable, MutableSequence, Sequence
from dataclasses import dataclass
from itertools import islice

from ifckt_ray.utils import Location, UserError

SUFFIXES = (".csv", ".tsv", ".txt")
_NAMES = (kind + gap + what for kind in ("image", "img", "file") for what in ("name", "path") for gap in ("_", " ", ""))
IMAGE_COLUMNS = ("image", "filename", "file", "img", "photo", "image_id", *_NAMES)
"""The names that a table of any name may give the column of images."""
HEADER_WITHIN = 4096
_SEPARATORS = ",;\t|"
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
MAYBE_THOUSANDS = re.compile(r"[1-9]\d?[.,]\d{3}")


@dataclass(frozen=True)
class Table:
    file: Location
    separator: str
    lines: MutableSequence[int]
    """The line number of each row in the file."""
    columns: dict[str, list[str]]

    def mistake(self, row: int, problem: str) -> UserError:
        return UserError(f"{self.file}, line {self.lines[row]}: {problem}")

    def numbers(self, names: Sequence[str]) -> list[list[float | None]]:
        """Return these columns as numbers, with None for an empty cell."""
        self._check_decimal_mark([self.columns[name] for name in names])
        return [[self._number(row, name) for row in range(len(self.lines))] for name in names]

    def _number(self, row: int, name: str) -> float | None:
        cell = self.columns[name][row]
        if not cell:
            return None
        if not _NUMBER.fullmatch(cell) or not math.isfinite(number := float(cell.replace(",", "."))):
            raise self.mistake(row, f"{name} is {cell!r}, which is not a plain number such as 12.5.")
        return number

    def _check_decimal_mark(self, columns: list[list[str]]) -> None:
        """Refuse an ambiguous number such as 1,234, unless another number shows that the comma is the decimal mark."""
        # Files separated by semicolons come from locales in which the point groups thousands.
        for mark in ",." if self.separator == ";" else ",":
            marked = ((row, cell) for column in columns for row, cell in enumerate(column) if mark in cell)
            row, cell = next(marked, (0, ""))
            if MAYBE_THOUSANDS.fullmatch(cell) and all(MAYBE_THOUSANDS.fullmatch(other) for _, other in marked):
                raise self.mistake(row, f"{cell} may be thousands or a decimal. Save without digit grouping.")


def read_table(file: Location, names: Sequence[str], separator: str | None = None) -> Table:
    """Read the columns with these lower-case names. Ignore other columns, and rows that are blank in these.

    If its `separator` is given, the file has no header, and these are its columns.
    The labelling page keeps its drafts in blank rows.
    """
    lines = io.StringIO(file.read_text(), newline="")
    has_header = separator is None
    start, separator = (0, separator) if separator else _find_header(file, lines, names)
    lines.seek(0)
    reader = csv.reader(islice(lines, start, None), delimiter=separator, skipinitialspace=True, strict=True)
    table = Table(file, separator, array("q"), {name: [] for name in names})
    try:
        header = [cell.strip().lower() for cell in next(reader)] if has_header else list(names)
        if unclear := [name for name in names if header.count(name) != 1]:
            raise UserError(f"{file}, line {start + 1}: there must be one column named {unclear[0]}.")
        for row in reader:
            cells = [cell.strip() for cell in row] + [""] * (len(header) - len(row))
            if [cell.lower() for cell in cells] == header:
                continue
            if any(cells[len(header) :]):
                problem = f"more cells than columns. Quote any cell that holds {separator!r}."
                raise UserError(f"{file}, line {start + reader.line_num}: {problem}")
            if any(wanted := [cells[header.index(name)] for name in names]):
                table.lines.append(start + reader.line_num)
                for name, cell in zip(names, wanted, strict=True):
                    column = table.columns[name]
                    column.append(column[-1] if column and column[-1] == cell else cell)  # an image's name is kept once
    except csv.Error as error:
        raise UserError(f"{file}, line {start + reader.line_num}: {error}. Check the quotes.") from None
    return table


def header_with(text: str, *choices: Collection[str]) -> set[str]:
    """Return the lower-case names of a table's columns, if they include one of each of `choices`."""
    lines = map(_cells, text[:HEADER_WITHIN].splitlines())
    return next((cells for cells in lines if not any(map(cells.isdisjoint, choices))), set())


def _cells(line: str) -> set[str]:
    return {cell.strip(' "\xa0\r\n') for cell in re.split(f"[{_SEPARATORS}]", line.lower())}


def _find_header(file: Location, lines: Iterable[str], names: Sequence[str]) -> tuple[int, str]:
    for number, line in enumerate(lines):
        if set(names) <= _cells(line):
            return number, csv.Sniffer().sniff(line.replace('"', ""), _SEPARATORS).delimiter
    raise UserError(f"{file} has no header row with the columns {', '.join(names)}. Add one.")
