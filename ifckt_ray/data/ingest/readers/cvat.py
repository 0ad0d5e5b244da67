"""CVAT for images 1.1: ``<image name=…><points points="x,y;x,y"/></image>``. A box counts by its centre."""

from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

from ifckt_ray.data.ingest.framing import frame_of
from ifckt_ray.data.ingest.readers.documents import read_xml
from ifckt_ray.data.ingest.readers.exports import Export
from ifckt_ray.data.ingest.readers.marks import Entry, Mark
from ifckt_ray.utils import Location, UserError


def _marks(shape: Element) -> list[Mark]:
    kind = shape.get("label", "")
    if shape.tag == "points":
        listed = (point.split(",") for point in filter(str.strip, shape.attrib["points"].split(";")))
        return [Mark(kind, "points", (float(x), float(y))) for x, y in listed]
    if shape.tag == "box":
        return [Mark.around(kind, [float(shape.attrib[name]) for name in ("xtl", "ytl", "xbr", "ybr")])]
    return [] if shape.tag == "tag" else [Mark(kind, shape.tag, None)]


def _entry(image: Element, offered: Sequence[str]) -> Entry:
    name, frame = image.attrib["name"], frame_of(float(image.get("width", 0)), float(image.get("height", 0)))
    marks = [mark for shape in image for mark in _marks(shape)]
    return Entry([f"{image.get('subset')}/{name}", name] if image.get("subset") else [name], frame, marks, offered)


def _entries(file: Location) -> Iterator[Entry]:
    document = read_xml(file)
    if not (images := document.findall("image")):
        raise UserError(f"{file} lists no images. Export it as 'CVAT for images', with the images.")
    offered = [name.text or "" for name in document.findall("meta//labels/label/name")]
    for image in images:
        try:
            yield _entry(image, offered)
        except (KeyError, ValueError, OverflowError) as error:
            raise UserError(f"{file}, image {image.get('name')}: cannot read its points ({error!r}).") from None


READER = Export((".xml",), lambda text: "<annotations" in text, _entries).reader("cvat")
