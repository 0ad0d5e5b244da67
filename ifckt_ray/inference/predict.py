"""Count the people in one image or video, a frame at a time."""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import NamedTuple, Protocol, Self
from zoneinfo import ZoneInfo

import numpy as np
from PIL import Image

from ifckt_ray.data.clock import in_zone, iso, time_of_photo
from ifckt_ray.data.drawing import encoded
from ifckt_ray.data.images import capped_size, decode
from ifckt_ray.data.picture import Picture, Still
from ifckt_ray.data.region import Region
from ifckt_ray.data.video import Shot, Warn, shots
from ifckt_ray.inference.estimate import Estimate
from ifckt_ray.inference.glance import Glance
from ifckt_ray.inference.inputs import Input
from ifckt_ray.inference.pictures import Pictures
from ifckt_ray.inference.rows import Entry, Reading
from ifckt_ray.inference.status import Judge
from ifckt_ray.inference.zones import MARGIN, Size, Zone, Zones
from ifckt_ray.runs.outputs import mark_of
from ifckt_ray.utils import Location, UserError
from ifckt_ray.utils.memory import enough_memory
from ifckt_ray.utils.threads import map_on_threads

SKETCH_SIZE = 560


class Estimator(Protocol):
    """A `Counter`."""

    threads: int
    judge: Judge

    @property
    def max_size(self) -> int: ...

    def estimate(self, image: Picture, roi: Region | None, camera: str) -> Estimate: ...


class Task(NamedTuple):
    """An input and an earlier command's progress on it. The progress is valid only while the stamp is unchanged."""

    input: Input
    stamp: str | None = None
    counted: frozenset[float | None] = frozenset()
    """The times, in seconds, of the frames already counted. An image's time is None."""
    whole: bool = False
    warnings: Sequence[str] = ()
    """What reading the whole file gave."""


class Sketch(NamedTuple):
    """What a report needs to show a frame."""

    jpeg: bytes
    """A small copy of the frame."""
    size: Size
    density: np.ndarray
    zones: Sequence[Zone]


class CountedFrame(NamedTuple):
    input: Input
    reading: Reading
    stamp: str | None = None
    """It changes when the frame's file does. None for a live stream."""
    files: Sequence[tuple[Location, bytes]] = ()
    """The frame's map and overlay, if they still have to be written."""
    sketch: Sketch | None = None

    @property
    def entry(self) -> Entry:
        return self.input.path, self.input.camera, self.reading


class FileEnd(NamedTuple):
    input: Input
    stamp: str | None
    """None if the file cannot be reached."""
    failure: str | None
    """The error, if any. For a truncated video, the frames before the error are kept."""
    warnings: Sequence[str]
    """For the driver to print, as this may be another machine."""


FileEvents = Generator[CountedFrame | FileEnd, None, None]


class FittedZones:
    """The zones of one input. They are in the pixels of its camera's first frame, and follow a change of its size."""

    def __init__(self, zones: Zones, one: Input, warn: Warn, first: Size | None = None) -> None:
        self._zones, self._input, self._warn, self._first = zones.of(one.camera), one, warn, first
        self._by_size: dict[Size, list[Zone]] = {}

    def at(self, size: Size) -> list[Zone]:
        if size not in self._by_size:
            self._first = first = self._first or size
            for zone in self._zones:
                zone.check(first, self._input.camera)
            if self._zones and size != first:
                change = f"from {first[0]} x {first[1]} to {size[0]} x {size[1]}"
                if not self._input.is_video and abs(size[0] * first[1] / (size[1] * first[0]) - 1) > MARGIN:
                    raise UserError(
                        f"The zone {self._zones[0].name} does not fit a photo of another shape, {change}. "
                        "Put it in another folder, with zones of its own"
                    )
                self._warn(f"The camera {self._input.camera} changed its size {change}. Its zones are scaled with it.")
            self._by_size[size] = [zone.scaled(first, size) for zone in self._zones]
        return self._by_size[size]


