"""Time as a teacher: in a fixed view, what looks the same at times far apart is scenery, and not a person.

Each cell of a frame is compared with the same cell of the camera's other frames, the references. The measure is the
normalised correlation of their fine detail, which a change of light hardly moves. No background picture is needed, so
one folder may hold several views and lightings.

Shapes: R references, a map of H x W cells.
"""

from functools import cached_property
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from scipy.ndimage import uniform_filter
from torch import Tensor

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
TEXTURED, SAME_VIEW = 4 * NOISE, 0.25
"""A reference shows a frame's view if this share of the frame's textured cells match it."""
MINUTES, HOURS = 1800, 7200
MATCH = (0.62, 0.78)
"""The correlations between which a cell goes from changed to unchanged, against references that are hours away."""
STRICTER = 0.16
"""They are this much higher after half an hour, since a listener may sit as they did."""
THROUGHOUT = (0.8, 0.92)
LASTING = (0.1, 0.25)
"""The shares of a view that have changed for good after `MINUTES` and after `HOURS`. They date undated footage."""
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
        references = self._references
        correlation, in_view = references.compare(frame)
        if in_view.sum() < MIN_REFERENCES:
            return Sighting()
        places, correlation = references.places[in_view], correlation[in_view]
        gaps = references.seconds_from(frame)[in_view]
        far = np.abs(places - frame) >= np.abs(places - frame).max() / 4
        stricter = np.interp(np.log(gaps.clip(1)), np.log([MINUTES, HOURS]), [STRICTER, 0])[:, None, None]
        return Sighting(
            same_for_hours=_recurs(correlation[gaps >= HOURS]),
            same_for_minutes=_recurs((correlation - stricter)[gaps >= MINUTES]),
            same_throughout=_ramp(np.median(correlation[far], axis=0), THROUGHOUT),
        )


def _recurs(correlation: np.ndarray) -> np.ndarray | None:
    """Return how surely a few of the references match each cell. A seat may be taken in nearly all the others."""
    if len(correlation) < MIN_REFERENCES:
        return None
    return _ramp(np.sort(correlation, axis=0)[-max(2, round(0.03 * len(correlation)))], MATCH)


def _ramp(values: np.ndarray, ends: tuple[float, float]) -> np.ndarray:
    return np.interp(values, ends, (0, 1)).astype(np.float32)


class _References:
    """Frames that are spread evenly over one camera's footage."""

    def __init__(self, camera: CameraFrames) -> None:
        self.camera = camera
        self.places = np.unique(np.linspace(0, len(camera) - 1, REFERENCES).round().astype(int))
        size = np.array(camera.size(camera.frames.image(0)))
        cells = (size * min(1 / SHRINK, MAX_SIDE / size.max()) / CELL).round().clip(1).astype(int)
        self._size = (CELL * int(cells[0]), CELL * int(cells[1]))
        self._details = torch.stack([self._detail(place) for place in self.places])
        self._variances = _by_cell(self._details.square())

    def compare(self, frame: int) -> tuple[np.ndarray, np.ndarray]:
        """Return each cell's correlation with each reference, [R, H, W], and which other frames show the view, [R]."""
        correlation, textured = self._correlate(self._detail(frame))
        matches = (correlation[:, textured] > MATCH[0]).sum(1)
        return correlation, (matches > SAME_VIEW * textured.sum()) & (self.places != frame)

    def seconds_from(self, frame: int) -> np.ndarray:
        """Return how far in time each reference is from a frame. Without a clock, it is a cautious guess."""
        if self._times is not None and (time := self.camera.time(frame)) is not None:
            return np.abs(self._times - time)
        return np.where(np.abs(self.places - frame) >= len(self.camera) / 4, self._quarter_of_the_footage, 0)

    @cached_property
    def _times(self) -> np.ndarray | None:
        """The references' times, if one clock gave them all. Each of several videos may count from zero."""
        times = np.array([self.camera.time(place) for place in self.places], float)
        one_clock = (times > _FIRST_CLOCK_TIME).all() or len(set(self.camera.frames.cameras)) == 1
        return times if one_clock and not np.isnan(times).any() else None

    @cached_property
    def _quarter_of_the_footage(self) -> float:
        """Guess its seconds from how much of the view changes for good, as when a hall fills or the sun moves.

        Such a cell matches a frame's neighbours, and not the distant frames. People who walk by match neither.
        """
        count, shares = len(self.places), []
        for place in range(0, count, max(1, count // 24)):
            correlation, textured = self._correlate(self._details[place])
            apart = np.abs(np.arange(count) - place)
            near, far = (apart > 0) & (apart <= max(2, count // 16)), apart >= count / 4
            lasting = (np.median(correlation[near], axis=0) > 0.7) & (np.median(correlation[far], axis=0) < 0.5)
            shares.append((lasting & textured).sum() / max(1, textured.sum()))
        return float(np.interp(np.quantile(shares, 0.75), LASTING, (MINUTES, HOURS), left=0))

    def _correlate(self, detail: Tensor) -> tuple[np.ndarray, np.ndarray]:
        variance = _by_cell(detail.square()[None])
        product = (variance + NOISE) * (self._variances + NOISE)
        return ((_by_cell(self._details * detail) + NOISE) / product.sqrt()).numpy(), (variance[0] > TEXTURED).numpy()

    def _detail(self, frame: int) -> Tensor:
        grey = self.camera.frames.image(frame).convert("L").resize(self._size, Image.Resampling.BILINEAR)
        levels = np.asarray(grey, np.float32)
        return torch.from_numpy(levels - uniform_filter(levels, 7))


def _by_cell(values: Tensor) -> Tensor:
    """Return the mean over each cell's window, of [R, 8H, 8W]."""
    return F.avg_pool2d(values, WINDOW, CELL, (WINDOW - CELL) // 2, count_include_pad=False)
