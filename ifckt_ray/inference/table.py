"""The CSV table that `predict` writes row by row. Running the same command again resumes it.

A CSV file cannot hold metadata, so a hidden receipt file is kept beside it: one JSON line for the settings, then one
for each row and each finished file. Each row is written to the receipt first. So, whenever a command is killed, the
receipt holds all of the table's rows, which shows that the table is this command's own output.

The rows of live streams follow those of the files. They can never be counted again, so they are kept exactly as they
are found, and need no receipt.
"""

import csv
import json
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from ifckt_ray.inference.appending import Appender
from ifckt_ray.inference.inputs import Input, Inputs
from ifckt_ray.inference.rows import Columns, Reading
from ifckt_ray.runs.calibration import Calibration
from ifckt_ray.runs.formats import MALFORMED, RECEIPT
from ifckt_ray.runs.outputs import not_ours, receipt_of
from ifckt_ray.runs.tables import csv_lines
from ifckt_ray.utils import Location
from ifckt_ray.utils.storage import as_bytes

WRITING_SHARE = 0.1
"""S3 cannot append, so there the whole table is rewritten at intervals, using this fraction of the running time."""

Line = dict[str, Any]
Entry = tuple[str, str, Reading]
"""A row's path, camera and reading."""


@dataclass
class Counted:
    """The rows of one file."""

    path: str
    camera: str
    stamp: str
    readings: dict[float | None, Reading] = field(default_factory=dict)
    """By their time in seconds. An image's time is None."""
    whole: bool = False

    def entries(self) -> Iterator[Entry]:
        return ((self.path, self.camera, reading) for _, reading in sorted(self.readings.items()))


class Counts:
    """The rows of every file, in memory."""

    def __init__(self) -> None:
        self.files: dict[str, Counted] = {}
        self.resumed = False
        """Whether the rows of an earlier command are kept."""

    def add(self, one: Input, stamp: str, reading: Reading) -> None:
        self.record(_line(one.real.uri, stamp, (one.path, one.camera, reading)))

    def add_live(self, one: Input, reading: Reading) -> None:
        """Do nothing: a stream may never end, so its rows are not kept in memory."""

    def finish(self, one: Input) -> None:
        if (counted := self.files.get(one.real.uri)) and not counted.whole:
            self.record({"file": one.real.uri, "whole": True})

    def record(self, line: Line) -> None:
        if line.get("whole"):
            self.files[line["file"]].whole = True
            return
        path, camera, reading = _entry(line)
        if line["file"] not in self.files or self.files[line["file"]].stamp != line["stamp"]:
            self.files[line["file"]] = Counted(path, camera, line["stamp"])
        self.files[line["file"]].readings[reading.seconds] = reading

    def entries(self) -> Iterator[Entry]:
        """Yield the rows of all files, and those that earlier commands took from streams."""
        for counted in self.files.values():
            yield from counted.entries()

    def close(self) -> None:
        """Do nothing, since the rows are only in memory."""


