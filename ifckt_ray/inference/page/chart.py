"""Lay out a timeline as the paths and ticks of an SVG chart. Places are in percent, so that it fits any width."""

from collections.abc import Callable, Sequence
from datetime import UTC, timedelta
from itertools import groupby, pairwise

from ifckt_ray.inference.page.clock import time_at
from ifckt_ray.inference.page.timeline import Bin, Series, Span, Timeline

MOST_DOTS = 60
"""Up to so many points, each is marked with a dot."""


class Chart:
    def __init__(self, timeline: Timeline, span: Span, silence: float, is_down: bool) -> None:
        """An end of `span` without frames is a gap if it is longer than `silence`, or if the camera `is_down` now."""
        from matplotlib.ticker import MaxNLocator

        self._timeline = timeline
        self._stretches = timeline.stretches()
        self.bins = [one for stretch in self._stretches for one in stretch]
        self.is_merged = any(one.frames[None] > 1 for one in self.bins)
        """Whether a point stands for several frames."""
        self.gaps = [(before[-1].last, after[0].first) for before, after in pairwise(self._stretches)]
        (first, last), longest = timeline.span(), max(silence, timeline.longest_pause())
        if first - span[0] > longest:
            self.gaps.insert(0, (span[0], first))
        if span[1] - last > (0 if is_down else longest):
            self.gaps.append((last, span[1]))
        margin = max(0, 4 - (span[1] - span[0])) / 2
        self._start, self._end = span[0] - margin, span[1] + margin
        highest = max(max((one.most, *(one.range() or ()))) for one in self.bins)
        self._levels = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(0, max(1, highest))

    def x(self, position: float) -> float:
        return round(100 * (position - self._start) / (self._end - self._start), 3)

    def y(self, people: float) -> float:
        return round(100 - 100 * people / float(self._levels[-1]), 1)

    def line(self, series: Series) -> str:
        """Return the path of a series. It is broken at each gap."""
        return "".join("M" + " ".join(points) for points in self._points(series) if len(points) > 1)

    def dots(self, series: Series) -> str:
        """Return a path that marks the points which stand alone, or all points if there are few."""
        marked = (points for points in self._points(series) if len(points) == 1 or len(self.bins) <= MOST_DOTS)
        return "".join(f"M{point}h0" for points in marked for point in points)

    def error_range(self) -> str:
        return self._band(Bin.range)

    def spread(self) -> str:
        """Return the area between the lowest and the highest frame of each bin."""
        return self._band(lambda one: (one.least, one.most))

    def y_ticks(self) -> list[tuple[float, str]]:
        return [(self.y(float(level)), f"{level:,.10g}") for level in self._levels]

    def x_ticks(self) -> list[tuple[float, str]]:
        from matplotlib import dates, ticker

        if self._timeline.axis == "clock":
            locator = dates.AutoDateLocator(UTC, minticks=2, maxticks=7)
            days = locator.tick_values(*(time_at(end).replace(tzinfo=UTC) for end in (self._start, self._end)))
            formats = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"]
            zeros = ["", "%Y", "%d %b", "%d %b", "%H:%M", "%H:%M:%S"]
            labels = dates.ConciseDateFormatter(locator, UTC, formats, zero_formats=zeros).format_ticks(days)
            ticks = [
                (round(dates.num2date(day, UTC).timestamp(), 3), text) for day, text in zip(days, labels, strict=True)
            ]
        elif self._timeline.axis == "seconds":
            unit = next(unit for unit in (3600, 60, 1) if self._end - self._start >= 3 * unit)
            marks = ticker.MaxNLocator(5, integer=True).tick_values(self._start / unit, self._end / unit)
            ticks = [(unit * mark, str(timedelta(seconds=unit * mark))) for mark in marks if mark >= 0]
        else:
            marks = ticker.MaxNLocator(5, integer=True).tick_values(self._start, self._end)
            ticks = [(mark, f"{mark:,.0f}") for mark in marks if mark > 0]
        return [(self.x(float(place)), label) for place, label in ticks if self._start <= place <= self._end]

    def readout(self, zones: Sequence[str]) -> dict[str, object]:
        """Return the numbers that the page's script shows for the point under the pointer.

        If points stand for several frames, `merged` has the last one's position, their number and their highest count.
        """
        return {
            "axis": self._timeline.axis,
            "span": [self._start, self._end],
            "gaps": self.gaps,
            "at": [round(one.first, 2) for one in self.bins],
            "ranges": [(ends := one.range()) and _rounded(ends) for one in self.bins],
            "series": [[series, _rounded([one.mean(series) for one in self.bins])] for series in (None, *zones)],
            "merged": self.is_merged
            and [[round(one.last, 2), one.frames[None], round(one.most, 1)] for one in self.bins],
        }

    def _points(self, series: Series) -> list[list[str]]:
        return [
            [f"{self.x(one.middle)},{self.y(mean)}" for one in stretch if (mean := one.mean(series)) is not None]
            for stretch in self._stretches
        ]

    def _band(self, ends: Callable[[Bin], tuple[float, float] | None]) -> str:
        """Return the area between two ends. It is broken at each gap, and wherever a bin has no ends."""

        def edge(bins: Sequence[Bin], side: int) -> str:
            return " ".join(f"{self.x(one.middle)},{self.y(pair[side])}" for one in bins if (pair := ends(one)))

        parts = (groupby(stretch, lambda one: bool(ends(one))) for stretch in self._stretches)
        runs = (list(run) for part in parts for has_ends, run in part if has_ends)
        return "".join(f"M{edge(run, 1)} {edge(run[::-1], 0)}Z" for run in runs)


def _rounded(values: Sequence[float | None]) -> list[float | None]:
    return [None if value is None else round(value, 1) for value in values]
