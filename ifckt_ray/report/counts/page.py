"""Collect the rows of `predict`, and write them as a page."""

import base64
import hashlib
import posixpath
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ifckt_ray.inference.predict import Sketch
from ifckt_ray.inference.rows import Reading
from ifckt_ray.report.counts.chart import Chart
from ifckt_ray.report.counts.gallery import Gallery
from ifckt_ray.report.counts.timeline import Axis, Bin, Peak, Timeline, WallClock, axis_of, time_at
from ifckt_ray.utils import Location, UserError, log, number_of

REFRESH_SECONDS = 60
MAX_GALLERIES = 100
"""Cameras beyond this number have a chart, but no pictures."""
COLOURS = ("#d55e00", "#009e73", "#cc79a7", "#b58900", "#56b4e9", "#7b3fbf", "#8c564b", "#666666")

_TEMPLATES = Environment(
    loader=PackageLoader("ifckt_ray.report.counts"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)

Key = tuple[str, Axis]
"""A camera has a chart for each axis, if only some of its frames have a clock time."""


class CountsReport:
    def __init__(self, file: Location, marks: Sequence[str], level: float | None) -> None:
        """`level` is the share of true counts that the ranges hold, if the model is calibrated."""
        self._file, self._marks, self._level = file, marks, level
        self._timelines: dict[Key, Timeline] = {}
        self._galleries: dict[Key, Gallery] = {}
        self._clocks = defaultdict[str, WallClock](WallClock)
        self._due = time.monotonic() + REFRESH_SECONDS

    def add(self, path: str, camera: str, reading: Reading) -> None:
        """Add a row to its camera's chart."""
        if (key := (camera, axis_of(reading))) not in self._timelines:
            self._timelines[key] = Timeline(key[1])
        self._timelines[key].add(path, self._clocks[camera](reading))

    def see(self, path: str, camera: str, reading: Reading, sketch: Sketch) -> None:
        """Add a frame to its camera's pictures."""
        if (key := (camera, axis_of(reading))) not in self._galleries and len(self._galleries) < MAX_GALLERIES:
            self._galleries[key] = Gallery(sketch)
        if key in self._galleries:
            self._galleries[key].see(path, self._clocks[camera](reading), sketch)

    def refresh(self) -> None:
        """Write the page if that is due, so that it can be read while streams are still being counted."""
        if time.monotonic() >= self._due:
            with suppress(UserError):  # the last writing reports a failure
                self._file.reachable().write(self._page())
            self._due = time.monotonic() + REFRESH_SECONDS

    def write(self) -> None:
        """Write the page, unless nothing was counted."""
        if self._timelines:
            self._file.write(self._page())
            log.info(f"Report: {self._file}")

    def _page(self) -> str:
        script = _TEMPLATES.get_template("readout.js").render()
        zones = dict.fromkeys(zone for one in self._timelines.values() for zone in one.peaks if zone is not None)
        clocked = [one.whole for one in self._timelines.values() if one.axis == "clock" and one.whole]
        span = (min(one.first for one in clocked), max(one.last for one in clocked)) if clocked else None
        return _TEMPLATES.get_template("counts.html").render(
            marks=self._marks,
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            level=self._level,
            period=span and " to ".join(dict.fromkeys(_moment("clock", end) for end in span)),
            colours={zone: COLOURS[place % len(COLOURS)] for place, zone in enumerate(zones)},
            cameras=[self._camera(key, span) for key in sorted(self._timelines)],
            moment=_moment,
            lasting=_lasting,
            number_of=number_of,
        )

    def _camera(self, key: Key, shared: tuple[float, float] | None) -> dict[str, Any]:
        timeline, gallery = self._timelines[key], self._galleries.get(key)
        whole: Bin = timeline.whole  # type: ignore[assignment]
        span = whole.first, whole.last
        # Cameras share an axis so that they can be compared, unless that would squeeze this one into a corner.
        if shared and timeline.axis == "clock" and span[1] - span[0] > (shared[1] - shared[0]) / 4:
            span = shared
        means = {zone: whole.mean(zone) or 0 for zone in timeline.peaks if zone is not None}
        peaks = []
        for series, known in timeline.peaks.items():
            peak, picture = gallery.peak(series, known) if gallery else (known, None)
            peaks.append({"zone": series, "people": peak.people, "when": _when(peak), "picture": picture})
            peaks[-1]["range"] = peak.reading.range if series is None else None
        return {
            "name": key[0],
            "timeline": timeline,
            "frames": whole.frames[None],
            "mean": whole.mean(),
            "means": means,
            "chart": Chart(timeline, span),
            "peaks": peaks,
            "peak_path": timeline.peaks[None].path,
            "heat_map": gallery and gallery.heat_map(means),
            "heat_frames": gallery and gallery.frames,
        }


def _when(peak: Peak) -> str:
    if peak.reading.time:
        return datetime.fromisoformat(peak.reading.time).isoformat(" ", "seconds")
    return posixpath.basename(peak.path) if peak.reading.seconds is None else _moment("seconds", peak.reading.seconds)


def _moment(axis: Axis, position: float) -> str:
    return time_at(position).isoformat(" ", "seconds") if axis == "clock" else str(timedelta(seconds=int(position)))


def _lasting(seconds: float) -> str:
    units = {"day": 86400, "hour": 3600, "minute": 60}
    name = next((name for name, length in units.items() if seconds >= length), "second")
    return number_of(float(f"{seconds / units.get(name, 1):.3g}"), name)
