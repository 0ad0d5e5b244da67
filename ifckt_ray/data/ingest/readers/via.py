"""The VGG Image Annotator's JSON or CSV export, or its project file, of versions 1 and 2."""

import math
from collections.abc import Iterator
from typing import Any

from pydantic import Field

from ifckt_ray.data.ingest.readers.documents import Loose, checked, parse_json, read_json
from ifckt_ray.data.ingest.readers.exports import Export
from ifckt_ray.data.ingest.readers.marks import Entry, Mark
from ifckt_ray.data.ingest.readers.table import header_with, read_table
from ifckt_ray.utils import Location

_CLASS_KEYS = ("class", "label", "category", "type", "object", "name")
_SHAPE_COLUMN = "region_shape_attributes"


class _Shape(Loose):
    """Each shape has some of these. A place that is missing is not a number, which is refused later."""

    name: str
    cx: float = math.nan
    cy: float = math.nan
    r: float = 0
    rx: float = 0
    ry: float = 0
    x: float = math.nan
    y: float = math.nan
    width: float = 0
    height: float = 0
    all_points_x: list[float] = Field(default_factory=list)
    all_points_y: list[float] = Field(default_factory=list)


class _Region(Loose):
    shape_attributes: _Shape
    region_attributes: dict[str, Any] = Field(default_factory=dict)

    def kind(self) -> str:
        """Users name their own attributes. A tick box gives a dict of what is ticked."""
        attributes = {key.lower(): value for key, value in self.region_attributes.items()}
        value = next((attributes[key] for key in _CLASS_KEYS if attributes.get(key)), "")
        return " ".join(key for key in value if value[key]) if isinstance(value, dict) else str(value)


class _Image(Loose):
    filename: str
    regions: list[_Region] | dict[str, _Region]


def _mark(region: _Region) -> Mark:
    kind, shape = region.kind(), region.shape_attributes
    if shape.name == "point":
        return Mark(kind, "point", (shape.cx, shape.cy))
    if shape.name in ("circle", "ellipse"):
        return Mark.box(kind, (shape.cx, shape.cy), (2 * (shape.r or shape.rx), 2 * (shape.r or shape.ry)))
    if shape.name == "rect":
        return Mark.around(kind, [shape.x, shape.y, shape.x + shape.width, shape.y + shape.height])
    if shape.name == "polygon":
        return Mark.around(kind, list(zip(shape.all_points_x, shape.all_points_y, strict=False)))
    return Mark(kind, shape.name, None)


def _rows(file: Location) -> Iterator[Entry]:
    """Read a CSV export. A row is a region, as JSON; an image without regions has a row with an empty one."""
    image = "#filename" if header_with(file.read_text(), ["#filename"]) else "filename"
    table, marks = read_table(file, (image, _SHAPE_COLUMN, "region_attributes")), dict[str, list[Mark]]()
    for line, name, *cells in zip(table.lines, *table.columns.values(), strict=True):
        place, own = f"{file}, line {line}", marks.setdefault(name, [])
        shape, attributes = (parse_json(cell or "{}", place) for cell in cells)
        if shape:
            own.append(_mark(checked({"shape_attributes": shape, "region_attributes": attributes}, _Region, place)))
    return (Entry([name], "pixels", marks[name]) for name in marks)


def _entries(file: Location) -> Iterator[Entry]:
    if file.name.lower().endswith(".csv"):
        yield from _rows(file)
        return
    document = read_json(file, dict[str, Any])
    for image in checked(document.get("_via_img_metadata", document), dict[str, _Image], file).values():
        regions = image.regions.values() if isinstance(image.regions, dict) else image.regions
        yield Entry([image.filename], "pixels", [_mark(region) for region in regions])


def _fits(text: str) -> bool:
    return bool(header_with(text, [_SHAPE_COLUMN])) or (
        '"filename"' in text and '"regions"' in text and ('"shape_attributes"' in text or '"file_attributes"' in text)
    )


READER = Export((".json", ".csv"), _fits, _entries).reader("via")
