"""The CSV table that `predict` writes row by row. Running the same command again resumes it.

A CSV file cannot hold metadata, so a hidden receipt file is kept beside it: one JSON line for the settings, then one
for each row and each finished file. Each row is written to the receipt first. So, whenever a command is killed, the
receipt holds all of the table's rows, which shows that the table is this command's own output.
"""

import json
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ifckt_ray.data.video import is_video
from ifckt_ray.inference.inputs import Input, Inputs
from ifckt_ray.inference.predict import row
from ifckt_ray.runs.calibration import Calibration
from ifckt_ray.runs.formats import MALFORMED, RECEIPT
from ifckt_ray.runs.outputs import not_ours, receipt_of
from ifckt_ray.runs.tables import csv_lines
from ifckt_ray.utils import Location
from ifckt_ray.utils.storage import as_bytes

WRITING_SHARE = 0.1
"""S3 cannot append, so there the whole table is rewritten at intervals, using this fraction of the running time."""

Line = dict[str, Any]


@dataclass
class Counted:
    """The rows of one file."""

    path: str
    stamp: str
    people: dict[float | None, float] = field(default_factory=dict)
    """The count of each frame, by its time in seconds. An image's time is None."""
    whole: bool = False


class Counts:
    """The rows of every file, in memory."""

    def __init__(self) -> None:
        self.files: dict[str, Counted] = {}

    def add(self, one: Input, stamp: str, seconds: float | None, people: float) -> None:
        self.record({"file": one.real.uri, "path": one.path, "stamp": stamp, "seconds": seconds, "count": people})

    def finish(self, one: Input) -> None:
        if (counted := self.files.get(one.real.uri)) and not counted.whole:
            self.record({"file": one.real.uri, "whole": True})

    def record(self, line: Line) -> None:
        if line.get("whole"):
            self.files[line["file"]].whole = True
            return
        if line["file"] not in self.files or self.files[line["file"]].stamp != line["stamp"]:
            self.files[line["file"]] = Counted(line["path"], line["stamp"])
        self.files[line["file"]].people[line["seconds"]] = line["count"]

    def close(self) -> None:
        """Do nothing, since the rows are only in memory."""


class Table(Counts):
    def __init__(
        self, file: Location, settings: str, inputs: Inputs, replace: bool, calibration: Calibration | None = None
    ) -> None:
        """Resume an earlier table with these inputs and `settings`. Overwriting any other file needs `replace`."""
        super().__init__()
        self._file, self._receipt = file, receipt_of(file)
        self._calibration = calibration
        self._head, self._inputs = RECEIPT.stamp({"settings": settings}), inputs
        self._lines: list[Line] = []
        self._appending, self._due = False, 0.0
        content = file.read() if file.is_file() else b""
        if content and not self._resume(content):
            if not replace:
                raise not_ours(file)
            self.files, self._lines = {}, []
        files = [*self.files, *(one.real.uri for one in inputs.files)]
        self._timed = any(map(is_video, files))

    def record(self, line: Line) -> None:
        earlier = self.files.get(line["file"])
        is_row = not line.get("whole")
        if is_row and earlier and (earlier.stamp != line["stamp"] or line["seconds"] in earlier.people):
            self._appending = False  # this row replaces one in the table, so appending is not enough
        super().record(line)
        self._lines.append(line)
        if self._appending:
            self._receipt.append(_json_lines([line]))
            self._file.append(self._csv([line] if is_row else [], self._timed))
        elif time.monotonic() >= self._due:
            start = time.monotonic()
            self._write()
            self._appending, self._due = not self._file.remote, start + (time.monotonic() - start) / WRITING_SHARE

    def close(self) -> None:
        """Write the rows in the order of the inputs. If nothing was counted, leave an existing table unchanged."""
        if self.files or not self._file.is_file():
            order = {one.real.uri: place for place, one in enumerate(self._inputs.files)}
            self.files = dict(sorted(self.files.items(), key=lambda item: order.get(item[0], -1)))
            self._write()
            self._receipt.write(_json_lines([self._head, *self._current()]))  # without the rows that were replaced

    def _write(self) -> None:
        self._receipt.write(_json_lines([self._head, *self._lines]))
        self._file.write(csv_lines([self._columns(self._timed)]) + self._csv(self._current(), self._timed))

    def _current(self) -> Iterable[Line]:
        for file, counted in self.files.items():
            for seconds, people in sorted(counted.people.items()):
                yield {"file": file, "path": counted.path, "stamp": counted.stamp, "seconds": seconds, "count": people}
            if counted.whole:
                yield {"file": file, "whole": True}

    def _resume(self, content: bytes) -> bool:
        """Load the receipt. Return whether it matches the table's `content` and the current settings and inputs."""
        lines = []
        with suppress(*MALFORMED):  # a killed process can leave the last line incomplete
            for text in self._receipt.read().splitlines() if self._receipt.is_file() else ():
                lines.append(json.loads(text))
        if not lines or RECEIPT.stamp(RECEIPT.unstamp(lines[0], self._receipt)) != self._head:
            return False
        self._lines = lines[1:]
        for line in self._lines:
            super().record(line)
        written = "".join(csv_lines([self._columns(timed)]) + self._csv(self._lines, timed) for timed in (False, True))
        known, (*rows, cut) = set(as_bytes(written).split(b"\n")), content.split(b"\n")
        unedited = known.issuperset(rows) and any(whole.startswith(cut) for whole in known)
        return unedited and self._inputs.include(map(Location, self.files))

    def _columns(self, timed: bool) -> list[str]:
        return list(row("", 0, 0 if timed else None, self._calibration))

    def _csv(self, lines: Iterable[Line], timed: bool) -> str:
        counted = (line for line in lines if not line.get("whole"))
        rows = (row(line["path"], line["count"], line["seconds"], self._calibration) for line in counted)
        columns = self._columns(timed)
        return csv_lines([one.get(column) for column in columns] for one in rows)


def _json_lines(lines: Iterable[Line]) -> str:
    return "".join(json.dumps(line) + "\n" for line in lines)
