"""CVAT for images 1.1: ``<image name=…><points points="x,y;x,y"/></image>``. A box counts by its centre."""

import posixpath
from collections.abc import Iterator
from xml.etree import ElementTree

from ifckt_ray.data.ingest.readers.exports import Entry, Export, Mark
from ifckt_ray.data.sample import frame_of
from ifckt_ray.utils import Location, UserError


def _points(shape: ElementTree.Element) -> list[tuple[float, float] | None]:
    def numbers(*names: str) -> list[float]:
        return [float(shape.attrib[name]) for name in names]

    if shape.tag == "points":
        listed = (point.split(",") for point in filter(str.strip, shape.attrib["points"].split(";")))
        return [(float(x), float(y)) for x, y in listed]
    if shape.tag == "box":
        return [(sum(numbers("xtl", "xbr")) / 2, sum(numbers("ytl", "ybr")) / 2)]
    return [] if shape.tag == "tag" else [None]


def _entry(image: ElementTree.Element) -> Entry:
    name, frame = image.attrib["name"], frame_of(int(image.get("width", 0)), int(image.get("height", 0)))
    marks = [Mark(shape.get("label", ""), shape.tag, point) for shape in image for point in _points(shape)]
    return Entry([f"{image.get('subset')}/{name}", name] if image.get("subset") else [name], frame, marks)


def _without_suffix(name: str) -> str:
    """Remove the file suffix, because a CVAT video task names its frames without one."""
    return posixpath.splitext(name)[0]


def _entries(file: Location) -> Iterator[Entry]:
    try:
        images = ElementTree.fromstring(file.read_text().lstrip()).findall("image")
    except ElementTree.ParseError as error:
        raise UserError(f"{file} is not XML: {error}. Export it again.") from None
    if not images:
        raise UserError(f"{file} lists no images. Export it as 'CVAT for images', with the images.")
    for image in images:
        try:
            yield _entry(image)
        except (KeyError, ValueError) as error:
            raise UserError(f"{file}, image {image.get('name')}: cannot read its points ({error!r}).") from None


READER = Export(".xml", lambda content: b"<annotations" in content, _entries, _without_suffix).reader("cvat")
