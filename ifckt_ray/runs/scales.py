"""The size at which a model counts each camera's frames, so that people look about as large in all of them."""

from collections.abc import Callable
from typing import Self

from PIL import Image
from pydantic import BaseModel, ConfigDict, Field

from ifckt_ray.runs.appearance import SAME_VIEW, Appearance, Look
from ifckt_ray.runs.calibration import same_name

MIN_SCALE, MAX_SCALE = 0.05, 8


class CameraScale(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: str
    size: tuple[int, int] | None
    """The width and height of its frames. A set of photos may have several sizes, and then has none here."""
    appearance: Appearance
    scale: float = Field(ge=MIN_SCALE, le=MAX_SCALE)


class Scales(BaseModel):
    """An image is first shrunk to `max_size` if it is longer. It is then resized by a scale, within `max_size`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    max_size: int = Field(ge=1)
    scale: float = Field(1, ge=MIN_SCALE, le=MAX_SCALE)
    """The scale of a frame that none of `cameras` took."""
    cameras: list[CameraScale] = []

    def times(self, factor: float) -> Self:
        """Return a copy with every scale multiplied by `factor`."""
        cameras = [one.model_copy(update={"scale": _allowed(factor * one.scale)}) for one in self.cameras]
        return self.model_copy(update={"scale": _allowed(factor * self.scale), "cameras": cameras})

    def is_foreign(self, look: Look) -> bool:
        """Return whether all the cameras are fixed, and a frame shows the view of none."""
        known = (not one.appearance.fixed or one.appearance.similarity(look.view) >= SAME_VIEW for one in self.cameras)
        return bool(self.cameras) and not any(known)

    def scale_of(self, image: Image.Image, name: str | None) -> float | None:
        """Return the scale of the camera that took a frame, known by its size, its view or its name; else None."""
        return self.scale_by(image.size, lambda: Look.of(image), name)

    def scale_by(self, size: tuple[int, int], look: Callable[[], Look], name: str | None) -> float | None:
        """Return what `scale_of` does for a frame of this size. `look` is called only if the size does not decide."""
        alike = [one for one in self.cameras if one.size == size]
        if len({one.scale for one in alike}) == 1:
            return alike[0].scale
        view = look().view if self.cameras else ""
        similar = sorted(((one.appearance.similarity(view), one) for one in alike or self.cameras), key=lambda p: -p[0])
        seen = [one for similarity, one in similar if similarity >= SAME_VIEW]
        possible = alike or seen or [one for one in self.cameras if one.size is None]
        named = [one for one in possible if same_name(one.name, name)]
        if (camera := next(iter([one for one in named if one in seen] or seen or named or alike), None)) is None:
            return None
        # Another stream of the same camera has another resolution. Its people must come out at the same size.
        own, given = (min(max(sides), self.max_size) for sides in (camera.size or size, size))
        return _allowed(camera.scale * own / given)


def _allowed(scale: float) -> float:
    return round(min(max(scale, MIN_SCALE), MAX_SCALE), 2)