@dataclass(frozen=True)
class Predictor:
    fps: float
    pictures: Pictures
    zones: Zones = field(default_factory=Zones)
    sketches: bool = False
    model: str | None = None
    """The name of the counter's model in the rows."""
    any_view: bool = False
    """Whether to judge every frame as one of a camera that the model does not know."""
    first_sizes: dict[str, Size] = field(default_factory=dict)
    timezone: ZoneInfo | None = None
    """The zone of clocks that state none."""

    def __call__(
        self, counter: Estimator, task: Task, threads: int = 1, is_stopped: Callable[[], bool] = lambda: False
    ) -> FileEvents:
        """Yield a file's frames in order, and then its end. So many `threads` count while this one decodes."""
        one, stamp, failure, warnings = task.input, None, None, list[str]()
        fitted = FittedZones(self.zones, one, warnings.append, self.first_sizes.get(one.camera))
        try:
            stamp = self.stamp(one)
            counted = task.counted if stamp == task.stamp else frozenset()
            is_done = counted and task.whole
            warnings += task.warnings if is_done else ()
            taken = takewhile(lambda shot: not is_stopped(), self._shots(one, warnings.append))
            zoned = ((shot, fitted.at(shot.picture.size)) for shot in taken)
            new = () if is_done else (pair for pair in zoned if pair[0].seconds not in counted)
            for frame in map_on_threads(lambda pair: self.count(counter, one, *pair), new, threads):
                yield frame._replace(stamp=stamp)
        except UserError as error:
            failure = str(error) if str(one.file) in str(error) else f"{one.file}: {error}"
        yield FileEnd(one._replace(region=None), stamp, failure, warnings)

    def count(self, counter: Estimator, one: Input, shot: Shot, zones: Sequence[Zone]) -> CountedFrame:
        picture, estimate = shot.picture, counter.estimate(shot.picture, one.region, one.camera)
        density, capped = estimate.density, capped_size(picture, counter.max_size)
        by_zone = {zone.name: zone.scaled(picture.size, capped).people(density, capped) for zone in zones}
        time = iso(clock) if (clock := in_zone(shot.time, self.timezone, shot.seconds)) else None
        glance, judge = Glance.of(picture), Judge([]) if self.any_view else counter.judge
        status = judge.status(glance, picture.size, one.camera, one.is_named)
        reading = Reading(
            estimate.people, shot.seconds, time, by_zone, estimate.range, self.model, status, glance.fingerprint
        )
        files, sketch = self._write_remote(self.pictures.draw(one, picture, density, zones, reading)), None
        if self.sketches and reading.is_sound:
            small = Image.fromarray(picture.pixels(capped_size(picture, SKETCH_SIZE)))
            sketch = Sketch(encoded(small), picture.size, density, zones)
        return CountedFrame(one._replace(region=None), reading, None, files, sketch)  # a region is large to send

    def fitted(self, files: Sequence[Input]) -> Self:
        """Tie the zones to the first frame of each camera, and check them, so that a mistake shows before any count."""
        sizes: dict[str, Size] = {}
        for one in files:
            if one.camera not in sizes and (zones := self.zones.of(one.camera)):
                try:
                    sizes[one.camera] = next(self._shots(one, lambda warning: None)).picture.size
                except UserError:
                    continue  # the file is reported when it is counted
                for zone in zones:
                    zone.check(sizes[one.camera], one.camera)
        return replace(self, first_sizes=sizes)

    def stamp(self, one: Input) -> str:
        """Return a digest that changes with the file, its camera, its region, its time zone and its pictures' paths."""
        camera = one.camera, self.first_sizes.get(one.camera), *([self.timezone.key] if self.timezone else [])
        parts = one.file.stamp(), camera, one.region and one.region.png, self.pictures.files(one, None)
        return mark_of("predict", *parts)[-16:]

    def _shots(self, one: Input, warn: Warn) -> Iterator[Shot]:
        with enough_memory("decode it"):
            if one.is_video:
                yield from shots(one.file, self.fps, warn)
            else:
                content = one.file.read()
                yield Shot(None, Still(decode(content, str(one.file))), time_of_photo(content, one.file.uri))

    @staticmethod
    def _write_remote(files: dict[Location, bytes]) -> list[tuple[Location, bytes]]:
        """Write the remote files and return the local ones. The driver writes those, as this may be another machine."""
        for file, content in files.items():
            if file.remote:
                file.write(content)
        return [(file, content) for file, content in files.items() if not file.remote]
