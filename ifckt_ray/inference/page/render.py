"""Collect the rows of `predict`, and render them as a page."""

import base64
import hashlib
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ifckt_ray.inference.page.chart import Chart
from ifckt_ray.inference.page.clock import PageClock, time_at
from ifckt_ray.inference.page.faults import Faults
from ifckt_ray.inference.page.gallery import Gallery
from ifckt_ray.inference.page.timeline import GAP, Axis, Bin, Peak, Series, Span, Timeline, axis_of, shared_spans
from ifckt_ray.inference.predict import Sketch
from ifckt_ray.inference.rows import Entry, Reading, Status, is_live, moment
from ifckt_ray.inference.status import MEANINGS
from ifckt_ray.runs.outputs import mark_of
from ifckt_ray.utils import number_of

RELOAD_SECONDS = 20
"""How often an open page of a running command loads itself again."""
MAX_GALLERIES = 100
"""Cameras beyond this number have a chart, but no pictures."""
LEAST_SILENCE = 5
"""The seconds without a frame at an end of a chart that can count as a gap. Cameras start and stop a little apart."""
COLOURS = ("#d55e00", "#009e73", "#cc79a7", "#b58900", "#56b4e9", "#7b3fbf", "#8c564b", "#666666")

_TEMPLATES = Environment(
    loader=PackageLoader("ifckt_ray.inference.page"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)

Key = tuple[str, Axis]
"""A camera has a chart for each axis, if only some of its frames have a clock time."""


class CountsPage:
    def __init__(self, marks: Sequence[str], level: float | None, live_fps: float | None = None) -> None:
        """`level` is the share of true counts that the model's ranges hold. `live_fps` is that of any streams."""
        self.marks, self._level = marks, level
        self._silence = max(LEAST_SILENCE, GAP / live_fps if live_fps else 0)
        self.clock = PageClock(is_live=bool(live_fps))
        self._timelines: dict[Key, Timeline] = {}
        self._galleries: dict[Key, Gallery] = {}
        self._faults = defaultdict[Key, Faults](Faults)
        self._images = Counter[str]()
        """How many images without a time each camera has had."""
        self._latest: dict[str, Status] = {}
        """The status of each live camera's newest row."""
        self._untimed: list[Entry] = []
        self._first_clips: dict[str, str] = {}
        self.problems: list[str] = []
        """The files that failed, or were read only in part."""
        self.live_mark: str | None = None
        """Identifies the first live row. A later page with the same mark has all of this one's live counts."""

    def has_counts(self) -> bool:
        return bool(self._timelines or self._untimed or self._faults)

    def add(self, entries: Iterable[Entry]) -> None:
        """Add rows to their cameras' charts. Images without a time wait for `render`, which sorts them by path."""
        for entry in entries:
            if axis_of(entry[2]) == "order":
                self._untimed.append(entry)
            else:
                self._add(*entry)

    def add_bin(self, camera: str, model: str | None, one: Bin, width: float) -> None:
        """Add sound rows that were summed over an interval of the clock. Each series also needs `add_peak`."""
        self._timeline((camera, "clock")).add_bin(one, model, width)

    def add_peak(self, camera: str, series: Series, peak: Peak) -> None:
        self._timeline((camera, "clock")).add_peak(series, peak, self._position(camera, peak.reading))

    def add_fault(self, camera: str, status: Status, frames: int, span: Span) -> None:
        """Add so many rows whose status is not ok."""
        self._faults[camera, "clock"].add(status, frames, *span)

    def see(self, path: str, camera: str, reading: Reading, sketch: Sketch) -> None:
        """Add a frame to its camera's pictures."""
        if (key := self._key(path, camera, reading)) not in self._galleries and len(self._galleries) < MAX_GALLERIES:
            self._galleries[key] = Gallery(sketch)
        if key in self._galleries:
            self._galleries[key].see(path, reading, sketch)

    def render(self, troubles: Mapping[str, str], is_running: bool = False) -> str:
        """`troubles` has an entry for each live camera: why it sends no frames now, or an empty text if it does."""
        for entry in sorted(self._untimed, key=lambda entry: natural(entry[0])):
            self._add(*entry)
        self._untimed.clear()
        script = _TEMPLATES.get_template("readout.js").render(reload=is_running and RELOAD_SECONDS)
        zones = dict.fromkeys(zone for one in self._timelines.values() for zone in one.peaks if zone is not None)
        keys, spans = sorted(self._timelines, key=lambda key: (natural(key[0]), key)), self._spans(troubles)
        ends = [end for span in spans.values() for end in span]
        counted, faulty = {camera for camera, _ in keys}, sorted(self._faults, key=lambda key: (natural(key[0]), key))
        silent = dict.fromkeys(troubles, "No frames") | {camera: "No sound count" for camera, _ in faulty}
        return _TEMPLATES.get_template("counts.html").render(
            marks=self.marks,
            live_mark=self.live_mark,
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            level=self._level,
            period=ends and " to ".join(dict.fromkeys(_moment("clock", end) for end in (min(ends), max(ends)))),
            clock=self.clock,
            is_running=is_running,
            problems=[*filter(None, (self._trouble(*one) for one in troubles.items())), *dict.fromkeys(self.problems)],
            silent={camera: text for camera, text in silent.items() if camera not in counted},
            faults=[(*key, *one) for key in faulty for one in self._faults[key].by_status.items()],
            colours={zone: COLOURS[place % len(COLOURS)] for place, zone in enumerate(zones)},
            cameras=[self._camera(key, spans.get(key), bool(troubles.get(key[0]))) for key in keys],
            moment=_moment,
            lasting=_lasting,
            number_of=number_of,
        )

    def _key(self, path: str, camera: str, reading: Reading) -> Key:
        """Clips without a clock all start at zero, so each of a camera's after the first gets a chart of its own."""
        is_another = axis_of(reading) == "seconds" and self._first_clips.setdefault(camera, path) != path
        return f"{camera}: {path}" if is_another else camera, axis_of(reading)

    def _add(self, path: str, camera: str, reading: Reading) -> None:
        if not self.live_mark and is_live(path):
            time = moment(reading.time)
            self.live_mark = mark_of("live row", path, time.timestamp() if time else reading.seconds)
        if is_live(path):
            self._latest[camera] = reading.status
        key, position = self._key(path, camera, reading), self._position(camera, reading)
        if not reading.is_sound:
            self._faults[key].add(reading.status, 1, position, position)
            return
        self._timeline(key).add(path, reading, position)

    def _timeline(self, key: Key) -> Timeline:
        if key not in self._timelines:
            self._timelines[key] = Timeline(key[1])
        return self._timelines[key]

    def _position(self, camera: str, reading: Reading) -> float:
        if reading.time:
            return self.clock.position(reading.time)
        if reading.seconds is not None:
            return reading.seconds
        self._images[camera] += 1
        return self._images[camera]

    def _span(self, key: Key) -> Span:
        """Return the span of all of a chart's frames, also of those that it leaves out."""
        ends = *self._timelines[key].span(), *(self._faults[key].span() if key in self._faults else ())
        return min(ends), max(ends)

    def _spans(self, troubles: Mapping[str, str]) -> dict[Key, Span]:
        """Return the time axis of each chart by the clock. That of a live camera goes up to now."""
        spans = {key: self._span(key) for key in self._timelines if key[1] == "clock"}
        for key, (first, last) in spans.items():
            if key[0] in troubles:
                spans[key] = first, max(last, self.clock.now())
        return dict(zip(spans, shared_spans(list(spans.values())), strict=True))

    def _trouble(self, camera: str, trouble: str) -> str:
        """Say what is wrong with a live camera now, if anything."""
        if not trouble:
            meaning = MEANINGS.get(self._latest.get(camera, "ok"))
            return f"Frames of {camera} get no count while {meaning}" if meaning else ""
        timeline = self._timelines.get((camera, "clock"))
        since = f" Its last frame is of {_moment('clock', timeline.span()[1])}." if timeline else ""
        return f"{camera}: {trouble}{since}"

    def _camera(self, key: Key, span: Span | None, is_down: bool) -> dict[str, Any]:
        timeline, gallery = self._timelines[key], self._galleries.get(key)
        means = {zone: timeline.whole.mean(zone) or 0 for zone in timeline.peaks if zone is not None}
        peaks = []
        for series, known in timeline.peaks.items():
            peak, picture = gallery.peak(series, known) if gallery else (known, None)
            peaks.append({"zone": series, "peak": peak, "when": self._when(peak), "picture": picture})
        return {
            "name": key[0],
            "timeline": timeline,
            "frames": timeline.whole.frames[None],
            "mean": timeline.whole.mean(),
            "means": means,
            "chart": Chart(timeline, span or self._span(key), self._silence, is_down and bool(span)),
            "peaks": peaks,
            "has_faults": key in self._faults,
            "heat_map": gallery and gallery.heat_map(),
            "heat_frames": gallery and gallery.frames,
        }

    def _when(self, peak: Peak) -> str:
        seconds = peak.reading.seconds
        if peak.reading.time:
            return _moment("clock", self.clock.position(peak.reading.time))
        return posixpath.basename(peak.path) if seconds is None else _moment("seconds", seconds)


def natural(name: str) -> list[str | int]:
    """Return a key that sorts ``2.jpg`` before ``10.jpg``."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", name))]


def _moment(axis: Axis, position: float) -> str:
    if axis == "order":
        return f"image {position:,.0f}"
    return time_at(position).isoformat(" ", "seconds") if axis == "clock" else str(timedelta(seconds=int(position)))


def _lasting(seconds: float) -> str:
    units = {"day": 86400, "hour": 3600, "minute": 60}
    name = next((name for name, length in units.items() if seconds >= length), "second")
    return number_of(float(f"{seconds / units.get(name, 1):.3g}"), name)
