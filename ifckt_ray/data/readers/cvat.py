"""CVAT for images 1.1: ``<image name=…><points points="x,y;x,y"/></image>``. A box counts by its centre."""

import math
from collections.abc import Iterator
from xml.etree import ElementTree

from ifckt_ray.data.readers.exports import Entry, Export, Mark
from ifckt_ray.data.sample import frame_of
from ifckt_ray.errors import UserError
from ifckt_ray.storage import Location


def _marks(image: ElementTree.Element) -> Iterator[Mark]:
    for shape in image.findall("points"):
        for point in filter(str.strip, shape.attrib["points"].split(";")):
            x, y = map(float, point.split(","))
            yield Mark(shape.get("label", ""), x, y)
    for shape in image.findall("box"):
        left, top, right, bottom = (float(shape.attrib[side]) for side in ("xtl", "ytl", "xbr", "ybr"))
        yield Mark(shape.get("label", ""), (left + right) / 2, (top + bottom) / 2)


def _entries(file: Location) -> Iterator[Entry]:
    try:
        images = ElementTree.fromstring(file.read_text().lstrip()).findall("image")
    except ElementTree.ParseError as error:
        raise UserError(f"{file} is not XML: {error}. Export it again.") from None
    if not images:
        raise UserError(f"{file} lists no images. Export it as 'CVAT for images', with the images.")
    for image in images:
        try:
            marks = list(_marks(image))
            if not all(math.isfinite(mark.x + mark.y) for mark in marks):
                raise ValueError("a point is not a number")
            yield Entry(
                [image.attrib["name"]], frame_of(int(image.get("width", 0)), int(image.get("height", 0))), marks
            )
        except (KeyError, ValueError) as error:
            raise UserError(f"{file}, image {image.get('name')}: cannot read its points ({error!r}).") from None


READER = Export(".xml", lambda content: b"<annotations" in content, _entries).reader("cvat")
