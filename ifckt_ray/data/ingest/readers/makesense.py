"""The CSV of makesense.ai. Its points have no header: ``label,x,y,image,width,height``. Its boxes have one."""

import re
from collections.abc import Iterator

from ifckt_ray.data.ingest.framing import frame_of
from ifckt_ray.data.ingest.readers.exports import Export
from ifckt_ray.data.ingest.readers.marks import Entry, Mark
from ifckt_ray.data.ingest.readers.table import HEADER_WITHIN, header_with, read_table
from ifckt_ray.utils import Location

_POINTS = ("label_name", "x", "y", "image_name", "image_width", "image_height")
_BOXES = ("label_name", "bbox_x", "bbox_y", "bbox_width", "bbox_height", "image_name", "image_width", "image_height")
_A_POINT = re.compile(
    r"""(?: "[^"]*" | [^,;\t\n]* ) ([,;\t]) (?: [ "]* -?\d* (?: (?!\1) [.,]\d+ )? "? \1 ){2}  # a label, x and y
    [^\n]+ \.[a-z]\w+ "? (?: \1 [ "]* \d+ (?:\.0)? "? ){2} [,;\t \r]* $  # an image, and its size""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)


def _has_boxes(text: str) -> bool:
    return bool(header_with(text, *([name] for name in _BOXES)))


def _fits(text: str) -> bool:
    return _has_boxes(text) or bool(_A_POINT.match(text.lstrip()))


def _entries(file: Location) -> Iterator[Entry]:
    columns = _BOXES if _has_boxes(text := file.read_text()) else _POINTS
    first = _A_POINT.match(text.lstrip())
    table = read_table(file, columns, separator=first[1] if first else None)
    places = zip(*table.numbers(columns[1:-3]), strict=True)
    sizes = list(zip(*table.numbers(columns[-2:]), strict=True))
    marks, firsts = dict[str, list[Mark]](), dict[str, int]()
    for row, place in enumerate(places):
        kind, image = table.columns["label_name"][row], table.columns["image_name"][row]
        own, numbers = marks.setdefault(image, []), [number for number in place if number is not None]
        firsts.setdefault(image, row)
        if len(numbers) == len(place):
            x, y, *size = numbers
            own.append(Mark.around(kind, [x, y, x + size[0], y + size[1]]) if size else Mark(kind, "point", (x, y)))
        elif numbers:  # as in points.csv, a row without any marks an image with nobody in it
            raise table.mistake(row, "a number is missing. Export it again.")
    return (Entry([name], frame_of(*sizes[row]), marks[name], line=table.lines[row]) for name, row in firsts.items())


READER = Export((".csv",), _fits, _entries, lists_unlabelled=False, fits_within=HEADER_WITHIN).reader("makesense")
