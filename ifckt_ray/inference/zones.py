"""Zones: named polygons in a camera's frame, each with a count of its own."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from PIL import Image
from pydantic import Field, FiniteFloat, TypeAdapter, ValidationError

from ifckt_ray.config.schema import STRIDE
from ifckt_ray.data.stream import is_stream, parse_streams
from ifckt_ray.inference.rows import FIELDS
from ifckt_ray.inference.zone_formats import as_pairs, in_own_form, read_zone_file
from ifckt_ray.utils import Location, PathLike, UserError, some_of
from ifckt_ray.utils.urls import check_not_address

Size = tuple[int, int]
ZonesLike = PathLike | Mapping[str, Any] | None

MARGIN = 0.02
"""How far a corner may lie outside the frame, as a share of the frame's size."""
MAX_RELATIVE = 4
"""If no number of a zone reaches this, its corners are shares of the frame's size. In pixels it could hold nobody."""
MAX_TANGLE = 1e-3
"""The share of a zone's area that may lie in a loop, as where a hand-drawn outline overshoots its first corner."""
_CORNERS = TypeAdapter(Annotated[tuple[tuple[FiniteFloat, FiniteFloat], ...], Field(min_length=3)])
_SAMPLE_POINT = 0.50001, 0.50002
"""Where (x, y) a pixel is tested. It is a little off the centre, so that no edge that a person draws meets it."""


class Zone(NamedTuple):
    name: str
    corners: tuple[tuple[float, float], ...]
    """(x, y) in pixels from the top left of the frame as displayed."""

    def scaled(self, size: Size, to: Size) -> "Zone":
        return Zone(self.name, tuple((x * to[0] / size[0], y * to[1] / size[1]) for x, y in self.corners))

    def check(self, size: Size, camera: str) -> None:
        corners = np.array(self.corners)
        outside = (np.abs(corners / size - 0.5) > 0.5 + MARGIN).any(1)
        if outside.any():
            x, y = corners[outside][0]
            raise UserError(
                f"The zone {self.name} has a corner at [{x:g}, {y:g}], outside the {size[0]} x {size[1]} frame of "
                f"{camera}. Give [x, y] in that frame's pixels, or put the zone under its own camera's name"
            )

    def people(self, density: np.ndarray, size: Size) -> float:
        """Return the people in the zone, from the density map of an image of this size."""
        return float((density.astype(np.float64) * _cells(self, size)).sum())  # `dot` would wake BLAS's threads


class RelativeZone(Zone):
    """A zone whose corners are shares of the frame's width and height, from 0 to 1."""

    def scaled(self, size: Size, to: Size) -> Zone:
        return super().scaled((1, 1), to)

    def check(self, size: Size, camera: str) -> None:
        """It fits every frame."""


@dataclass(frozen=True)
class Zones:
    everywhere: tuple[Zone, ...] = ()
    by_camera: Mapping[str, tuple[Zone, ...]] = field(default_factory=dict)

    @classmethod
    def read(cls, given: ZonesLike, cameras: Mapping[str, str]) -> Self:
        """Read a file or a mapping, ours or another tool's. `cameras` gives the camera for each of its names."""
        if given is None:
            return cls()
        origin = "zones" if isinstance(given, Mapping) else str(Location.of(given))
        document = given if isinstance(given, Mapping) else read_zone_file(Location.of(given))
        everywhere, by_camera = list[Zone](), dict[str, tuple[Zone, ...]]()
        for key, value in in_own_form(document, cameras, origin).items():
            name = parse_streams([str(key)])[0].path if is_stream(str(key)) else str(key)
            if not is_stream(str(key)):
                check_not_address(name, origin)
            if not isinstance(value, Mapping):
                everywhere.append(_zone(name, value, origin))
            elif name not in cameras:
                known = some_of(list(dict.fromkeys(cameras.values())), 20)
                raise UserError(f"{origin} has zones for {name}, which is not one of the cameras: {known}.")
            elif cameras[name] in by_camera:
                raise UserError(f"{origin} names the camera {cameras[name]} twice. Keep its zones under one name.")
            else:
                by_camera[cameras[name]] = tuple(_zone(str(zone), value[zone], origin) for zone in value)
        if not everywhere and not any(by_camera.values()):
            raise UserError(f"{origin} holds no zone. Write one as: platform: [[0, 0], [400, 0], [400, 300]]")
        return cls(tuple(everywhere), by_camera)

    def of(self, camera: str) -> list[Zone]:
        """Return a camera's zones. One of its own replaces a common one of the same name."""
        return list({zone.name: zone for zone in (*self.everywhere, *self.by_camera.get(camera, ()))}.values())

    def names(self) -> list[str]:
        groups = self.everywhere, *self.by_camera.values()
        return list(dict.fromkeys(zone.name for zones in groups for zone in zones))


