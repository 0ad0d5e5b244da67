"""LabelMe, and the tools that copy its format: a JSON file an image, with a list of ``shapes``."""

import math

from ifckt_ray.data.ingest.framing import frame_of
from ifckt_ray.data.ingest.readers.documents import Loose, read_json
from ifckt_ray.data.ingest.readers.exports import FilePerImage
from ifckt_ray.data.ingest.readers.marks import Entry, Mark
from ifckt_ray.utils import Location


class _Shape(Loose):
    label: str = ""
    shape_type: str = "polygon"
    points: list[tuple[float, float]]


class _Document(Loose):
    shapes: list[_Shape]
    imagePath: str = ""
    imageWidth: float = 0
    imageHeight: float = 0


def _marks(shape: _Shape) -> list[Mark]:
    kind, points = shape.label, shape.points
    if points and (shape.shape_type in ("point", "points") or len(points) == 1):
        return [Mark(kind, "point", point) for point in points]
    if shape.shape_type == "circle" and len(points) == 2:  # the centre, and a point on the rim
        return [Mark.box(kind, points[0], (2 * math.dist(*points),) * 2)]
    if shape.shape_type in ("rectangle", "rotation", "oriented_rectangle", "polygon", "mask"):
        return [Mark.around(kind, points)._replace(is_outline=shape.shape_type in ("polygon", "mask"))]
    return [Mark(kind, shape.shape_type, None)]


def _entry(file: Location) -> Entry:
    document = read_json(file, _Document)
    marks = [mark for shape in document.shapes for mark in _marks(shape)]
    return Entry([document.imagePath], frame_of(document.imageWidth, document.imageHeight), marks)


READER = FilePerImage(".json", lambda text: '"shapes"' in text, _entry, lambda listing: []).reader("labelme")
