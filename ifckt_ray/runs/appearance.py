"""Tells cameras apart by their pictures, since a file's name seldom says which camera took it.

A fixed camera shows the same edges in every frame, whatever the light and the crowd. A moving camera, or a set of
photos, has no such view: all that its frames share is their colour and their shape.
"""

import base64
import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from PIL import Image, ImageFilter
from pydantic import BaseModel, ConfigDict

GRID = (32, 24)
SAME_VIEW = 0.3
"""The similarity from which two frames show one view. docs/labelling.md gives the values of real cameras."""
FIXED_VIEW = 0.4
"""A camera is fixed if each of its frames is this similar to another."""
MIN_FRAMES = 3
"""Fewer frames say nothing about how a camera's frames vary."""
MAX_VIEWS = 24
STYLE_DEVIATIONS, STYLE_LEEWAY = 6, (15, 8, 8, 0.1)
"""A style is foreign if any part of it is over this many standard deviations, and this much more, from the mean."""


class Look(NamedTuple):
    """What one frame looks like."""

    view: str
    """Whether each cell of a coarse grid is brighter or darker than its neighbours, as bits in base64."""
    style: list[float]
    """The mean brightness, the mean of red less green and of blue less green, and the log of the aspect ratio."""

    @classmethod
    def of(cls, image: Image.Image) -> Self:
        small = image.resize(GRID, Image.Resampling.BOX)
        grey = small.convert("L")
        contrast = np.asarray(grey, int) - np.asarray(grey.filter(ImageFilter.BoxBlur(1)))
        view = base64.b64encode(np.packbits([contrast > 0, contrast < 0]).tobytes()).decode()
        red, green, blue = np.asarray(small).mean((0, 1)).tolist()
        return cls(view, [(red + green + blue) / 3, red - green, blue - green, math.log(image.width / image.height)])


class Appearance(BaseModel):
    """What the frames of one camera look like."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    views: list[str]
    fixed: bool
    style: list[float]
    style_tolerance: list[float]

    @classmethod
    def of(cls, looks: Sequence[Look]) -> Self:
        views = [look.view for look in looks[:: math.ceil(len(looks) / MAX_VIEWS)]]
        signs, styles = np.stack([*map(_signs, views)]), np.array([look.style for look in looks])
        to_others = signs @ signs.T - 2 * np.eye(len(views))
        return cls(
            views=views,
            fixed=len(views) >= MIN_FRAMES and bool(to_others.max(1).min() >= FIXED_VIEW),
            style=styles.mean(0).round(3).tolist(),
            style_tolerance=(STYLE_DEVIATIONS * styles.std(0) + STYLE_LEEWAY).round(3).tolist(),
        )

    def similarity(self, view: str) -> float:
        """Return the correlation of a view with the most similar of this camera's."""
        return max(float(_signs(view) @ _signs(own)) for own in self.views)

    def has_style(self, look: Look) -> bool:
        return bool((np.abs(np.subtract(look.style, self.style)) <= self.style_tolerance).all())

    def shares_view(self, other: "Appearance") -> bool:
        """Return whether most frames of either camera show a view of the other."""
        return any(
            np.median([second.similarity(view) for view in first.views]) >= FIXED_VIEW
            for first, second in ((self, other), (other, self))
        )


@lru_cache(maxsize=4096)
def _signs(view: str) -> np.ndarray:
    """Unpack a view to a vector of length 1, or of zeros for a blank frame."""
    brighter, darker = np.unpackbits(np.frombuffer(base64.b64decode(view), np.uint8)).reshape(2, -1).astype(np.float32)
    signs = brighter - darker
    return signs / max(1.0, float(np.linalg.norm(signs)))