def _zone(name: str, given: object, origin: str) -> Zone:
    if name in (*FIELDS, "zones"):
        raise UserError(f"{origin}: a zone cannot be named {name}, as a column of the table is. Rename it.")
    try:
        corners = _CORNERS.validate_python(as_pairs(given))
    except ValidationError:
        raise UserError(
            f"{origin}: the zone {name} must be a list of three or more corners, such as [[0, 0], [400, 0], [0, 300]]."
        ) from None
    points = np.array(corners)
    is_relative = np.abs(points).max() < MAX_RELATIVE
    if is_relative and np.abs(points - 0.5).max() > 0.5 + MARGIN:
        raise UserError(
            f"{origin}: the zone {name} has a corner outside the frame, if 0 and 1 are the frame's edges. "
            "Give every number from 0 to 1, or else in pixels."
        )
    if np.linalg.matrix_rank(points - points[0]) < 2:
        raise UserError(f"{origin}: the corners of the zone {name} lie on one line. Give the corners of an area.")
    if not is_relative and np.ptp(points, axis=0).min() <= 1 + 2 * MARGIN:
        raise UserError(f"{origin}: the zone {name} is only a pixel wide or high. Give both x and y in pixels.")
    if _crosses_itself(points):
        raise UserError(
            f"{origin}: the outline of the zone {name} crosses itself. List its corners once, in order around it."
        )
    return RelativeZone(name, corners) if is_relative else Zone(name, corners)


def _crosses_itself(corners: np.ndarray, lines: int = 1000) -> bool:
    """Return whether an outline fails to go around all of its area exactly once, and in one direction.

    Along each of many horizontal lines, the winding number changes by one at every edge.
    """
    (x0, y0), (x1, y1) = corners.T, np.roll(corners, -1, 0).T
    y = y0.min() + np.ptp(y0) * (np.arange(lines)[:, None] + _SAMPLE_POINT[1]) / lines
    directions = (y0 <= y).astype(int) - (y1 <= y)  # [lines, edges], and 0 where the line misses the edge
    x = x0 + np.abs(directions) * (y - y0) * (x1 - x0) / np.where(y0 == y1, 1, y1 - y0)
    order = x.argsort(1)
    windings = np.take_along_axis(directions, order, 1).cumsum(1)[:, :-1]
    widths = np.diff(np.take_along_axis(x, order, 1))
    once = max(widths[windings == 1].sum(), widths[windings == -1].sum())
    return bool(once <= (1 - MAX_TANGLE) * widths[windings != 0].sum())


@lru_cache(1024)
def _cells(zone: Zone, size: Size) -> np.ndarray:
    """Return the fraction of each density map cell that lies in the zone.

    A pixel is inside if an odd number of edges lie to its left. So a pixel on the border between two zones belongs to
    exactly one, and zones that tile a frame add up to its count. Pillow's polygons include their border.
    """
    width, height = size
    crossings, rows = np.zeros((height, width + 1), np.uint8), np.arange(height) + _SAMPLE_POINT[1]
    for edge in zip(zone.corners, (*zone.corners[1:], zone.corners[0]), strict=True):
        (x0, y0), (x1, y1) = sorted(edge, key=lambda corner: corner[1])
        (met,) = np.nonzero((y0 <= rows) & (rows < y1))
        if len(met):
            x = x0 + (rows[met] - y0) * (x1 - x0) / (y1 - y0)
            crossings[met, np.ceil(x - _SAMPLE_POINT[0]).clip(0, width).astype(int)] ^= 1
    inside = np.bitwise_xor.accumulate(crossings, 1)[:, :width]
    return np.asarray(Image.fromarray(inside.astype(np.float32)).reduce(STRIDE))
