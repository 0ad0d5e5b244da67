"""Counting one file, an image or a video, and writing its maps and overlays."""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from ifckt_ray.data.drawing import encoded
from ifckt_ray.data.images import decode
from ifckt_ray.data.readers.folder import OVERLAY
from ifckt_ray.data.video import frames, is_video
from ifckt_ray.errors import UserError
from ifckt_ray.inference.counter import Counter
from ifckt_ray.inference.inputs import Input
from ifckt_ray.inference.overlay import overlay
from ifckt_ray.storage import Location


class Prediction(NamedTuple):
    path: str
    people: float
    seconds: float | None
    """From the start, if it is a video's frame."""


class Counted(NamedTuple):
    predictions: list[Prediction]
    failure: str | None
    """A video that breaks off keeps the frames before."""


@dataclass(frozen=True)
class Predictor:
    fps: float
    maps: Location | None
    overlays: Location | None

    def __call__(self, counter: Counter, one: Input, on_frame: Callable[[float], None] = lambda _: None) -> Counted:
        predictions = []
        try:
            for seconds, picture in self._pictures(one):
                density = counter.density(picture, one.region)
                self._write(one.stem if seconds is None else f"{one.stem}/{seconds:010.3f}", picture, density)
                predictions.append(Prediction(one.path, float(density.sum(dtype=np.float64)), seconds))
                if seconds is not None:
                    on_frame(seconds)
        except UserError as error:
            return Counted(predictions, str(error) if str(one.file) in str(error) else f"{one.file}: {error}")
        return Counted(predictions, None)

    def _pictures(self, one: Input) -> Iterator[tuple[float | None, Image.Image]]:
        if is_video(one.file.name):
            yield from frames(one.file, self.fps)
        else:
            yield None, decode(one.file.read(), str(one.file))

    def _write(self, stem: str, picture: Image.Image, density: np.ndarray) -> None:
        if self.maps is not None:
            content = io.BytesIO()
            np.save(content, density)
            (self.maps / f"{stem}.npy").write(content.getvalue())
        if self.overlays is not None:
            (self.overlays / f"{stem}{OVERLAY}").write(encoded(overlay(picture, density)))
