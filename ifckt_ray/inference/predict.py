"""Count the people in one image or video, a frame at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np
from PIL import Image

from ifckt_ray.data.clock import iso, time_of_photo
from ifckt_ray.data.drawing import encoded
from ifckt_ray.data.images import cap_factor, decode, resized, resized_size
from ifckt_ray.data.region import Region
from ifckt_ray.data.video import Shot, Warn, shots
from ifckt_ray.inference.inputs import Input
from ifckt_ray.inference.pictures import Pictures
from ifckt_ray.inference.rows import Reading
from ifckt_ray.inference.zones import Size, Zone, Zones
from ifckt_ray.runs.outputs import mark_of
from ifckt_ray.utils import Location, UserError

SKETCH_SIZE = 560


class Counts(Protocol):
    """A `Counter`."""

    @property
    def max_size(self) -> int: ...

    def density(self, image: Image.Image, roi: Region | None) -> np.ndarray: ...


class Task(NamedTuple):
    """An input and an earlier command's progress on it. The progress is valid only while the stamp is unchanged."""

    number: int
    input: Input
    stamp: str | None = None
    counted: frozenset[float | None] = frozenset()
    """The times, in seconds, of the frames already counted. An image's time is None."""
    whole: bool = False


class Sketch(NamedTuple):
    """What a report needs to show a frame."""

    jpeg: bytes
    """A small copy of the frame."""
    size: Size
    density: np.ndarray
    zones: Sequence[Zone]


class Result(NamedTuple):
    reading: Reading
    files: dict[Location, bytes]
    """The frame's map and overlay, if they still have to be written."""
    sketch: Sketch | None


class Frame(NamedTuple):
    number: int
    stamp: str
    result: Result


class End(NamedTuple):
    number: int
    stamp: str | None
    failure: str | None
    """The error, if any. For a truncated video, the frames before the error are kept."""
    warnings: Sequence[str]
    """For the driver to print, as this may be another machine."""


class FittedZones:
    """The zones of one file or stream. They are in the pixels of its first frame, and follow a change of its size."""

    def __init__(self, zones: Zones, one: Input, warn: Warn) -> None:
        self._zones, self._input, self._warn = zones.of(one.camera), one, warn
        self._by_size: dict[Size, list[Zone]] = {}

    def at(self, size: Size) -> list[Zone]:
        if size not in self._by_size:
            first = next(iter(self._by_size), size)
            for zone in self._zones:
                zone.check(first, self._input.camera)
            if self._zones and size != first:
                change = f"from {first[0]} x {first[1]} to {size[0]} x {size[1]}"
                self._warn(f"{self._input.path} changed its size {change}. Its zones are scaled with it.")
            self._by_size[size] = [zone.scaled(first, size) for zone in self._zones]
        return self._by_size[size]


@dataclass(frozen=True)
class Predictor:
    fps: float
    pictures: Pictures
    zones: Zones = field(default_factory=Zones)
    sketches: bool = False

    def __call__(self, counter: Counts, task: Task) -> Iterator[Frame | End]:
        one, stamp, failure, warnings = task.input, None, None, list[str]()
        fitted = FittedZones(self.zones, one, warnings.append)
        try:
            stamp = self._stamp(one)
            counted = task.counted if stamp == task.stamp else frozenset()
            for shot in () if counted and task.whole else self._shots(one, warnings.append):
                zones = fitted.at(shot.image.size)
                if shot.seconds not in counted:
                    yield Frame(task.number, stamp, self.count(counter, one, shot, zones))
        except UserError as error:
            failure = str(error) if str(one.file) in str(error) else f"{one.file}: {error}"
        yield End(task.number, stamp, failure, warnings)

    def count(self, counter: Counts, one: Input, shot: Shot, zones: Sequence[Zone]) -> Result:
        image, density = shot.image, counter.density(shot.image, one.region)
        capped = resized_size(image, cap_factor(image, counter.max_size))
        by_zone = {zone.name: zone.scaled(image.size, capped).people(density, capped) for zone in zones}
        time = iso(shot.time) if shot.time else None
        reading = Reading(float(density.sum(dtype=np.float64)), shot.seconds, time, by_zone)
        files, sketch = self._write_remote(self.pictures.draw(one, image, density, zones, reading)), None
        if self.sketches:
            sketch = Sketch(encoded(resized(image, cap_factor(image, SKETCH_SIZE))), image.size, density, zones)
        return Result(reading, files, sketch)

    def check_zones(self, files: Sequence[Input]) -> None:
        """Check the zones against the first frame of each camera, so that a mistake shows before any counting."""
        for camera, one in {one.camera: one for one in reversed(files)}.items():
            if zones := self.zones.of(camera):
                try:
                    first = next(self._shots(one, lambda warning: None))
                except UserError:
                    continue  # the file is reported when it is counted
                for zone in zones:
                    zone.check(first.image.size, camera)

    def _stamp(self, one: Input) -> str:
        """Return a digest that changes with the file, its camera, its region, and the paths of its map and overlay."""
        parts = one.file.stamp(), one.camera, one.region and one.region.png, self.pictures.files(one, None)
        return mark_of("predict", *parts)[-16:]

    def _shots(self, one: Input, warn: Warn) -> Iterator[Shot]:
        if one.is_video:
            yield from shots(one.file, self.fps, warn)
        else:
            content = one.file.read()
            yield Shot(None, decode(content, str(one.file)), time_of_photo(content, one.file.uri))

    @staticmethod
    def _write_remote(files: dict[Location, bytes]) -> dict[Location, bytes]:
        """Write the remote files and return the local ones. The driver writes those, as this may be another machine."""
        for file, content in files.items():
            if file.remote:
                file.write(content)
        return {file: content for file, content in files.items() if not file.remote}
