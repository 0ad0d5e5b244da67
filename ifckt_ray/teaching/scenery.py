"""Time as a teacher: in a fixed view, what looks the same at times far apart is scenery, and not a person.

Each cell of a frame is compared with the same cell of the camera's other frames, the references. The measure is the
normalised correlation of their fine detail, which a change of light hardly moves. No background picture is needed, so
one folder may hold several views and lightings.

Shapes: R references, a map of H x W cells.
"""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from scipy.ndimage import uniform_filter
from scipy.stats import iqr
from torch import Tensor

from ifckt_ray.data.ingest.cameras import first_frame
from ifckt_ray.engine.job import Job
from ifckt_ray.teaching.teacher import CameraFrames, Sighting, Teacher

REFERENCES, MIN_REFERENCES = 96, 3
CELL, WINDOW = 8, 12
"""Pixels along a cell, and along the window around it that is compared, in the shrunk grey frame."""
MAX_SIDE = 1024
SHRINK = 3
"""Frames are compared at a third of the size at which they are counted. A window then holds about one head."""
NOISE = 4
"""A variance of grey levels that counts as flat. Two flat windows match."""
TEXTURED, SAME_VIEW = 4 * NOISE, 0.15
"""A reference shows a frame's view if this share of the frame's textured cells match it."""
MINUTES, HOURS = 1800, 7200
MATCH = (0.62, 0.78)
"""The correlations between which a cell goes from changed to unchanged, against references that are hours away."""
STRICTER = 0.16
"""They are this much higher after half an hour, since a listener may sit as they did."""
THROUGHOUT = (0.8, 0.92)
LIGHT = (0.12, 0.2)
"""How unevenly the light on unchanged things differs after `MINUTES` and after `HOURS`. It dates undated footage."""
_FIRST_CLOCK_TIME = 1e8
"""A smaller time is a video's own seconds, and not a date."""


class Scenery(Teacher):
    _references: "_References | None" = None

    @classmethod
    def of(cls, job: Job) -> list[Self]:
        return [cls()] if job.cfg.teacher.scenery else []

    def key(self) -> object:
        return "scenery"

    def look(self, camera: CameraFrames, frame: int) -> Sighting:
        if self._references is None or self._references.camera is not camera:
            self._references = _References(camera)
        correlation, seconds, apart = self._references.compare(frame)
        if len(correlation) < MIN_REFERENCES:
            return Sighting()
        stricter = np.interp(np.log(seconds.clip(1)), np.log([MINUTES, HOURS]), [STRICTER, 0])[:, None, None]
        return Sighting(
            same_for_hours=_recurs(correlation[seconds >= HOURS]),
            same_for_minutes=_recurs((correlation - stricter)[seconds >= MINUTES]),
            same_throughout=_ramp(np.median(correlation[apart >= apart.max() / 4], axis=0), THROUGHOUT),
        )


def _recurs(correlation: np.ndarray) -> np.ndarray | None:
    """Return how surely a few of the references match each cell. A seat may be taken in nearly all the others."""
    if len(correlation) < MIN_REFERENCES:
        return None
    return _ramp(np.sort(correlation, axis=0)[-max(2, round(0.03 * len(correlation)))], MATCH)


def _ramp(values: np.ndarray, ends: tuple[float, float]) -> np.ndarray:
    return np.interp(values, ends, (0, 1)).astype(np.float32)


def _guessed_seconds(change: np.ndarray) -> float:
    """Guess the time between two frames from how the logarithm of the brightness of their matching cells differs.

    The sun moves and lamps are switched, which lights some things and not others. A camera's exposure moves all alike.
    The guess stays below `HOURS`, so that the detector can still vouch for people.
    """
    return float(np.interp(iqr(change), LIGHT, (MINUTES, HOURS - 1), left=0))


class _Comparison(NamedTuple):
    correlation: np.ndarray
    """[R, H, W]"""
    seconds: np.ndarray
    """How far in time each reference is from the frame."""
    frames: np.ndarray
    """The same, in frames."""


class _References:
    """Frames that are spread evenly over one camera's footage."""

    def __init__(self, camera: CameraFrames) -> None:
        self.camera = camera
        self._places = np.unique(np.linspace(0, len(camera) - 1, REFERENCES).round().astype(int))
        size = np.array(camera.size(camera.frames.image(0)))
        cells = (size * min(1 / SHRINK, MAX_SIDE / size.max()) / CELL).round().clip(1).astype(int)
        self._size = (CELL * int(cells[0]), CELL * int(cells[1]))
        self._details, self._brightness = map(torch.stack, zip(*map(self._read, self._places), strict=True))
        self._variances = _by_cell(self._details.square())

    def compare(self, frame: int) -> _Comparison:
        """Compare a frame with the other references that show its view."""
        detail, brightness = self._read(frame)
        variance = _by_cell(detail.square()[None])
        product = (variance + NOISE) * (self._variances + NOISE)
        correlation = ((_by_cell(self._details * detail) + NOISE) / product.sqrt()).numpy()
        textured = (variance[0] > TEXTURED).numpy()
        matching = (correlation > MATCH[1]) & textured
        in_view = (matching.sum((1, 2)) > SAME_VIEW * textured.sum()) & (self._places != frame)
        apart = np.abs(self._places[in_view] - frame)
        if self._times is not None and (time := self.camera.time(frame)) is not None:
            seconds = np.abs(self._times[in_view] - time)
        else:
            changes = zip((self._brightness - brightness).numpy()[in_view], matching[in_view], strict=True)
            seconds = np.array([_guessed_seconds(change[same]) for change, same in changes])
            seconds *= apart >= len(self.camera) / 4
        return _Comparison(correlation[in_view], seconds, apart)

    @cached_property
    def _times(self) -> np.ndarray | None:
        """The references' times, if one clock gave them all. Each of several videos may count from zero."""
        times = np.array([self.camera.time(place) for place in self._places], float)
        videos = {first_frame(self.camera.frames.name(place)) for place in self._places}
        one_clock = (times > _FIRST_CLOCK_TIME).all() or len(videos) == 1
        return times if one_clock and not np.isnan(times).any() else None

    def _read(self, frame: int) -> tuple[Tensor, Tensor]:
        """Return a frame's fine detail, and the logarithm of each cell's brightness."""
        grey = self.camera.frames.image(frame).convert("L").resize(self._size, Image.Resampling.BILINEAR)
        levels = np.asarray(grey, np.float32)
        return torch.from_numpy(levels - uniform_filter(levels, 7)), _by_cell(torch.from_numpy(levels)[None] + 10)[
            0
        ].log()


def _by_cell(values: Tensor) -> Tensor:
    """Return the mean over each cell's window, of [R, 8H, 8W]."""
    return F.avg_pool2d(values, WINDOW, CELL, (WINDOW - CELL) // 2, count_include_pad=False)
