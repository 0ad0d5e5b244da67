"""Draw a few images of each camera with their points, so that swapped axes or a wrong scale are easy to see."""

import math
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, islice
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance
from PIL.PngImagePlugin import PngInfo

from ifckt_ray.data.drawing import encoded
from ifckt_ray.data.images import decode, resized
from ifckt_ray.data.ingest.cameras import Picture
from ifckt_ray.data.ingest.raw import RawData
from ifckt_ray.data.manifest import Manifest, Split
from ifckt_ray.data.media import kind_of
from ifckt_ray.data.region import Region
from ifckt_ray.data.sample import Sample
from ifckt_ray.data.shards import Images, LabelledImages
from ifckt_ray.runs.outputs import check_output, mark_of
from ifckt_ray.utils import Location, UserError, log
from ifckt_ray.utils.storage import as_bytes

PANELS, COLUMNS = 6, 3
PANEL, CAPTION_HEIGHT = (640, 560), 80
MOST_CAMERAS = 24
_CAPTION_LETTERS = 48


class Panel(NamedTuple):
    camera: str
    name: str
    image: Image.Image
    points: Sequence[Sequence[float]] | np.ndarray = ()
    people: int | None = None
    region: Region | None = None

    def caption(self) -> list[str]:
        people = "no label" if self.people is None else f"{self.people:,} {'person' if self.people == 1 else 'people'}"
        return [f"Camera {self.camera}", as_bytes(self.name).decode().rpartition("/")[2], people]


def write_preview(chosen: Iterable[Panel], root: Location, file: Location, replace: bool = False) -> None:
    """Write the preview as a PNG. Its description repeats the captions, as text."""
    if not file.name.lower().endswith(".png"):
        raise UserError(f"--preview: give a name that ends in .png, not {file.name}.")
    mark, info = mark_of("inspect", root.real()), PngInfo()
    check_output(file, mark, replace)
    info.add_text("Software", mark)
    if not (panels := [(_drawn(panel), ", ".join(panel.caption())) for panel in chosen]):
        return  # the reason is reported when the data is read
    info.add_itxt("Description", "\n".join(caption for _, caption in panels))
    columns = min(COLUMNS, len(panels))
    sheet = Image.new("RGB", (columns * PANEL[0], math.ceil(len(panels) / columns) * PANEL[1]), "white")
    for number, (panel, _) in enumerate(panels):
        sheet.paste(panel, (number % columns * PANEL[0], number // columns * PANEL[1]))
    file.write(encoded(sheet, "PNG", pnginfo=info))


def _spread(items: Sequence[str], most: int) -> list[str]:
    return list(items[:: math.ceil(len(items) / most)])


def _chosen(cameras: Mapping[str, str], labelled: Container[str]) -> tuple[list[str], int]:
    """Return the pictures to show, labelled ones where a camera has any, and how many each camera may show."""
    groups = defaultdict(list)
    for name, camera in cameras.items():
        groups[camera].append(name)
    shown = _spread(sorted(groups), MOST_CAMERAS)
    if len(shown) < len(groups):
        log.info(f"The preview shows {len(shown)} of the {len(groups):,} cameras.")
    each = max(1, PANELS // len(shown))
    preferred = ([name for name in groups[camera] if name in labelled] or groups[camera] for camera in shown)
    return [name for names in preferred for name in _spread(names, each)], each


def raw_panels(data: RawData) -> Iterator[Panel]:
    """A video shows its first frames, so that it is not decoded to its end."""
    labels = data.read_labels()
    videos = {f"{name}#t=0": name for name in data.names() if kind_of(data.listing.root / name) == "video"}
    cameras = {name: data.camera_of(name) for name in [*sorted(set(data.names()) - {*videos.values()}), *videos]}
    names, each = _chosen(cameras, labels)
    photos = data.samples([name for name in names if name not in videos], labels)
    for name in names:
        for sample in islice(data.samples([videos[name]], labels), each) if name in videos else [next(photos)]:
            if isinstance(sample, Sample):
                image, points = decode(sample.content, sample.name), () if sample.points is None else sample.points
                yield Panel(cameras[name], sample.name, image, points, sample.count, sample.region)


def stored_panels(root: Location, data: Manifest, pictures: Mapping[str, Sequence[Picture]]) -> Iterator[Panel]:
    places: dict[str, tuple[Split, Images, int]] = {}
    labelled: dict[str, int] = {}
    for name, split in data.splits.items():
        images = Images.of(root, split)
        places |= {picture.name: (split, images, row) for row, picture in enumerate(pictures[name])}
        firsts = accumulate((shard.images for shard in split.shards), initial=0)
        rows = [first + row for shard, first in zip(split.shards, firsts, strict=False) for row in shard.labelled]
        labelled |= {pictures[name][row].name: index for index, row in enumerate(rows)}
    cameras = {picture.name: picture.camera for split in pictures.values() for picture in split}
    for name in _chosen(cameras, labelled)[0]:
        split, images, row = places[name]
        panel = Panel(cameras[name], name, images.image(row), region=images.region(row))
        if name in labelled:
            labels, index = LabelledImages.of(root, split), labelled[name]
            panel = panel._replace(
                people=labels.count(index), points=() if split.outside is None else labels.points(index)
            )
        yield panel


def _drawn(panel: Panel) -> Image.Image:
    scale = min((PANEL[0] - 8) / panel.image.width, (PANEL[1] - CAPTION_HEIGHT - 8) / panel.image.height)
    image = resized(panel.image, scale)
    if panel.region:
        image = Image.composite(image, ImageEnhance.Brightness(image).enhance(0.3), panel.region.mask(image.size))
    draw = ImageDraw.Draw(image)
    for x, y in np.nan_to_num(np.reshape(panel.points, (-1, 2)) * scale).clip(-99, 9999).tolist():
        draw.circle((x, y), 3, fill="red", outline="white")
    sheet = Image.new("RGB", PANEL, "white")
    sheet.paste(image)  # a caption may be wider than an upright photo
    lines = (
        line if len(line) <= _CAPTION_LETTERS else f"...{line[3 - _CAPTION_LETTERS :]}" for line in panel.caption()
    )
    ImageDraw.Draw(sheet).text((4, image.height + 2), "\n".join(lines), "black", font_size=18)
    return sheet
