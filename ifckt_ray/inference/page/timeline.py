"""A camera's counts over time, in a bounded number of bins."""

import math
from bisect import bisect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, count, pairwise
from statistics import median_low
from typing import Literal, NamedTuple

from ifckt_ray.inference.rows import Reading

Axis = Literal["clock", "seconds", "order"]
"""What places a frame: its clock time, else its time within its video, else its place among the camera's images."""
Series = str | None
"""A zone's name, or None for the whole frame."""
Span = tuple[float, float]

MAX_BINS = 2100
"""Enough for a week in bins of five minutes."""
GAP = 2.5
"""A pause is a gap if it is this many times the camera's usual time between frames."""
APART = 86400
"""Cameras whose footage lies more than these seconds apart do not share a time axis."""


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


def shared_spans(spans: Sequence[Span]) -> list[Span]:
    """Widen each camera's span to that of all, except across a pause of over `APART` in which no camera has frames."""
    periods: list[Span] = []
    for first, last in sorted(spans):
        if periods and first - periods[-1][1] <= APART:
            periods[-1] = periods[-1][0], max(last, periods[-1][1])
        else:
            periods.append((first, last))
    return [periods[bisect(periods, (first, math.inf)) - 1] for first, _ in spans]


class Timeline:
    """Takes frames in any order. When there are too many bins, it makes them wider."""

    def __init__(self, axis: Axis) -> None:
        self.axis, self._widths = axis, widths()
        self.width = next(self._widths)
        self._bins: dict[int, Bin] = {}
        self.whole = Bin(math.inf, -math.inf, math.inf, -math.inf)
        """All frames, as one bin."""
        self.peaks: dict[Series, Peak] = {}
        self.peak_position = 0.0
        self.models: dict[str, float] = {}
        """The position of the first frame that each model counted."""

    def add(self, path: str, reading: Reading, position: float) -> None:
        """Add a frame at its place on the axis. On that of the clock, a `PageClock` gives the `position`."""
        counts = counts_of(reading)
        for series, people in counts.items():
            self.add_peak(series, Peak(people, path, reading), position)
        one = Bin(position, position, reading.people, reading.people, dict.fromkeys(counts, 1), dict(counts))
        one.range_sums = reading.range
        self.add_bin(one, reading.model)

    def add_peak(self, series: Series, peak: Peak, position: float) -> None:
        if series not in self.peaks or peak.people > self.peaks[series].people:
            self.peaks[series] = peak
            self.peak_position = position if series is None else self.peak_position

    def add_bin(self, one: Bin, model: str | None, width: float = 0) -> None:
        """Add frames that were summed over an interval of this `width`, but not their peaks."""
        model = model or "not named"
        self.models[model] = min(one.first, self.models.get(model, one.first))
        self.whole.absorb(one)
        self._put(one)
        while len(self._bins) > MAX_BINS or self.width < width:
            bins, self._bins, self.width = self._bins.values(), {}, next(self._widths)
            for narrow in bins:
                self._put(narrow)

    def span(self) -> Span:
        return self.whole.first, self.whole.last

    def longest_pause(self) -> float:
        """Return the longest time between frames that is no gap. A gap that is shorter than a bin is not seen."""
        pauses = [after.first - before.last for before, after in pairwise(self._sorted())]
        return max(GAP * median_low(pauses or [0]), self.width)

    def stretches(self) -> list[list[Bin]]:
        """Return the bins in order, split at the gaps."""
        bins, longest = self._sorted(), self.longest_pause()
        stretches = [bins[:1]]
        for before, one in pairwise(bins):
            if one.first - before.last > longest:
                stretches.append([])
            stretches[-1].append(one)
        return stretches

    def _sorted(self) -> list[Bin]:
        return [self._bins[index] for index in sorted(self._bins)]

    def _put(self, one: Bin) -> None:
        if (held := self._bins.setdefault(math.floor(one.first / self.width), one)) is not one:
            held.absorb(one)


def widths() -> Iterator[float]:
    """Return the widths of a bin, in seconds. Each is a multiple of the one before, so that bins merge exactly."""
    hours = (3600 * n for n in (1, 3, 6, 12))
    return chain([1 / 64, 1 / 4, 1, 5, 15, 30, 60, 300, 900, 1800], hours, (86400 * 2**n for n in count()))