class Table(Counts):
    def __init__(
        self,
        file: Location,
        settings: str,
        inputs: Inputs,
        overwrite: bool,
        columns: Columns,
        calibration: Calibration | None = None,
    ) -> None:
        """Resume an earlier table with these inputs and `settings`. Any other file needs `overwrite`."""
        super().__init__()
        self._file, self._receipt, self._columns = file, receipt_of(file), columns
        self._head, self._inputs = RECEIPT.stamp({"settings": settings}), inputs
        self._lines: list[Line] = []
        self._live_rows: list[bytes] = []
        self._appender: Appender | None = None
        self._appending, self._due = False, 0.0
        content = file.read() if file.is_file() else b""
        self.resumed = bool(content) and self._resume(content, calibration)
        if content and not self.resumed:
            if not overwrite:
                raise not_ours(file)
            self.files, self._lines, self._live_rows = {}, [], []
        timed = any(one.is_video for one in inputs.files) or any(None not in c.readings for c in self.files.values())
        self._columns = replace(columns, seconds=timed or bool(inputs.streams))

    def record(self, line: Line) -> None:
        earlier = self.files.get(line["file"])
        is_row = not line.get("whole")
        if is_row and earlier and (earlier.stamp != line["stamp"] or line["seconds"] in earlier.readings):
            self._appending = False  # this row replaces one in the table, so appending is not enough
        super().record(line)
        self._lines.append(line)
        if self._appending:
            self._receipt.append(_json_lines([line]))
            self._file.append(self._columns.lines([_entry(line)] if is_row else []))
        elif time.monotonic() >= self._due:
            start = time.monotonic()
            self._write()
            self._appending, self._due = not self._file.remote, start + (time.monotonic() - start) / WRITING_SHARE

    def add_live(self, one: Input, reading: Reading) -> None:
        """Append a stream's row. No row of a file may follow it."""
        if self._appender is None:
            self._write_in_order()
            self._appender, self._live_rows = Appender(self._file, WRITING_SHARE), []
        self._appender.append(self._columns.lines([(one.path, one.camera, reading)]))

    def entries(self) -> Iterator[Entry]:
        yield from super().entries()
        names, zones = self._columns.names(), self._columns.zones
        cameras = {next(csv.reader([_cell(one.camera)]))[0]: one.camera for one in self._inputs.streams}
        for cells in csv.reader(line.decode(errors="replace") for line in self._live_rows):
            with suppress(*MALFORMED):  # the user may have edited the row
                row = dict(zip(names, cells, strict=True))
                by_zone = {name: float(row[name]) for name in zones if row[name]}
                ends = (float(row["low"]), float(row["high"])) if row.get("low") else None
                reading = Reading(float(row["count"]), float(row["seconds"]), row["time"] or None, by_zone, ends)
                yield row["path"], cameras.get(row["camera"], row["camera"]), reading

    def close(self) -> None:
        """Finish the table. If nothing was counted, leave an existing one unchanged."""
        if self._appender:
            self._appender.close()
        elif self.files or not self._file.is_file():
            self._write_in_order()

    def _write_in_order(self) -> None:
        order = {one.real.uri: place for place, one in enumerate(self._inputs.files)}
        self.files = dict(sorted(self.files.items(), key=lambda item: order.get(item[0], -1)))
        self._write()
        self._receipt.write(_json_lines([self._head, *self._current()]))  # without the rows that were replaced

    def _write(self) -> None:
        self._receipt.write(_json_lines([self._head, *self._lines]))
        of_files = as_bytes(self._columns.header() + self._columns.lines(super().entries()))
        self._file.write(of_files + b"".join(line + b"\n" for line in self._live_rows))

    def _current(self) -> Iterable[Line]:
        for file, counted in self.files.items():
            yield from (_line(file, counted.stamp, entry) for entry in counted.entries())
            if counted.whole:
                yield {"file": file, "whole": True}

    def _resume(self, content: bytes, calibration: Calibration | None) -> bool:
        """Load the receipt. Return whether it matches the table's `content` and the current settings and inputs."""
        lines = []
        with suppress(*MALFORMED):  # a killed process can leave the last line incomplete
            for text in self._receipt.read().splitlines() if self._receipt.is_file() else ():
                lines.append(json.loads(text))
        if not lines or RECEIPT.stamp(RECEIPT.unstamp(lines[0], self._receipt)) != self._head:
            return False
        self._lines = lines[1:]
        for line in self._lines:
            if "people" in line and "range" not in line:  # version 1 stored no ranges
                line["range"] = calibration and calibration.range(line["people"])
            super().record(line)
        entries = [_entry(line) for line in self._lines if not line.get("whole")]
        layouts = (replace(self._columns, seconds=seconds) for seconds in (False, True))
        written = "".join(columns.header() + columns.lines(entries) for columns in layouts)
        live = tuple(as_bytes(_cell(stream.path) + ",") for stream in self._inputs.streams)
        known, (*rows, cut) = set(as_bytes(written).split(b"\n")), content.split(b"\n")
        self._live_rows = [row for row in rows if row.startswith(live)]
        unedited = all(row in known or row.startswith(live) for row in rows)
        unedited &= cut.startswith(live) or any(whole.startswith(cut) for whole in (*known, *live))
        return unedited and self._inputs.include(map(Location, self.files))


def _line(file: str, stamp: str, entry: Entry) -> Line:
    return {"file": file, "stamp": stamp, "path": entry[0], "camera": entry[1], **entry[2]._asdict()}


def _entry(line: Line) -> Entry:
    return line["path"], line["camera"], Reading(*(line[name] for name in Reading._fields))


def _cell(text: str) -> str:
    return csv_lines([[text]]).rstrip("\r\n")


def _json_lines(lines: Iterable[Line]) -> str:
    return "".join(json.dumps(line) + "\n" for line in lines)
