"""A camera's counts over time, in a bounded number of bins."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import chain, count, pairwise
from statistics import median_low
from typing import Literal, NamedTuple

from ifckt_ray.inference.rows import Reading

Axis = Literal["clock", "seconds", "order"]
"""What places a frame: its clock time, else its time within its video, else its place among the camera's images."""
Series = str | None
"""A zone's name, or None for the whole frame."""

MAX_BINS = 2100
"""Enough for a week in bins of five minutes."""
GAP = 2.5
"""A pause is a gap if it is this many times the camera's usual time between frames."""
_EPOCH = datetime(1970, 1, 1)


class Peak(NamedTuple):
    people: float
    path: str
    reading: Reading


@dataclass(slots=True)
class Bin:
    first: float
    last: float
    least: float
    most: float
    frames: dict[Series, int] = field(default_factory=dict)
    sums: dict[Series, float] = field(default_factory=dict)
    range_sums: tuple[float, float] | None = None
    """The sums of the ends of the frames' error ranges. None if any frame has no range."""

    def absorb(self, other: "Bin") -> None:
        self.first, self.last = min(self.first, other.first), max(self.last, other.last)
        self.least, self.most = min(self.least, other.least), max(self.most, other.most)
        ours, theirs = self.range_sums, other.range_sums
        self.range_sums = ours and theirs and (ours[0] + theirs[0], ours[1] + theirs[1])
        for series, people in other.sums.items():
            self.frames[series] = self.frames.get(series, 0) + other.frames[series]
            self.sums[series] = self.sums.get(series, 0) + people

    def mean(self, series: Series = None) -> float | None:
        return self.sums[series] / self.frames[series] if series in self.sums else None

    def range(self) -> tuple[float, float] | None:
        return self.range_sums and (self.range_sums[0] / self.frames[None], self.range_sums[1] / self.frames[None])

    @property
    def middle(self) -> float:
        return (self.first + self.last) / 2


def counts_of(reading: Reading) -> Mapping[Series, float]:
    return {None: reading.people, **reading.zones}  # type: ignore[dict-item]


def axis_of(reading: Reading) -> Axis:
    return "clock" if reading.time else "order" if reading.seconds is None else "seconds"


class WallClock:
    """Gives a camera's times as a clock on its wall showed them at first, so that no hour comes twice in autumn."""

    def __init__(self) -> None:
        self._zone: tzinfo | None = None

    def __call__(self, reading: Reading) -> Reading:
        if not reading.time or (time := datetime.fromisoformat(reading.time)).tzinfo is None:
            return reading
        # UTC says nothing of the place, so use this machine's zone.
        self._zone = self._zone or (time.astimezone() if time.tzinfo == UTC else time).tzinfo
        return reading._replace(time=time.astimezone(self._zone).replace(tzinfo=None).isoformat())


def time_at(position: float) -> datetime:
    return _EPOCH + timedelta(seconds=position)


class Timeline:
    """Takes frames in any order, with times from a `WallClock`. When there are too many bins, it makes them wider."""

    def __init__(self, axis: Axis) -> None:
        self.axis, self._widths = axis, _widths()
        self.width = next(self._widths)
        self._bins: dict[int, Bin] = {}
        self.whole: Bin | None = None
        """All frames, as one bin."""
        self.peaks: dict[Series, Peak] = {}
        self.peak_position = 0.0

    def add(self, path: str, reading: Reading) -> None:
        counts, position = counts_of(reading), self._position(reading)
        for series, people in counts.items():
            if series not in self.peaks or people > self.peaks[series].people:
                self.peaks[series] = Peak(people, path, reading)
                self.peak_position = position if series is None else self.peak_position
        one = Bin(position, position, reading.people, reading.people, dict.fromkeys(counts, 1), dict(counts))
        one.range_sums = reading.range
        self.whole = self.whole or Bin(position, position, reading.people, reading.people)
        self.whole.absorb(one)
        self._put(one)
        while len(self._bins) > MAX_BINS:
            bins, self._bins, self.width = self._bins.values(), {}, next(self._widths)
            for narrow in bins:
                self._put(narrow)

    def stretches(self) -> list[list[Bin]]:
        """Return the bins in order, split at the gaps. A gap that is shorter than a bin is not seen."""
        bins = [self._bins[index] for index in sorted(self._bins)]
        pauses = [after.first - before.last for before, after in pairwise(bins)]
        longest = max(GAP * median_low(pauses or [0]), self.width)
        stretches = [bins[:1]]
        for pause, one in zip(pauses, bins[1:], strict=True):
            if pause > longest:
                stretches.append([])
            stretches[-1].append(one)
        return stretches

    def _position(self, reading: Reading) -> float:
        if reading.time:
            return (datetime.fromisoformat(reading.time) - _EPOCH).total_seconds()
        return (self.whole.last + 1 if self.whole else 1) if reading.seconds is None else reading.seconds

    def _put(self, one: Bin) -> None:
        if (held := self._bins.setdefault(math.floor(one.first / self.width), one)) is not one:
            held.absorb(one)


def _widths() -> Iterator[float]:
    """Return the widths of a bin, in seconds. Each is a multiple of the one before, so that bins merge exactly."""
    hours = (3600 * n for n in (1, 3, 6, 12))
    return chain([1 / 64, 1 / 4, 1, 5, 15, 30, 60, 300, 900, 1800], hours, (86400 * 2**n for n in count()))
