"""Label Studio's JSON export: key points, in percent of the image size. For a rectangle, its centre is used.

If a task has several annotations, the last that was not skipped is used. A task without one has no label.
"""

import math
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from pydantic import AliasChoices, Field

from ifckt_ray.data.images import is_image
from ifckt_ray.data.ingest.framing import frame_of
from ifckt_ray.data.ingest.readers.documents import Loose, checked, parse_json
from ifckt_ray.data.ingest.readers.exports import Export
from ifckt_ray.data.ingest.readers.marks import Entry, Mark
from ifckt_ray.data.region import same_shape
from ifckt_ray.utils import Location, UserError

_SHAPES = ("keypoint", "rectangle", "ellipse", "polygon", "brush", "bitmask", "vector")


class _Value(Loose, extra="allow"):
    x: float | None = None
    y: float | None = None
    width: float = 0
    height: float = 0
    rotation: float = 0
    """In degrees, clockwise about the corner at (x, y)."""

    def kind(self) -> str:
        lists = (names for key, names in (self.model_extra or {}).items() if key.endswith("labels"))
        return next((str(names[0]) for names in lists if isinstance(names, list) and names), "")


class _Result(Loose):
    id: str = ""
    type: str = ""
    original_width: float = 0
    original_height: float = 0
    value: _Value = _Value()

    @property
    def shape(self) -> str:
        return self.type.removesuffix("labels")


class _Annotation(Loose):
    result: list[_Result] = Field(default_factory=list)
    was_cancelled: bool = Field(False, validation_alias=AliasChoices("was_cancelled", "skipped"))


class _Task(Loose):
    data: dict[str, Any]
    annotations: list[_Annotation] = Field(default_factory=list)
    completions: list[_Annotation] = Field(default_factory=list)
    """The name of `annotations` before version 1.0."""


def _mark(kind: str, result: _Result, across: float, down: float) -> Mark:
    """`across` and `down` turn percent into the units of the entry's frame."""
    shape, value = result.shape, result.value
    if shape not in ("keypoint", "rectangle"):
        return Mark(kind, shape or result.type, None)
    if value.x is None or value.y is None:
        return Mark(kind, shape, None, fault="which has no x or y")
    if shape == "keypoint":  # its width is that of its dot
        return Mark(kind, shape, (value.x * across, value.y * down))
    cos, sin = math.cos(math.radians(value.rotation)), math.sin(math.radians(value.rotation))
    if sin and min(result.original_width, result.original_height) <= 0:
        return Mark(kind, shape, None, fault="which is turned and has no original_width")
    # The box turns in pixels, and a percent of the width is not a percent of the height.
    wide = result.original_width / result.original_height if sin else 1
    along, below = (value.width * cos, value.width * sin * wide), (-value.height * sin / wide, value.height * cos)
    centre = (value.x + (along[0] + below[0]) / 2) * across, (value.y + (along[1] + below[1]) / 2) * down
    size = (abs(along[0]) + abs(below[0])) * across, (abs(along[1]) + abs(below[1])) * down
    return Mark.box(kind, centre, size, shape)


def _entry(spellings: list[str], results: list[_Result]) -> Entry:
    """Convert one annotation's results. With a separate <Labels> tag, the class is in another result of the same id."""
    kinds = {result.id: result.value.kind() for result in results if result.id and result.value.kind()}
    frames = (frame_of(result.original_width, result.original_height) for result in results)
    sizes = sorted({frame for frame in frames if not isinstance(frame, str)})
    # A region that was pasted from another image keeps that image's size, and its percent are right all the same.
    size = sizes[-1] if sizes and all(same_shape(one, sizes[-1]) for one in sizes) else None
    across, down = (size[0] / 100, size[1] / 100) if size else (1.0, 1.0)
    # Other results about a region, such as its class, repeat its id and place. Any other place is an unknown shape.
    known = {result.id for result in results if result.shape in _SHAPES}
    drawn = (r for r in results if r.shape in _SHAPES or (r.value.x is not None and r.id not in known))
    marks = [_mark(r.value.kind() or kinds.get(r.id, ""), r, across, down) for r in drawn]
    return Entry(spellings, size or "percent", marks, relative=True)


def _spellings(address: str) -> list[str]:
    """List candidate names. Local storage puts the path in ``?d=``."""
    try:
        parts = urlsplit(address)
    except ValueError:
        return [address]
    return [address, "/" + parse_qs(parts.query).get("d", [unquote(parts.path)])[0]]


def _entries(file: Location) -> Iterator[Entry]:
    document = parse_json(file.read_text(), file)
    tasks = checked([document] if isinstance(document, dict) else document, list[dict[str, Any]], file)
    if not all("data" in task for task in tasks):
        raise UserError(f"{file} looks like Label Studio's JSON-MIN. Export it as JSON.")
    for number, task in enumerate(checked(tasks, list[_Task], file)):
        named = (_spellings(value) for value in task.data.values() if isinstance(value, str))
        spellings = next((spellings for spellings in named if any(map(is_image, spellings))), None)
        if spellings is None:
            raise UserError(f"{file}, at {number}.data: it names no image.")
        if done := [one for one in task.annotations or task.completions if not one.was_cancelled]:
            yield _entry(spellings, done[-1].result)


def _fits(text: str) -> bool:
    answers = '"annotations"' in text or '"completions"' in text
    return '"original_width"' in text or (answers and '"result"' in text and '"data"' in text)


READER = Export((".json",), _fits, _entries).reader("label-studio")
