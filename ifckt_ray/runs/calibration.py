"""What counted frames have shown about a model, for each camera that they show."""

import re
from collections import defaultdict
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from ifckt_ray.runs.appearance import SAME_VIEW, Appearance, Look
from ifckt_ray.runs.correction import Fit
from ifckt_ray.utils import some_of

UNNAMED = "."
WHOLE_FRAME = [1.0, 0.5, 0.5]
SAME_REGION = 0.02
_WITHOUT_FIT = "Too few frames were counted for a correction or a range."


class Camera(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: str
    appearance: Appearance
    regions: list[list[float]] = [WHOLE_FRAME]
    """The regions in which its frames were counted, as `outline` gives them."""
    fit: Fit | None = None
    """None if too few of its frames were counted."""

    def was_counted_within(self, region: list[float]) -> bool:
        return any(np.allclose(own, region, rtol=0, atol=SAME_REGION) for own in self.regions)


class Calibration(Fit):
    """The fit of each camera. Its own fields repeat the fit that rests on the most frames."""

    cameras: list[Camera] = Field(default_factory=list)
    """Without cameras, as in version 4 of the model format, its own fit applies to every frame."""

    @classmethod
    def of(cls, cameras: list[Camera]) -> Self | None:
        main = max((one.fit for one in cameras if one.fit), key=lambda fit: fit.frames, default=None)
        return cls(**main.model_dump(), cameras=cameras) if main else None

    def camera_of(self, look: Look, name: str | None) -> Camera | None:
        """Return the camera that took a frame: by its view if it is fixed, else by its name, else by its style."""
        similar = [(one.appearance.similarity(look.view), one) for one in self.cameras]
        seen = [one for value, one in sorted(similar, key=lambda pair: -pair[0]) if value >= SAME_VIEW]
        named = [one for one in self.named(name) if one in seen or not one.appearance.fixed]
        alike = [one for one in self.cameras if not one.appearance.fixed and one.appearance.has_style(look)]
        return next(iter(named or seen or (alike if len(alike) == 1 else [])), None)

    def named(self, name: str | None) -> list[Camera]:
        """List the cameras that `name` may stand for, one with exactly that name first."""
        return sorted((one for one in self.cameras if same_name(one.name, name)), key=lambda one: one.name != name)

    def describe(self, typical: float) -> str:
        if len(self.cameras) <= 1:
            return super().describe(typical)
        names = defaultdict(list)
        for one in self.cameras:
            names[one.fit.describe(typical) if one.fit else _WITHOUT_FIT].append(one.name)
        return " ".join(f"{some_of(cameras)}: {text}" for text, cameras in names.items())


def as_stem(camera: str) -> str:
    """Return a camera's name in a form that any file system takes."""
    return re.sub(r"\W+", "-", camera).strip("-") or "camera"


def same_name(first: str, second: str | None) -> bool:
    """A camera's name is the end of a path, and one command may see more of that path than another.

    A recording of a live camera has only the stem of its name.
    """
    if not second or UNNAMED in (first, second):
        return False
    pairs = (first, second), (second, first)
    return any(f"/{path}".endswith((f"/{end}", f"/{as_stem(end)}")) for path, end in pairs)


def outline(within: np.ndarray | None) -> list[float]:
    """Return a region's share of the frame and its centre, from the share of each cell that lies within it."""
    if within is None or not within.any():
        return WHOLE_FRAME if within is None else [0.0, 0.5, 0.5]
    centres = (np.average((np.arange(len(sums)) + 0.5) / len(sums), weights=sums) for sums in map(within.sum, (0, 1)))
    return [round(float(value), 3) for value in (within.mean(), *centres)]
