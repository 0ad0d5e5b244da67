"""The CSV table that `predict` writes row by row. Running the same command again resumes it.

The rows of files come first. They can be counted again, and the receipt shows which are this command's own. The rows
of live streams follow. They can never be counted again, so they are kept whatever the settings, and a table that has
any is never refused or replaced: its other rows are kept too, and new ones are added.
"""

import codecs
import os
import time
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain, islice

from ifckt_ray.inference.inputs import Inputs
from ifckt_ray.inference.journal import Journal
from ifckt_ray.inference.mirror import Mirror
from ifckt_ray.inference.receipt import Counts, Line, Receipt, Settings, entries_in
from ifckt_ray.inference.rows import Cells, Columns, Entry, cells_of, entry_of, is_live, number, zones_in
from ifckt_ray.inference.sheet import NoTable, Sheet, is_rounded, to_bytes
from ifckt_ray.runs.outputs import has_live_rows, not_ours
from ifckt_ray.utils import Location, UserError, log, number_of

WRITING_SHARE = 0.1
"""A row that replaces another needs the whole table rewritten. That may take this fraction of the running time."""
SETTLING_SECONDS = 0.5
"""How long a table that someone else has changed must stay as it is, so that an editor has finished saving it."""


class Table(Counts):
    def __init__(self, file: Location, settings: Settings, inputs: Inputs, overwrite: bool, columns: Columns) -> None:
        """Go on with a table of these inputs and `settings`, or one with live rows. Another file needs `overwrite`."""
        super().__init__()
        self._given, self._inputs, self._model = file, inputs, settings.model
        self._columns = replace(columns, seconds=bool(inputs.streams) or any(one.is_video for one in inputs.files))
        self._mirror = Mirror(file) if file.remote else None
        self._file = self._mirror.copy if self._mirror else file
        self._receipt, self._journal = Receipt(self._file, settings), Journal(self._file)
        self._lines: list[Line] = []
        self._names: list[str] = []
        """The header that this command has written."""
        self._overwrite = overwrite
        """Whether the table still has rows of files that this command is to replace."""
        self._left: tuple[int, int] | None = None
        """The file's inode and size as this command left it."""
        self._is_complete = self._is_in_order = self._is_unsent = False
        self._due = 0.0
        try:
            self._resume()
        except UserError:
            if self._mirror:
                self._mirror.abandon()
            raise

    def record(self, line: Line) -> None:
        earlier = self.files.get(line["file"])
        if earlier and not line.get("whole"):
            is_new = not line.get("dropped") and earlier.stamp == line["stamp"]
            self._is_complete &= is_new and line["seconds"] not in earlier.readings  # else appending is not enough
        super().record(line)
        self._lines.append(line)
        self._is_in_order = False
        with self._writing():
            if self._is_complete and self._is_as_left():
                self._receipt.append(line)
                self._append(map(cells_of, entries_in([line])))
            elif (start := time.monotonic()) >= self._due:
                self._rewrite()
                self._due = start + (time.monotonic() - start) / WRITING_SHARE
        self.refresh()

    def add_live(self, entry: Entry) -> None:
        """Append a stream's row. No row of a file may follow it."""
        with self._writing():
            if not (self._is_in_order and self._is_as_left()):
                self._rewrite_in_order()
            self._journal.add(cells := cells_of(entry))
            self._append([cells])
        self.refresh()

    def refresh(self) -> None:
        """Send the table to S3, if that is due."""
        if self._mirror and self._is_unsent and self._mirror.send_if_due(self._rewrite):
            self._is_unsent = False

    def kept(self) -> Iterator[Entry]:
        """Yield the live rows that the table has so far, and its rows of files that this command has not counted."""
        sheet, paths = self._sheet(), {cells_of(next(one.entries()))["path"] for one in self.files.values()}
        others = (row for row in self._sort_out(sheet)[1] if row["path"] not in paths)
        missing = self._journal.after(self._live_rows(sheet))
        zones, unread = zones_in(self._header(sheet, missing)), 0
        for row in chain(others, self._live_rows(sheet), missing):
            if entry := entry_of(dict.fromkeys(zones, "") | row, zones):
                yield entry
            else:
                unread += 1
        if unread:
            rows = number_of(unread, "row")
            log.warning(f"{self._given} has {rows} without a readable count or time. The page leaves them out.")

    def close(self) -> None:
        """Finish the table. If nothing was counted, ``--replace`` leaves an existing one unchanged."""
        if self._overwrite and not self.resumed and not self.files and self._file.is_file():
            if self._mirror:
                self._mirror.abandon()
            return
        with self._writing():
            if not (self._is_in_order and self._is_as_left()):
                self._rewrite_in_order()
        if self._mirror:
            self._mirror.close(self._rewrite)

    def _resume(self) -> None:
        self._left, content = self._state(), self._read()
        self._lines = self._receipt.read() if content else []
        for line in self._lines:
            super().record(line)
        if not self._inputs.include(map(Location, self.files)):
            self.files, self._lines = {}, []
        try:
            sheet = Sheet(content, self._columns.zones)
        except NoTable:
            if has_live_rows(content):
                raise UserError(
                    f"{self._given} seems to hold live rows, but it is not a CSV table with the columns path and "
                    "count. Save it as one, or choose another output."
                ) from None
            is_own = is_log = False
        else:
            is_log = any(self._live_rows(sheet)) or any(self._journal.newest_first())
            is_own = not is_log and self._has_only_own_rows(sheet)
        if not (is_log or is_own or self._overwrite):
            raise not_ours(self._given)
        if not (is_log or is_own):
            self.files, self._lines = {}, []
        self.resumed = bool(content) and (is_log or is_own)
        self._overwrite &= bool(content) and not is_own
        if any(None not in counted.readings for counted in self.files.values()):
            self._columns = replace(self._columns, seconds=True)

    def _has_only_own_rows(self, sheet: Sheet) -> bool:
        own = list(map(cells_of, entries_in(self._lines)))
        written = {tuple(row.get(name, "") for name in sheet.header) for row in own}
        has_own_columns = set(sheet.header) <= {*self._columns.names(), "seconds"}
        return has_own_columns and all(tuple(row.values()) in written for row in sheet.rows(own))

    def _rewrite_in_order(self) -> None:
        order = {one.real.uri: place for place, one in enumerate(self._inputs.files)}
        self.files = dict(sorted(self.files.items(), key=lambda item: order.get(item[0], -1)))
        self._rewrite()
        self._lines = list(self.lines())  # without the rows that were replaced
        self._receipt.write(self._lines)
        self._is_in_order = True

    def _rewrite(self) -> None:
        """Write the table as it is now on disk, with this command's rows of files and the live rows that it lacks."""
        sheet = self._sheet()
        added, others = self._sort_out(sheet)
        if missing := self._journal.after(self._live_rows(sheet)):
            log.info(f"{self._given} lacked its last {number_of(len(missing), 'live row')}. They are put back.")
        own = (added.get(_key(row), {}) | row for row in map(cells_of, self.entries()))
        names = self._header(sheet, missing)
        rows = chain([dict(zip(names, names, strict=True))], others, own, self._live_rows(sheet), missing)
        self._receipt.write(self._lines)
        self._file.write(codecs.BOM_UTF8 * sheet.has_bom + to_bytes(names, rows))
        self._names, self._left = names, self._state()
        self._is_complete, self._is_unsent, self._overwrite = True, True, False

    def _header(self, sheet: Sheet, missing: list[Cells]) -> list[str]:
        names = self._columns.names(sheet.header)
        lacking = dict.fromkeys(name for row in missing for name in row if name not in names)
        return self._columns.names([*names[: (end := names.index("model"))], *lacking, *names[end:]])

    def _sort_out(self, sheet: Sheet) -> tuple[dict[Hashable, Cells], list[Cells]]:
        """Split the rows that are not live: this command's, with any cells that the user added, and the others."""
        own, found, others = defaultdict(list), {}, []
        for row in map(cells_of, entries_in(self._lines)):
            own[_key(row)].append(row)
        for row in sheet.rows(chain(*own.values(), islice(self._journal.newest_first(), 1))):
            if is_live(row["path"]):
                continue
            same = (ours for ours in own.get(_key(row), ()) if (row.get("model") or ours["model"]) == ours["model"])
            if any(is_rounded(row["count"], ours["count"]) for ours in same):
                found[_key(row)] = row
            elif not self._overwrite:
                others.append(row)
        return found, others

    def _live_rows(self, sheet: Sheet) -> Iterator[Cells]:
        model = {"model": self._model} if self._receipt.is_of_version_1 else {}
        return (model | row for row in sheet.rows(islice(self._journal.newest_first(), 1)) if is_live(row["path"]))

    def _sheet(self) -> Sheet:
        """Read the table again, since the user may change it at any time."""
        while not self._is_as_left():
            self._left, self._is_complete, self._is_in_order = self._state(), False, False
            time.sleep(SETTLING_SECONDS)
        content = self._read()
        if self._overwrite and not self.resumed:
            return Sheet(b"", [])
        with suppress(NoTable):
            return Sheet(content, self._columns.zones)
        aside = self._given.parent / f"{self._given.name}.{time.strftime('%Y-%m-%d_%H-%M-%S')}"
        aside.write(content)
        log.warning(f"{self._given} was saved as something that is not its table. That is now {aside}.")
        return Sheet(b"", [])

    def _read(self) -> bytes:
        content = self._file.read() if self._file.is_file() else b""
        if not content and not self._mirror:  # it was rotated or deleted, and the live rows went with it
            self._journal.forget()
        return content

    def _append(self, rows: Iterable[Cells]) -> None:
        self._file.append(lines := to_bytes(self._names, rows))
        self._left, self._is_unsent = self._left and (self._left[0], self._left[1] + len(lines)), True

    def _is_as_left(self) -> bool:
        return self._state() == self._left

    def _state(self) -> tuple[int, int] | None:
        with suppress(OSError):
            found = os.stat(self._file.uri)
            return found.st_ino, found.st_size
        return None

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """Name the table in an error of one of its hidden files."""
        try:
            yield
        except UserError as error:
            raise UserError(f"Cannot write the table {self._given}. {error}") from None


def _key(row: Cells) -> Hashable:
    return row["path"], number(row.get("seconds"))
