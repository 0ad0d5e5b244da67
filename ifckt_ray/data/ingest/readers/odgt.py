"""CrowdHuman's ``.odgt`` (Shao et al., 2018): a line of JSON an image. Each person has a head box, ``hbox``."""

from collections.abc import Iterator

from ifckt_ray.data.ingest.readers.documents import Loose, checked, parse_json
from ifckt_ray.data.ingest.readers.exports import Export
from ifckt_ray.data.ingest.readers.marks import Entry, Mark
from ifckt_ray.utils import Location

_Box = tuple[float, float, float, float]


class _Flags(Loose):
    ignore: bool = False


class _Person(Loose):
    tag: str = "person"
    hbox: _Box | None = None
    fbox: _Box = (0, 0, 0, 0)
    head_attr: _Flags = _Flags()
    extra: _Flags = _Flags()


class _Line(Loose):
    ID: str
    gtboxes: list[_Person]


def _mark(person: _Person) -> Mark:
    """Crowds and posters have the tag ``mask``. They, and what is flagged, get classes that are not counted."""
    kind = "head" if person.hbox else "person"
    kind = "ignored" if person.head_attr.ignore or person.extra.ignore else kind
    left, top, width, height = person.hbox or person.fbox
    return Mark.around(
        kind if person.tag.strip().lower() == "person" else person.tag, [left, top, left + width, top + height]
    )


def _entries(file: Location) -> Iterator[Entry]:
    for number, text in enumerate(file.read_text().splitlines(), start=1):
        if text.strip():
            place = f"{file}, line {number}"
            line = checked(parse_json(text, place), _Line, place)
            yield Entry([line.ID], "pixels", [_mark(person) for person in line.gtboxes], line=number)


READER = Export((".odgt",), lambda text: '"gtboxes"' in text, _entries, lists_unlabelled=False).reader("odgt")
