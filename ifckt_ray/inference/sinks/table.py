"""``--csv``: the table, written row by row. Running the same command again resumes it.

The rows of files come first. They can be counted again, and the receipt shows which are this command's own. The rows
of live streams follow. They can never be counted again, so they are kept whatever the settings, and a table that has
any is never refused or replaced: its other rows are kept too, and new ones are added.
"""

import codecs
import os
import time
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

from ifckt_ray.inference.journal import Journal
from ifckt_ray.inference.mirror import Mirror
from ifckt_ray.inference.predict import CountedFrame
from ifckt_ray.inference.readings import Event, Heartbeat
from ifckt_ray.inference.receipt import Line, Receipt, entries_in
from ifckt_ray.inference.rows import FIELDS, Cells, Entry, cells_of, columns, entry_of, is_live, number, zones_in
from ifckt_ray.inference.sheet import NoTable, Sheet, is_rounded, to_bytes
from ifckt_ray.inference.sinks.base import Sink
from ifckt_ray.runs.lease import lease
from ifckt_ray.runs.outputs import check_place, has_live_rows, not_ours
from ifckt_ray.runs.tables import as_cell
from ifckt_ray.utils import Location, UserError, log, number_of

WRITING_SHARE = 0.1
"""A row that replaces another needs the whole table rewritten. That may take this fraction of the running time."""
SETTLING_SECONDS = 0.5
"""How long a table that someone else has changed must stay as it is, so that an editor has finished saving it."""


