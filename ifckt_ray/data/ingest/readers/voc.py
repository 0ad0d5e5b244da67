"""Pascal VOC, as LabelImg, Roboflow, CVAT and SCUT-HEAD write it: an XML file an image, with a box an ``<object>``."""

import re
from xml.etree.ElementTree import Element

from ifckt_ray.data.ingest.framing import frame_of
from ifckt_ray.data.ingest.readers.base import Listing
from ifckt_ray.data.ingest.readers.documents import read_xml
from ifckt_ray.data.ingest.readers.exports import FilePerImage
from ifckt_ray.data.ingest.readers.marks import Entry, Mark
from ifckt_ray.data.ingest.readers.sidecars import matching
from ifckt_ray.utils import Location, UserError


def _numbers(element: Element, *names: str) -> list[float]:
    return [float(element.findtext(name) or f"no {name}") for name in names]


def _box(kind: str, box: Element) -> Mark:
    return Mark.around(kind, _numbers(box, "xmin", "ymin", "xmax", "ymax"))


def _mark(thing: Element) -> Mark:
    kind = thing.findtext("name", "")
    if (head := thing.find("part[name='head']/bndbox")) is not None:
        return _box(kind, head)._replace(size=None)
    if (box := thing.find("bndbox")) is not None:
        return _box(kind, box)
    corners = [_numbers(point, "x", "y") for point in thing.findall("point") + thing.findall("polygon/pt")]
    return Mark(kind, "point", (corners[0][0], corners[0][1])) if len(corners) == 1 else Mark.around(kind, corners)


def _entry(file: Location) -> Entry:
    document = read_xml(file)
    try:
        frame = frame_of(*(float(document.findtext(f"size/{name}", "").strip() or 0) for name in ("width", "height")))
        marks = [_mark(thing) for thing in document.findall("object") if thing.findtext("deleted") != "1"]
    except (ValueError, OverflowError) as error:
        raise UserError(f"{file}: cannot read its boxes ({error}). Mend it, or export it again.") from None
    return Entry([document.findtext("filename", "").strip()], frame, marks)


def _lists(listing: Listing) -> list[str]:
    return matching(r"(?:.*/)?(?:ImageSets/.+|labelmap)\.txt", listing)


READER = FilePerImage(".xml", lambda text: bool(re.search(r"<annotation[\s>]", text)), _entry, _lists).reader("voc")
