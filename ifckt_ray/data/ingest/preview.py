"""Draw a few images of a data set with their points, so that swapped axes or a wrong scale are easy to see."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance
from PIL.PngImagePlugin import PngInfo

from ifckt_ray.data.drawing import captioned, encoded
from ifckt_ray.data.images import decode, resized
from ifckt_ray.data.ingest.raw import RawData
from ifckt_ray.data.manifest import Manifest
from ifckt_ray.data.region import Region
from ifckt_ray.data.sample import Sample
from ifckt_ray.data.shards import Images, LabelledImages
from ifckt_ray.runs.outputs import check_output, mark_of
from ifckt_ray.utils import Location, UserError

PANELS, COLUMNS = 6, 3
PANEL = (640, 480)


class Panel(NamedTuple):
    image: Image.Image
    points: Sequence[Sequence[float]] | np.ndarray = ()
    people: int | None = None
    region: Region | None = None


def write_preview(data: Manifest | RawData, root: Location, file: Location, replace: bool = False) -> None:
    """Write the preview as a PNG. Raw data is not checked first, since a preview helps most when the checks fail."""
    if not file.name.lower().endswith(".png"):
        raise UserError(f"--preview: give a name that ends in .png, not {file.name}.")
    if isinstance(data, RawData) and root.real() in file.real().above():
        raise UserError(f"--preview: {file} would be one of the data set's images. Put it outside {root}.")
    mark, info = mark_of("inspect", root.real()), PngInfo()
    check_output(file, mark, replace)
    info.add_text("Software", mark)
    if not (panels := [_drawn(panel) for panel in (_raw(data) if isinstance(data, RawData) else _stored(data, root))]):
        return  # the reason is reported when the data is read
    columns = min(COLUMNS, len(panels))
    sheet = Image.new("RGB", (columns * PANEL[0], math.ceil(len(panels) / columns) * PANEL[1]), "white")
    for number, panel in enumerate(panels):
        sheet.paste(panel, (number % columns * PANEL[0], number // columns * PANEL[1]))
    file.write(encoded(sheet, "PNG", pnginfo=info))


def _spread(items: int) -> range:
    return range(0, items, math.ceil(items / PANELS))


def _raw(data: RawData) -> Iterator[Panel]:
    labels = data.read_labels()
    names = list(labels) or data.names()
    for sample in islice(data.samples([names[place] for place in _spread(len(names))], labels), PANELS):
        if isinstance(sample, Sample):
            points = () if sample.points is None else sample.points
            yield Panel(decode(sample.content, sample.name), points, sample.count, sample.region)


def _stored(data: Manifest, root: Location) -> Iterator[Panel]:
    split = max(data.splits.values(), key=lambda split: split.labelled)
    if split.labelled:
        labelled = LabelledImages.of(root, split)
        for index in _spread(len(labelled)):
            points = () if split.outside is None else labelled.points(index)
            yield Panel(labelled.image(index), points, labelled.count(index), labelled.region(index))
    else:
        images = Images.of(root, split)
        yield from (Panel(images.image(index), region=images.region(index)) for index in _spread(split.images))


def _drawn(panel: Panel) -> Image.Image:
    scale = min((PANEL[0] - 8) / panel.image.width, (PANEL[1] - 8) / panel.image.height)
    image = resized(panel.image, scale)
    if panel.region:
        image = Image.composite(image, ImageEnhance.Brightness(image).enhance(0.3), panel.region.mask(image.size))
    draw = ImageDraw.Draw(image)
    for x, y in np.nan_to_num(np.reshape(panel.points, (-1, 2)) * scale).clip(-99, 9999).tolist():
        draw.circle((x, y), 3, fill="red", outline="white")
    return captioned(image, "no label" if panel.people is None else f"{panel.people:,} people")