class TableSink(Sink):
    options = ("csv",)

    def open(self) -> None:
        """Go on with a table of these inputs and settings, or one with live rows. Another file needs ``--replace``."""
        readings, file = self.readings, self.readings.options.csv
        assert file
        check_place(file, readings.sources, keeps_live_rows=True)
        self._given, self._inputs, self._lost = file, readings.inputs, readings.taken_over
        self.held.enter_context(lease(file.parent, self._lost.append, file.name))
        self._mirror = self.held.enter_context(Mirror(file)) if file.remote else None
        self._file = self._mirror.copy if self._mirror else file
        self._receipt, self._journal = Receipt(self._file, readings.settings), Journal(self._file)
        self._zones, self._names = list(map(as_cell, readings.predictor.zones.names())), list[str]()
        self._overwrite = readings.options.replace
        """Whether the table still has rows of files that this command is to replace."""
        self._left = self._state()
        """The file's inode and size as this command left it."""
        self._is_complete = self._is_in_order = self._is_unsent = False
        self._due = 0.0
        self._resume()
        for other in self._inputs.passed_over:  # it may have been a video when it was counted
            if (real := (other.parent.real() / other.name).uri) in self._receipt.files:
                self._receipt.record({"file": real, "dropped": True})
        readings.stored, readings.history = self._receipt.files, self._history

    def write(self, event: Event) -> None:
        if self._lost:
            raise self._lost[0]
        try:
            if isinstance(event, CountedFrame) and not event.stamp:
                self._put_in_order()
                self._journal.add(cells := cells_of(event.entry))
                self._append([cells])
            elif not isinstance(event, Heartbeat) and event.stamp and (line := self._receipt.line_for(event)):
                self._record(line)  # a file that cannot be reached has no stamp, and keeps its rows
        except UserError as error:  # it may name only one of the hidden files
            raise UserError(f"Cannot write the table {self._given}. {error}") from None
        if self._mirror and self._is_unsent and self._mirror.send_if_due(self._rewrite):
            self._is_unsent = False

    def close(self) -> None:
        """Finish the table. If nothing was counted, ``--replace`` leaves another file unchanged."""
        if not self._lost and not (self._overwrite and not self._is_resumed and not self._receipt.files):
            self._put_in_order()
            if self._mirror:
                self._mirror.finish(self._rewrite)

    def _resume(self) -> None:
        readings, receipt, is_own, is_log = self.readings, self._receipt, False, False
        if content := self._read():
            receipt.load(readings.predictor.model, readings.calibration)
        if not self._inputs.include(map(Location, receipt.files)):
            receipt.files, receipt.lines = {}, []
        try:
            sheet = Sheet(content, self._zones)
            is_log = any(self._live_rows(sheet)) or any(self._journal.newest_first())
            is_own = not is_log and self._has_only_own_rows(sheet)
        except NoTable:
            if has_live_rows(content):
                raise UserError(
                    f"{self._given} seems to hold live rows, but it is not a CSV table with the columns path and "
                    "count. Save it as one, or choose another output."
                ) from None
        if not (is_log or is_own):
            if not self._overwrite:
                raise not_ours(self._given)
            receipt.files, receipt.lines = {}, []
        self._is_resumed = is_log or is_own
        self._overwrite &= bool(content) and not is_own
        has_videos = any(one.is_video for one in self._inputs.files) or bool(self._inputs.streams)
        self._has_seconds = has_videos or any(None not in counted.readings for counted in receipt.files.values())

    def _has_only_own_rows(self, sheet: Sheet) -> bool:
        own = list(map(cells_of, entries_in(self._receipt.lines)))
        written = {tuple(row.get(name, "") for name in sheet.header) for row in own}
        has_own_columns = set(sheet.header) <= set(columns(self._zones, True, bool(self.readings.calibration)))
        return has_own_columns and all(tuple(row.values()) in written for row in sheet.rows(own))

    def _history(self) -> Iterator[Entry]:
        files, given = self._receipt.files, {one.real.uri for one in self._inputs.files}
        yield from (entry for file, counted in files.items() if file not in given for entry in counted.entries())
        paths = {as_cell(one.path) for one in self._inputs.files} | {as_cell(one.path) for one in files.values()}
        sheet = self._sheet()
        # A row without a camera is the user's own, such as a total.
        others = (row for row in self._sort_out(sheet)[1] if row["path"] not in paths and row.get("camera"))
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

    def _record(self, line: Line) -> None:
        self._is_complete &= not self._receipt.record(line)
        self._is_in_order = False
        if self._is_complete and self._state() == self._left:
            self._receipt.append(line)
            self._append(map(cells_of, entries_in([line])))
        elif (start := time.monotonic()) >= self._due:
            self._rewrite()
            self._due = start + (time.monotonic() - start) / WRITING_SHARE

    def _put_in_order(self) -> None:
        """Make the table whole, with its files in the order of the inputs, unless it still is."""
        if not self._is_in_order or self._state() != self._left:
            order = {one.real.uri: place for place, one in enumerate(self._inputs.files)}
            self._receipt.files = dict(sorted(self._receipt.files.items(), key=lambda item: order.get(item[0], -1)))
            self._rewrite()
            self._receipt.compact()
            self._receipt.write()
            self._is_in_order = True

    def _rewrite(self) -> None:
        """Write the table as it is now on disk, with this command's rows of files and the live rows that it lacks."""
        sheet = self._sheet()
        added, others = self._sort_out(sheet)
        if missing := self._journal.after(self._live_rows(sheet)):
            log.info(f"{self._given} lacked its last {number_of(len(missing), 'live row')}. They are put back.")
        counted = (cells_of(entry) for file in self._receipt.files.values() for entry in file.entries())
        own, names = (added.get(_key(row), {}) | row for row in counted), self._header(sheet, missing)
        rows = chain([dict(zip(names, names, strict=True))], others, own, self._live_rows(sheet), missing)
        self._receipt.write()
        self._file.write(codecs.BOM_UTF8 * sheet.has_bom + to_bytes(names, rows))
        self._names, self._left = names, self._state()
        self._is_complete, self._is_unsent, self._overwrite = True, True, False

    def _header(self, sheet: Sheet, missing: list[Cells]) -> list[str]:
        """Return the columns of the sheet, of this command, and of the live rows that are put back."""
        lacking = dict.fromkeys(name for row in missing for name in row if name not in sheet.header)
        zones = [*self._zones, *(name for name in lacking if name not in FIELDS)]
        has_ranges = bool(self.readings.calibration) or "low" in lacking
        return columns(zones, self._has_seconds or bool(missing), has_ranges, sheet.header)

    def _sort_out(self, sheet: Sheet) -> tuple[dict[Hashable, Cells], list[Cells]]:
        """Split the rows that are not live: this command's, with any cells that the user added, and the others."""
        own, found, others = defaultdict(list), {}, []
        for row in map(cells_of, entries_in(self._receipt.lines)):
            own[_key(row)].append(row)
        for row in sheet.rows(chain(*own.values(), islice(self._journal.newest_first(), 1))):
            same = (ours for ours in own.get(_key(row), ()) if (row.get("model") or ours["model"]) == ours["model"])
            if any(is_rounded(row["count"], ours["count"]) for ours in same):
                found[_key(row)] = row
            elif not self._overwrite and not is_live(row["path"]):
                others.append(row)
        return found, others

    def _live_rows(self, sheet: Sheet) -> Iterator[Cells]:
        model = {"model": self._receipt.unnamed_model or ""}
        return (model | row for row in sheet.rows(islice(self._journal.newest_first(), 1)) if is_live(row["path"]))

    def _sheet(self) -> Sheet:
        """Read the table again, since the user may change it at any time."""
        while self._state() != self._left:
            self._left, self._is_complete, self._is_in_order = self._state(), False, False
            time.sleep(SETTLING_SECONDS)
        content = b"" if self._overwrite and not self._is_resumed else self._read()
        with suppress(NoTable):
            return Sheet(content, self._zones)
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

    def _state(self) -> tuple[int, int] | None:
        with suppress(OSError):
            found = os.stat(self._file.uri)
            return found.st_ino, found.st_size
        return None


def _key(row: Cells) -> Hashable:
    return row["path"], number(row.get("seconds"))
