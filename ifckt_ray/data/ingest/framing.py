"""Bring points from the coordinates of a labelling tool into the pixels of the image as displayed."""

from typing import Literal, NamedTuple

import numpy as np
from PIL.ExifTags import Base

from ifckt_ray.data.images import decode
from ifckt_ray.data.region import same_shape
from ifckt_ray.data.sample import inside
from ifckt_ray.utils import UserError

Size = tuple[int, int]
Coordinates = Size | Literal["pixels", "percent"]
"""The coordinate system of points. A size is that of the image when it was labelled."""
_MARGIN = 0.05
"""A point is clearly outside an image if it lies this share of the image's size beyond the border."""
_MIRRORED = {2: (1, 0), 3: (1, 1), 4: (0, 1), 6: (0, 1), 7: (1, 1), 8: (1, 0)}
"""Whether each EXIF orientation mirrors x, and y. Those from 5 on then swap the two."""


def frame_of(width: float | None, height: float | None) -> Coordinates:
    return (round(width), round(height)) if width and height and min(width, height) >= 1 else "pixels"


class Framed(NamedTuple):
    points: np.ndarray
    frame: Coordinates
    relative: bool = False
    """Whether the tool stores shares of the image's size, which were multiplied by `frame`."""
    coordinates: str = "auto"
    """The option of that name."""
    sizes_swapped: bool = False
    """Whether the export has shown that it gives points in the upright image, but sizes from before EXIF rotation."""

    def fits_only_swapped(self) -> bool:
        """Return whether the points need the frame's width and height to change places."""
        if isinstance(self.frame, str):
            return False
        return _fit(self.points, self.frame[::-1]) and not _fit(self.points, self.frame)

    def in_pixels(self, size: Size, content: bytes, image: str) -> np.ndarray:
        """Return the points in the image whose file holds `content`, and which is displayed with this size."""
        if self.coordinates == "stored":
            orientation = _orientation(content, image)
            order = -1 if orientation > 4 else 1
            stored = (size[1], size[0]) if orientation > 4 else size
            points = self._replace(coordinates="auto").in_pixels(stored, content, image)
            return np.where(_MIRRORED.get(orientation, (0, 0)), np.array(stored) - points, points)[:, ::order]
        if isinstance(self.frame, str):
            return self.points if self.frame == "pixels" else self.points * size / 100
        if same_shape(self.frame, size) or (self.relative and self.coordinates == "displayed"):
            return self.points * (np.array(size) / self.frame)
        swapped = self.frame[1], self.frame[0]
        turned = same_shape(swapped, size) and _orientation(content, image) > 4
        if self.coordinates == "displayed" or (turned and self.sizes_swapped and _fit(self.points, swapped)):
            return self.points * (np.array(size) / swapped) if turned else self.points
        then, now = (f"{width} x {height}" for width, height in (self.frame, size))
        if turned:
            raise UserError(
                f"{image}: its EXIF rotation makes it {now}, and its label says {then}. If the labelling tool showed "
                "it upright, ingest with --option coordinates=displayed; if on its side, --option coordinates=stored."
            )
        raise UserError(
            f"{image}: it is {now}, and was {then} when labelled. Was it rotated or cropped? "
            "If only the size in the label is wrong, ingest with --option coordinates=displayed."
        )


def _fit(points: np.ndarray, size: Size) -> bool:
    margin = _MARGIN * np.array(size)
    return bool(inside(points + margin, tuple(size + 2 * margin)).all())


def _orientation(content: bytes, image: str) -> int:
    orientation = decode(content, image, lambda opened: opened).getexif().get(Base.Orientation, 1)
    return orientation if orientation in range(1, 9) else 1
