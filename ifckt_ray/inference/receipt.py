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

from ifckt_ray.inference.inputs import Input
from ifckt_ray.inference.rows import Entry, Reading
from ifckt_ray.runs.calibration import Calibration
from ifckt_ray.runs.formats import MALFORMED, RECEIPT
from ifckt_ray.runs.outputs import receipt_of
from ifckt_ray.utils import Location

Line = dict[str, Any]


@dataclass
class Counted:
    """The rows of one file."""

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


class Counts:
    """The rows of every file, in memory."""

    def __init__(self) -> None:
        self.files: dict[str, Counted] = {}
        """By the file's real path."""
        self.resumed = False
        """Whether the rows of an earlier command are kept."""

    def add(self, one: Input, stamp: str, reading: Reading) -> None:
        self.record(_line(one.real.uri, stamp, (one.path, one.camera, reading)))

    def finish(self, one: Input, warnings: Sequence[str]) -> None:
        if (counted := self.files.get(one.real.uri)) and not counted.whole:
            self.record({"file": one.real.uri, "whole": True, "warnings": warnings})

    def drop(self, file: Location, unless: str | None = None) -> None:
        """Drop the rows of a file, `unless` they were counted while it had this stamp."""
        if (counted := self.files.get(file.uri)) and counted.stamp != unless:
            self.record({"file": file.uri, "dropped": True})

    def record(self, line: Line) -> None:
        if line.get("dropped"):
            del self.files[line["file"]]
        elif line.get("whole"):
            self.files[line["file"]].whole, self.files[line["file"]].warnings = True, line.get("warnings", ())
        else:
            ((path, camera, reading),) = entries_in([line])
            if line["file"] not in self.files or self.files[line["file"]].stamp != line["stamp"]:
                self.files[line["file"]] = Counted(path, camera, line["stamp"])
            self.files[line["file"]].readings[reading.seconds] = reading

    def entries(self) -> Iterator[Entry]:
        for counted in self.files.values():
            yield from counted.entries()

    def lines(self) -> Iterator[Line]:
        """Yield the fewest lines that record the same."""
        for file, counted in self.files.items():
            yield from (_line(file, counted.stamp, entry) for entry in counted.entries())
            if counted.whole:
                yield {"file": file, "whole": True, "warnings": counted.warnings}


@dataclass(frozen=True)
class Settings:
    """What the rows of files depend on, besides the files."""

    mark: str
    model: str
    calibration: Calibration | None


class Receipt:
    def __init__(self, table: Location, settings: Settings) -> None:
        self._file, self._settings = receipt_of(table), settings
        self.is_of_version_1 = False
        """Whether `read` found a table of these settings whose rows name no model."""

    def read(self) -> list[Line]:
        """Return the lines of an earlier command with the same settings, if any."""
        lines, settings = [], self._settings
        with suppress(*MALFORMED):  # a killed process can leave the last line incomplete
            for text in self._file.read().splitlines() if self._file.is_file() else ():
                lines.append(json.loads(text))
        if not lines or RECEIPT.unstamp(lines[0], self._file) != {"settings": settings.mark}:
            return []
        self.is_of_version_1 = lines[0]["version"] == 1
        for line in lines:
            if "people" in line and self.is_of_version_1:
                ends = settings.calibration and settings.calibration.range(line["people"])
                line.update(range=ends, model=settings.model)
        return lines[1:]

    def write(self, lines: Iterable[Line]) -> None:
        self._file.write(_json_lines([RECEIPT.stamp({"settings": self._settings.mark}), *lines]))

    def append(self, line: Line) -> None:
        self._file.append(_json_lines([line]))


def entries_in(lines: Iterable[Line]) -> Iterator[Entry]:
    for line in lines:
        if "people" in line:
            yield line["path"], line["camera"], Reading(*(line[name] for name in Reading._fields))


def _line(file: str, stamp: str, entry: Entry) -> Line:
    return {"file": file, "stamp": stamp, "path": entry[0], "camera": entry[1], **entry[2]._asdict()}


def _json_lines(lines: Iterable[Line]) -> str:
    return "".join(json.dumps(line) + "\n" for line in lines)
