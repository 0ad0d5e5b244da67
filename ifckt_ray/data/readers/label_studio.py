"""Label Studio's JSON export: key points, in percent of the image. A rectangle counts by its centre.

Of several annotations of a task, the last that was not skipped counts. A task without one has no label.
"""

import posixpath
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from pydantic import BaseModel, Field, FiniteFloat

from ifckt_ray.data.images import is_image
from ifckt_ray.data.readers.exports import Entry, Export, Mark, read_json
from ifckt_ray.errors import UserError
from ifckt_ray.storage import Location


class _Value(BaseModel):
    x: FiniteFloat | None = None
    y: FiniteFloat | None = None
    width: FiniteFloat = 0
    height: FiniteFloat = 0
    keypointlabels: list[str] = Field(default_factory=list)
    rectanglelabels: list[str] = Field(default_factory=list)


class _Result(BaseModel):
    type: str = ""
    value: _Value = _Value()


class _Annotation(BaseModel):
    result: list[_Result]
    was_cancelled: bool = False


class _Task(BaseModel):
    data: dict[str, Any]
    annotations: list[_Annotation] = Field(default_factory=list)


def _marks(annotation: _Annotation) -> Iterator[Mark]:
    for result in annotation.result:
        value = result.value
        if result.type.startswith(("keypoint", "rectangle")) and value.x is not None and value.y is not None:
            half = 0.5 if result.type.startswith("rectangle") else 0  # a key point's width is that of its dot
            kind = next(iter(value.keypointlabels + value.rectanglelabels), "")
            yield Mark(kind, value.x + half * value.width, value.y + half * value.height)


def _spellings(address: str) -> list[str]:
    """Local storage puts the path in ``?d=``; an upload gets eight hexadecimal digits before its name."""
    parts = urlsplit(address)
    path = parse_qs(parts.query).get("d", [unquote(parts.path)])[0]
    name = posixpath.basename(path)
    return [address, "/" + path, name, re.sub(r"^[0-9a-f]{8}-", "", name)]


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
            yield Entry(spellings, "percent", list(_marks(done[-1])))


def _fits(content: bytes) -> bool:
    return b'"original_width"' in content or all(key in content for key in (b'"annotations"', b'"result"', b'"data"'))


READER = Export(".json", _fits, _entries, _as_uploaded).reader("label-studio")
