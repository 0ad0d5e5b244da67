"""Counting one file, an image or a video, a frame at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from ifckt_ray.data.images import decode
from ifckt_ray.data.video import frames, is_video
from ifckt_ray.inference.counter import Counter
from ifckt_ray.inference.inputs import Input
from ifckt_ray.inference.pictures import Pictures
from ifckt_ray.runs.outputs import mark_of
from ifckt_ray.utils import Location, UserError


class Task(NamedTuple):
    """An input, and what an earlier command has done of it. That holds only while its stamp is the same."""

    number: int
    input: Input
    stamp: str | None = None
    counted: frozenset[float | None] = frozenset()
    """The seconds of its frames; None for an image."""
    whole: bool = False


class Frame(NamedTuple):
    number: int
    stamp: str
    seconds: float | None
    """From the start, if it is a video's."""
    people: float
    files: dict[Location, bytes]
    """Its map and overlay, where they are still to be written."""


class End(NamedTuple):
    number: int
    stamp: str | None
    failure: str | None
    """A video that breaks off keeps the frames before."""


@dataclass(frozen=True)
class Predictor:
    fps: float
    pictures: Pictures

    def __call__(self, counter: Counter, task: Task) -> Iterator[Frame | End]:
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
        """It changes with the file, its region, and the places of its map and overlay."""
        return mark_of("predict", one.file.stamp(), one.region and one.region.png, self.pictures.files(one, None))[-16:]

    def _images(self, file: Location) -> Iterator[tuple[float | None, Image.Image]]:
        if is_video(file.name):
            yield from frames(file, self.fps)
        else:
            yield None, decode(file.read(), str(file))

    @staticmethod
    def _write_remote(files: dict[Location, bytes]) -> dict[Location, bytes]:
        """Return the local files. The driver writes those, since this may be another machine."""
        for file, content in files.items():
            if file.remote:
                file.write(content)
        return {file: content for file, content in files.items() if not file.remote}
