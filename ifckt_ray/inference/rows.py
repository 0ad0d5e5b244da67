"""What `predict` reports of each frame."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ifckt_ray.runs.tables import csv_lines

Row = dict[str, Any]

FIELDS = ("path", "count", "seconds", "low", "high", "camera", "time")


class Reading(NamedTuple):
    """The count of one frame."""

    people: float
    seconds: float | None
    """The time from the start of the video or the stream; None for an image."""
    time: str | None
    """The clock time in ISO 8601, if it is known."""
    zones: Mapping[str, float]
    range: tuple[float, float] | None = None
    """The ends of the error range of `people`, if the model has one for this frame."""


def row(path: str, camera: str, reading: Reading) -> Row:
    """Return a frame's row, without the fields that do not apply."""
    low, high = reading.range or (None, None)
    values = path, reading.people, reading.seconds, low, high, camera, reading.time
    fields: Row = {name: value for name, value in zip(FIELDS, values, strict=True) if value is not None}
    return fields | ({"zones": dict(reading.zones)} if reading.zones else {})


@dataclass(frozen=True)
class Columns:
    """The columns of a CSV table of rows."""

    ranges: bool
    """Whether the model is calibrated."""
    zones: Sequence[str]
    seconds: bool = False
    """Whether any input is a video or a stream."""

    def names(self) -> list[str]:
        absent = ([] if self.seconds else ["seconds"]) + ([] if self.ranges else ["low", "high"])
        return [name for name in FIELDS if name not in absent] + list(self.zones)

    def header(self) -> str:
        return csv_lines([self.names()])

    def lines(self, readings: Iterable[tuple[str, str, Reading]]) -> str:
        """Format (path, camera, reading) as CSV."""
        names, rows = self.names(), (row(*one) | dict(one[2].zones) for one in readings)
        return csv_lines([one.get(name) for name in names] for one in rows)
