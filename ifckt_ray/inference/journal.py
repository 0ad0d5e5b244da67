"""A second copy of a table's live rows, in a hidden file beside it.

An editor saves a table as it was when it was opened, and so removes the rows that have arrived since. Live rows cannot
be counted again, so they are put back from here.
"""

import json
import os
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress

from ifckt_ray.inference.rows import Cells, moment, number
from ifckt_ray.runs.formats import JOURNAL
from ifckt_ray.utils import Location


class Journal:
    """One JSON line for the format, then one for each row. A line end goes first, in case the last line was cut."""

    def __init__(self, table: Location) -> None:
        self.file = table.parent / f".{table.name}.live"

    def add(self, row: Cells) -> None:
        if not self.file.is_file():
            self.file.write(_head())
        self.file.append("\n" + json.dumps({name: cell for name, cell in row.items() if cell}))

    def newest_first(self) -> Iterator[Cells]:
        head, *lines = (self.file.read() if self.file.is_file() else b"").split(b"\n")
        with suppress(ValueError):
            JOURNAL.unstamp(json.loads(head), self.file)
        for line in reversed(lines):
            with suppress(ValueError):  # a kill or a full disk can cut a line
                yield json.loads(line)

    def after(self, rows: Iterable[Cells]) -> list[Cells]:
        """Return the rows that came after the newest of `rows`. Older ones that they lack were deleted on purpose."""
        held, missing = {_key(row) for row in rows}, []
        for row in self.newest_first():
            if _key(row) in held or _key(row | {"time": ""}) in held:
                break
            missing.append(row)
        return missing[::-1]

    def size(self) -> int:
        return os.path.getsize(self.file.uri) if self.file.is_file() else 0

    def forget(self, size: int | None = None) -> None:
        """Remove all rows, or those that it had at this `size`."""
        if size is not None and self.size() > size:
            newer = self.file.read(start=size).partition(b"\n")[2]
            self.file.write(_head().encode() + b"\n" + newer)
        else:
            self.file.remove()


def _head() -> str:
    return json.dumps(JOURNAL.stamp({}))


def _key(row: Cells) -> Hashable:
    """Identify a row by its clock time, or by its seconds if it has no time that can be read."""
    return row["path"], moment(row.get("time")) or number(row.get("seconds"))
