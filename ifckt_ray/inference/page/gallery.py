"""A camera's pictures: the frames of its peaks, and its mean heat map."""

import base64
import io
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from ifckt_ray.data.drawing import encoded
from ifckt_ray.data.images import resized
from ifckt_ray.inference.overlay import MAX_HEAT, with_heat
from ifckt_ray.inference.page.timeline import Peak, Series, axis_of, counts_of
from ifckt_ray.inference.predict import SKETCH_SIZE, Sketch
from ifckt_ray.inference.rows import Entry, Reading
from ifckt_ray.inference.zones import Zone

HEAT_SAMPLE = 24
"""How many of a camera's frames are counted again for its mean heat map, if the table already has their rows."""


def frames_to_show(entries: Iterable[Entry]) -> set[tuple[str, float | None]]:
    """Choose (path, seconds) among rows that an earlier command counted: each peak, and frames spread over the rest."""
    cameras = defaultdict(list)
    for path, camera, reading in entries:
        if reading.is_sound:
            cameras[camera, axis_of(reading)].append((path, reading))
    chosen = []
    for frames in cameras.values():
        chosen += [frames[index] for index in np.linspace(0, len(frames) - 1, HEAT_SAMPLE).round().astype(int)]
        peaks: dict[Series, Peak] = {}
        for path, reading in frames:
            for series, people in counts_of(reading).items():
                if series not in peaks or people > peaks[series].people:
                    peaks[series] = Peak(people, path, reading)
        chosen += [(peak.path, peak.reading) for peak in peaks.values()]
    return {(path, reading.seconds) for path, reading in chosen}


class Picture(NamedTuple):
    """No text is drawn on it, since that could cover the camera's own clock. The counts go in its caption."""

    uri: str
    outlines: dict[str, str]
    """The points of an SVG polygon for each zone, in percent of the picture."""


class Gallery:
    def __init__(self, first: Sketch) -> None:
        self.frames = 0
        self._peaks: dict[Series, tuple[Peak, Sketch]] = {}
        self._heat: np.ndarray = np.zeros(first.density.shape)
        self._quietest = float("inf"), first
        """The background of the heat map: the emptiest frame that has the size of the first."""

    def see(self, path: str, reading: Reading, sketch: Sketch) -> None:
        self.frames += 1
        for series, people in counts_of(reading).items():
            if series not in self._peaks or people > self._peaks[series][0].people:
                self._peaks[series] = Peak(people, path, reading), sketch
        if sketch.size == self._quietest[1].size and reading.people < self._quietest[0]:
            self._quietest = reading.people, sketch
        density = sketch.density
        if density.shape != self._heat.shape:
            stretched = Image.fromarray(density).resize(self._heat.shape[::-1], Image.Resampling.BILINEAR)
            density = np.asarray(stretched) * density.size / self._heat.size
        self._heat += density

    def peak(self, series: Series, known: Peak) -> tuple[Peak, Picture | None]:
        """Return a peak and its picture. There is no picture if the `known` peak's frame was not seen."""
        if series not in self._peaks or self._peaks[series][0].people < known.people:
            return known, None
        peak, sketch = self._peaks[series]
        zones = [zone for zone in sketch.zones if series in (None, zone.name)]
        return peak, _picture(sketch, sketch.density, MAX_HEAT, zones)

    def heat_map(self) -> Picture:
        mean, sketch = (self._heat / self.frames).astype(np.float32), self._quietest[1]
        return _picture(sketch, mean, max(float(mean.max()), 1e-6), sketch.zones)


def _picture(sketch: Sketch, density: np.ndarray, top: float, zones: Sequence[Zone]) -> Picture:
    frame = Image.open(io.BytesIO(sketch.jpeg))
    jpeg = encoded(with_heat(resized(frame, SKETCH_SIZE / max(frame.size)), density, sketch.size, top), quality=75)
    corners = {zone.name: zone.scaled(sketch.size, (100, 100)).corners for zone in zones}
    outlines = {name: " ".join(f"{x:.1f},{y:.1f}" for x, y in points) for name, points in corners.items()}
    return Picture(f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}", outlines)
