"""What labelling tools draw, in one form for all of them. `heads` decides which marks are heads."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from ifckt_ray.data.ingest.framing import Coordinates


class Mark(NamedTuple):
    kind: str
    """The class label."""
    shape: str
    point: tuple[float, float] | None
    """A point's place, or a box's centre. None if the shape does not give the position of one person."""
    size: tuple[float, float] | None = None
    """A box's width and height."""
    fault: str = ""
    """Why there is no point, if the shape's name does not say. It begins with "which"."""
    is_outline: bool = False
    """Whether the box is that of a polygon or a mask."""

    @classmethod
    def box(cls, kind: str, centre: tuple[float, float], size: tuple[float, float], shape: str = "box") -> Self:
        if not any((*centre, *size)):
            return cls(kind, shape, None, fault="which is an empty box at (0, 0)")
        return cls(kind, shape, centre, (abs(size[0]), abs(size[1])))

    @classmethod
    def around(cls, kind: str, corners: ArrayLike) -> Self:
        """Return the box around two opposite corners, or around an outline."""
        points = np.reshape(np.asarray(corners, float), (-1, 2))
        if not len(points):
            return cls.box(kind, (0, 0), (0, 0))
        (left, top), (right, bottom) = points.min(0), points.max(0)
        box = cls.box(kind, ((left + right) / 2, (top + bottom) / 2), (right - left, bottom - top))
        return box._replace(is_outline=len(points) > 2)


class Entry(NamedTuple):
    """The labels of one image."""

    spellings: Sequence[str]
    """Candidate names for the image. The first that matches any image is used."""
    frame: Coordinates
    marks: Sequence[Mark]
    offered: Sequence[str] = ()
    """The classes that the labeller could choose from, if the file lists them."""
    relative: bool = False
    """As in `Framed`."""
    line: int | None = None
