"""CCLabeler's ``jsons/``, and the like: a JSON file an image, with lists of ``points`` and ``boxes``.

In CCLabeler a person is either a point or a box. NWPU-Crowd gives both for each person, which ``human_num`` shows.
"""

import re

from pydantic import AliasChoices, Field

from ifckt_ray.data.ingest.readers.base import Listing
from ifckt_ray.data.ingest.readers.documents import Loose, read_json
from ifckt_ray.data.ingest.readers.exports import FilePerImage
from ifckt_ray.data.ingest.readers.marks import Entry, Mark
from ifckt_ray.data.ingest.readers.sidecars import matching
from ifckt_ray.utils import Location, UserError


class _Point(Loose):
    x: float
    y: float


class _Box(Loose):
    x1: float = Field(validation_alias=AliasChoices("x1", "xmin"))
    y1: float = Field(validation_alias=AliasChoices("y1", "ymin"))
    x2: float = Field(validation_alias=AliasChoices("x2", "xmax"))
    y2: float = Field(validation_alias=AliasChoices("y2", "ymax"))


class _Document(Loose):
    img_id: str = ""
    human_num: int | None = None
    points: list[_Point | tuple[float, float]] = Field(default_factory=list)
    boxes: list[_Box | tuple[float, float, float, float]] = Field(default_factory=list)


def _entry(file: Location) -> Entry:
    document = read_json(file, _Document)
    # Both have one name for their shape, since an image may mix them.
    points = [Mark("head", "box", (p.x, p.y) if isinstance(p, _Point) else p) for p in document.points]
    boxes = [Mark.around("head", [b.x1, b.y1, b.x2, b.y2] if isinstance(b, _Box) else b) for b in document.boxes]
    marked = len(points) if len(points) == len(boxes) else len(points + boxes)
    people = marked if document.human_num is None else document.human_num
    if people not in (len(points), len(points + boxes)) or (boxes and not people):
        found = f"{len(points)} points and {len(boxes)} boxes"
        raise UserError(f"{file}: human_num is {people}, but it holds {found}. Correct the number.")
    return Entry([document.img_id], "pixels", (points + boxes)[:people])


def _progress_files(listing: Listing) -> list[str]:
    return matching(r"(?:.*/)?marks/[^/]+\.json", listing)


def _fits(text: str) -> bool:
    """Require the list at the top level: other tools nest their ``points`` in objects."""
    return '"human_num"' in text or bool(re.match(r'\s*\{[^{]*"points"\s*:\s*\[', text))


READER = FilePerImage(".json", _fits, _entry, _progress_files, lists_unlabelled=True).reader("cclabeler")
