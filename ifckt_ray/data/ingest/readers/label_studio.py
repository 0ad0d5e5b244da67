"""Label Studio's JSON export: key points, in percent of the image size. For a rectangle, its centre is used.

If a task has several annotations, the last that was not skipped is used. A task without one has no label.
"""

import posixpath
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from pydantic import BaseModel, Field, FiniteFloat

from ifckt_ray.data.images import is_image
from ifckt_ray.data.ingest.readers.exports import Entry, Export, Mark, read_json
from ifckt_ray.data.sample import frame_of
from ifckt_ray.utils import Location, UserError

_SHAPES = ("keypoint", "rectangle", "ellipse", "polygon", "brush", "bitmask", "vector")


class _Value(BaseModel, extra="allow"):
    x: FiniteFloat | None = None
    y: FiniteFloat | None = None
    width: FiniteFloat = 0
    height: FiniteFloat = 0

    def kind(self) -> str:
        lists = (names for key, names in (self.model_extra or {}).items() if key.endswith("labels"))
        return next((str(names[0]) for names in lists if isinstance(names, list) and names), "")


class _Result(BaseModel):
    id: str | int = ""
    type: str = ""
    original_width: int = 0
    original_height: int = 0
    value: _Value = _Value()


class _Annotation(BaseModel):
    result: list[_Result]
    was_cancelled: bool = False


class _Task(BaseModel):
    data: dict[str, Any]
    annotations: list[_Annotation] = Field(default_factory=list)


def _entry(spellings: list[str], results: list[_Result]) -> Entry:
    """Convert one annotation's results. With a separate <Labels> tag, the class is in another result of the same id."""
    kinds = {result.id: result.value.kind() for result in results if result.id and result.value.kind()}
    frame = frame_of(*max(((r.original_width, r.original_height) for r in results), default=(0, 0)))
    across, down = (1.0, 1.0) if isinstance(frame, str) else (frame[0] / 100, frame[1] / 100)
    marks = []
    for result in results:
        shape, value, point = result.type.removesuffix("labels"), result.value, None
        if shape in ("keypoint", "rectangle") and value.x is not None and value.y is not None:
            half = 0.5 if shape == "rectangle" else 0  # a key point's width is that of its dot
            point = (value.x + half * value.width) * across, (value.y + half * value.height) * down
        if shape in _SHAPES:
            marks.append(Mark(value.kind() or kinds.get(result.id, ""), shape, point))
    return Entry(spellings, "percent" if isinstance(frame, str) else frame, marks)


def _spellings(address: str) -> list[str]:
    """List candidate names. Local storage puts the path in ``?d=``; uploads lose the folder and gain a hex prefix."""
    parts = urlsplit(address)
    path = parse_qs(parts.query).get("d", [unquote(parts.path)])[0]
    name = posixpath.basename(path)
    return [address, "/" + path, *((name, re.sub(r"^[0-9a-f]{8}-", "", name)) if "upload/" in path else ())]


def _as_uploaded(name: str) -> str:
    return re.sub(r"[^-\w./]", "", name.replace(" ", "_"))


def _entries(file: Location) -> Iterator[Entry]:
    tasks = read_json(file, list[dict[str, Any]])
    if not all("data" in task for task in tasks):
        raise UserError(f"{file} looks like Label Studio's JSON-MIN. Export it as JSON.")
    for number, task in enumerate(read_json(file, list[_Task])):
        named = (_spellings(value) for value in task.data.values() if isinstance(value, str))
        spellings = next((spellings for spellings in named if any(map(is_image, spellings))), None)
        if spellings is None:
            raise UserError(f"{file}, at {number}.data: it names no image.")
        if done := [annotation for annotation in task.annotations if not annotation.was_cancelled]:
            yield _entry(spellings, done[-1].result)


def _fits(content: bytes) -> bool:
    return b'"original_width"' in content or all(key in content for key in (b'"annotations"', b'"result"', b'"data"'))


READER = Export(".json", _fits, _entries, _as_uploaded).reader("label-studio")
