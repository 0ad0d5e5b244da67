"""The two statuses that no single frame shows: `frozen` and `offline`."""

import math
import time
from collections.abc import Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from ifckt_ray.data.clock import iso
from ifckt_ray.inference.inputs import Input
from ifckt_ray.inference.predict import CountedFrame, Predictor
from ifckt_ray.inference.rows import Reading, moment

FROZEN_SECONDS, FROZEN_FRAMES = 30, 5
"""A camera is frozen once its picture has stayed the same for so long, and for so many frames. A video of an empty
room may repeat its picture until the next key frame, and a photo may have been copied."""
OFFLINE_SECONDS, STARTING_SECONDS = 3, 30
"""A camera that sends frames within this time has only connected: again, or for the first time."""


@dataclass
class _Repeats:
    fingerprint: int | None
    since: float
    frames: int = 0


class Freezes:
    """Takes each camera's frames in order. It follows a camera from one file to the next, if they have clock times."""

    def __init__(self) -> None:
        self._repeats: dict[Hashable, _Repeats] = {}

    def marked(self, frame: CountedFrame) -> CountedFrame:
        reading, clock = frame.reading, moment(frame.reading.time)
        at = clock.timestamp() if clock else reading.seconds
        if at is None or reading.fingerprint is None:
            return frame
        key = frame.input.camera, None if clock else frame.input.path
        if (repeats := self._repeats.get(key)) is None or repeats.fingerprint != reading.fingerprint:
            repeats = self._repeats[key] = _Repeats(reading.fingerprint, at)
        repeats.frames += 1
        if reading.is_sound and repeats.frames >= FROZEN_FRAMES and at - repeats.since >= FROZEN_SECONDS:
            return frame._replace(reading=reading._replace(status="frozen"))
        return frame


class Outages:
    """Gives one `offline` row each time that a live camera stops sending."""

    def __init__(self, cameras: Mapping[str, tuple[Input, Predictor]]) -> None:
        self._cameras = cameras
        self._due = dict.fromkeys(cameras, time.monotonic() + STARTING_SECONDS)
        """When each camera gets its row if it sends nothing until then. One that has had its row is left out."""

    def rows(self, troubles: Mapping[str, str], failed: Collection[str] = ()) -> Iterator[CountedFrame]:
        """The cameras that have `failed` to connect get no more time at the start than later."""
        now = time.monotonic()
        for camera in self._due.keys() & failed:
            self._due[camera] = min(self._due[camera], now + OFFLINE_SECONDS)
        for camera, trouble in troubles.items():
            if not trouble:
                self._due[camera] = now + OFFLINE_SECONDS
            elif now >= self._due.get(camera, math.inf):
                del self._due[camera]
                one, predictor = self._cameras[camera]
                zones, clock = {zone.name: 0.0 for zone in predictor.zones.of(camera)}, iso(datetime.now().astimezone())
                yield CountedFrame(one, Reading(0.0, None, clock, zones, None, predictor.model, "offline"))
