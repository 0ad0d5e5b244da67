"""What `predict` reports of each frame: a reading, its row for programs, and its cells in a table."""

import math
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, NamedTuple, get_args

from ifckt_ray.runs.tables import as_cell, from_cell
from ifckt_ray.utils.urls import SCHEMES

JsonRow = dict[str, Any]
"""A row as ``--json`` prints it, and as `Counter.predict` yields it."""
Cells = dict[str, str]
"""A row of a table as text, by the names in its header."""

Status = Literal["ok", "dark", "blurred", "moved", "frozen", "offline"]
STATUSES: tuple[Status, ...] = get_args(Status)

BEFORE_ZONES = ("path", "count", "seconds", "low", "high", "camera", "time")
AFTER_ZONES = ("model", "status", "raw_count")
FIELDS = BEFORE_ZONES + AFTER_ZONES
MODEL_DIGITS = 12
"""A row names its model by this many digits of the model's sha256."""


class Reading(NamedTuple):
    """The count of one frame. Show or send `people`, `zones` and `range` only if it `is_sound`."""

    people: float
    seconds: float | None
    """The time from the start of the video or the stream; None for an image."""
    time: str | None
    """The clock time in ISO 8601, if it is known."""
    zones: Mapping[str, float]
    range: tuple[float, float] | None = None
    """The ends of the error range of `people`, if the model has one for this frame."""
    model: str | None = None
    """The model that counted the frame."""
    status: Status = "ok"
    """What is wrong with the camera, if anything. With `offline` there was no frame, and `people` is 0."""
    fingerprint: int | None = None
    """It is the same for two frames only if their pictures are. No row shows it."""

    @property
    def is_sound(self) -> bool:
        return self.status == "ok"


Entry = tuple[str, str, Reading]
"""A row's path, camera and reading."""


def json_row(path: str, camera: str, reading: Reading) -> JsonRow:
    """Return a frame's row, without the fields that do not apply.

    Unless the status is `ok`, the count of the frame and of each zone is None. What the model saw is in `raw_count`.
    """
    if reading.is_sound:
        count, raw_count, (low, high) = reading.people, None, reading.range or (None, None)
    else:
        count, raw_count, low, high = None, None if reading.status == "offline" else reading.people, None, None
    values = path, count, reading.seconds, low, high, camera, reading.time, reading.model, reading.status, raw_count
    fields = {name: value for name, value in zip(FIELDS, values, strict=True) if value is not None or name == "count"}
    zones = dict(reading.zones) if reading.is_sound else dict.fromkeys(reading.zones)
    return fields | ({"zones": zones} if zones else {})


def is_live(path: str) -> bool:
    """Return whether a row's path is a stream's."""
    scheme, separator, _ = path.partition("://")
    return bool(separator) and scheme in SCHEMES


def cells_of(entry: Entry) -> Cells:
    fields = dict.fromkeys(FIELDS) | json_row(*entry)
    zones = fields.pop("zones", None) or {}
    return {as_cell(name): as_cell(value) for name, value in (fields | zones).items()}


def entry_of(cells: Cells, zones: Sequence[str]) -> Entry | None:
    """Read a row of a table. Return None if it has been edited so that its count or its time cannot be read."""
    status: Status = next((one for one in STATUSES if one == cells.get("status")), "ok")  # old tables have none
    people = number(cells.get("count")) if status == "ok" else number(cells.get("raw_count")) or 0.0
    time, model = cells.get("time"), cells.get("model") or None
    if people is None or (time and not moment(time)):
        return None
    low, high = number(cells.get("low")), number(cells.get("high"))
    ends = None if low is None or high is None else (low, high)
    by_zone = {from_cell(name): value for name in zones if (value := number(cells[name])) is not None}
    reading = Reading(people, number(cells.get("seconds")), time or None, by_zone, ends, model, status)
    return from_cell(cells["path"]), from_cell(cells.get("camera") or cells["path"]), reading


def number(cell: str | None) -> float | None:
    try:
        value = float(cell or "")
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def moment(cell: str | None) -> datetime | None:
    try:
        return datetime.fromisoformat(cell or "")
    except ValueError:
        return None


def columns(zones: Sequence[str], seconds: bool, ranges: bool, header: Sequence[str] = ()) -> list[str]:
    """Return a table's columns in their documented order, with those of an existing `header`."""
    absent = ([] if seconds else ["seconds"]) + ([] if ranges else ["low", "high"])
    fixed = [name for name in BEFORE_ZONES if name not in absent or name in header]
    return list(dict.fromkeys([*fixed, *zones_in(header), *zones, *AFTER_ZONES, *header]))


def zones_in(header: Sequence[str]) -> Sequence[str]:
    """Return the columns between `time` and `model`. The user's own columns come after `model`."""
    after_time = header[header.index("time") + 1 :] if "time" in header else []
    zones = after_time[: after_time.index("model")] if "model" in after_time else after_time
    return [name for name in zones if name not in FIELDS]
