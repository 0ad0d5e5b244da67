"""The rows that `predict` has counted from files, and the receipt that stores them beside a table.

A CSV file cannot hold metadata, so the receipt does: one JSON line for the settings, then one for each row, each
finished file and each file whose rows were dropped. Each row is written to the receipt first. So, whenever a command
is killed, the receipt holds all of the table's rows of files, which shows that they are this command's own output.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ifckt_ray.inference.predict import CountedFrame, FileEnd
from ifckt_ray.inference.rows import Entry, Reading
from ifckt_ray.runs.calibration import Calibration
from ifckt_ray.runs.formats import MALFORMED, RECEIPT
from ifckt_ray.runs.outputs import receipt_of
from ifckt_ray.utils import Location

Line = dict[str, Any]


@dataclass
class CountedFile:
    path: str
    camera: str
    stamp: str
    readings: dict[float | None, Reading] = field(default_factory=dict)
    """By their time in seconds. An image's time is None."""
    whole: bool = False
    warnings: Sequence[str] = ()
    """What reading the whole file gave, such as a note on damaged frames."""

    def entries(self) -> Iterator[Entry]:
        return ((self.path, self.camera, reading) for _, reading in sorted(self.readings.items()))


class Receipt:
    def __init__(self, table: Location, settings: str) -> None:
        self._file, self._settings = receipt_of(table), settings
        self.lines: list[Line] = []
        self.files: dict[str, CountedFile] = {}
        """What the lines add up to, by each file's real path."""
        self.unnamed_model: str | None = None
        """The model of the rows that name none, if the table is of version 1."""

    def load(self, model: str | None, calibration: Calibration | None) -> None:
        """Read the lines of an earlier command, if it had the same settings, and so this model and calibration."""
        lines = []
        with suppress(*MALFORMED):  # a killed process can leave the last line incomplete
            for text in self._file.read().splitlines() if self._file.is_file() else ():
                lines.append(json.loads(text))
        if lines and RECEIPT.unstamp(lines[0], self._file) == {"settings": self._settings}:
            self.unnamed_model = model if lines[0]["version"] == 1 else None
            for line in lines[1:]:
                if "people" in line and self.unnamed_model:
                    line.update(range=calibration and calibration.range(line["people"]), model=model)
                self.record(line)

    def line_for(self, event: CountedFrame | FileEnd) -> Line | None:
        """Return the line that records an event, if it is new. A file that has changed loses its old rows."""
        counted = self.files.get(file := event.input.real.uri)
        same = counted if counted and counted.stamp == event.stamp else None
        if isinstance(event, CountedFrame):
            is_stored = same and same.readings.get(event.reading.seconds) == event.reading
            return None if is_stored else _line(file, event.stamp, event.entry)
        if same and not same.whole and not event.failure:
            return {"file": file, "whole": True, "warnings": event.warnings}
        return {"file": file, "dropped": True} if counted and not same else None

    def record(self, line: Line) -> bool:
        """Add a line in memory. Return whether it removes or replaces any row."""
        self.lines.append(line)
        earlier = self.files.get(file := line["file"])
        if line.get("dropped"):
            return bool(self.files.pop(file))
        if line.get("whole"):
            self.files[file].whole, self.files[file].warnings = True, line.get("warnings", ())
            return False
        ((path, camera, reading),) = entries_in([line])
        replaces = earlier is not None and (earlier.stamp != line["stamp"] or reading.seconds in earlier.readings)
        if earlier is None or earlier.stamp != line["stamp"]:
            self.files[file] = CountedFile(path, camera, line["stamp"])
        self.files[file].readings[reading.seconds] = reading
        return replaces

    def compact(self) -> None:
        """Keep only the lines that still hold."""
        self.lines = []
        for file, counted in self.files.items():
            self.lines += (_line(file, counted.stamp, entry) for entry in counted.entries())
            self.lines += [{"file": file, "whole": True, "warnings": counted.warnings}] * counted.whole

    def write(self) -> None:
        head = RECEIPT.stamp({"settings": self._settings})
        self._file.write("".join(json.dumps(line) + "\n" for line in (head, *self.lines)))

    def append(self, line: Line) -> None:
        self._file.append(json.dumps(line) + "\n")


def entries_in(lines: Iterable[Line]) -> Iterator[Entry]:
    for line in lines:
        if "people" in line:
            fields = line.keys() & Reading._fields  # a line of 0.2.0 has no status
            yield line["path"], line["camera"], Reading(**{name: line[name] for name in fields})


def _line(file: str, stamp: str | None, entry: Entry) -> Line:
    return {"file": file, "stamp": stamp, "path": entry[0], "camera": entry[1], **entry[2]._asdict()}
