"""Count the people in one image or video, a frame at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from PIL import Image

from ifckt_ray.data.images import decode
from ifckt_ray.data.region import Region
from ifckt_ray.data.video import frames, is_video
from ifckt_ray.inference.inputs import Input
from ifckt_ray.inference.pictures import Pictures
from ifckt_ray.runs.calibration import Calibration
from ifckt_ray.runs.outputs import mark_of
from ifckt_ray.utils import Location, UserError

Row = dict[str, Any]


def row(path: str, people: float, seconds: float | None, calibration: Calibration | None) -> Row:
    """Return what `predict` reports of one frame, without the fields that do not apply."""
    ends = dict(zip(("low", "high"), calibration.range(people), strict=True)) if calibration else {}
    return {"path": path, "count": people} | ({} if seconds is None else {"seconds": seconds}) | ends


class Counts(Protocol):
    """A `Counter`."""

    def density(self, image: Image.Image, roi: Region | None) -> np.ndarray: ...


class Task(NamedTuple):
    """An input and an earlier command's progress on it. The progress is valid only while the stamp is unchanged."""

    number: int
    input: Input
    stamp: str | None = None
    counted: frozenset[float | None] = frozenset()
    """The times, in seconds, of the frames already counted. An image's time is None."""
    whole: bool = False


class Frame(NamedTuple):
    number: int
    stamp: str
    seconds: float | None
    """The time from the start of the video; None for an image."""
    people: float
    files: dict[Location, bytes]
    """The frame's map and overlay, if they still have to be written."""


class End(NamedTuple):
    number: int
    stamp: str | None
    failure: str | None
    """The error, if any. For a truncated video, the frames before the error are kept."""


@dataclass(frozen=True)
class Predictor:
    fps: float
    pictures: Pictures

    def __call__(self, counter: Counts, task: Task) -> Iterator[Frame | End]:
        one, stamp = task.input, None
        try:
            stamp = self._stamp(one)
            counted = task.counted if stamp == task.stamp else frozenset()
            for seconds, image in () if counted and task.whole else self._images(one.file):
                if seconds not in counted:
                    density = counter.density(image, one.region)
                    files = self._write_remote(self.pictures.draw(one, seconds, image, density))
                    yield Frame(task.number, stamp, seconds, float(density.sum(dtype=np.float64)), files)
        except UserError as error:
            yield End(task.number, stamp, str(error) if str(one.file) in str(error) else f"{one.file}: {error}")
        else:
            yield End(task.number, stamp, None)

    def _stamp(self, one: Input) -> str:
        """Return a digest that changes with the file, its region, and the paths of its map and overlay."""
        return mark_of("predict", one.file.stamp(), one.region and one.region.png, self.pictures.files(one, None))[-16:]

    def _images(self, file: Location) -> Iterator[tuple[float | None, Image.Image]]:
        if is_video(file.name):
            yield from frames(file, self.fps)
        else:
            yield None, decode(file.read(), str(file))

    @staticmethod
    def _write_remote(files: dict[Location, bytes]) -> dict[Location, bytes]:
        """Write the remote files and return the local ones. The driver writes those, as this may be another machine."""
        for file, content in files.items():
            if file.remote:
                file.write(content)
        return {file: content for file, content in files.items() if not file.remote}
