"""Turn a labelling tool's marks into heads. What cannot be a head is refused or reported."""

import math
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

import numpy as np

from ifckt_ray.data.images import decode
from ifckt_ray.data.ingest.framing import Framed
from ifckt_ray.data.ingest.readers.base import Listing
from ifckt_ray.data.ingest.readers.classes import class_name, counted_classes, names_heads, names_people
from ifckt_ray.data.ingest.readers.marks import Entry, Mark
from ifckt_ray.utils import UserError, log

OPTIONS = {"classes": (), "boxes": ("auto", "heads", "bodies"), "coordinates": ("auto", "displayed", "stored")}
"""The choices of each option. `classes` takes any text."""
_BODY_SHAPE = 1.6
"""A head's box is about 1.2 times as high as wide, and a standing person's about 2.5."""
_HEAD_IN_BODY = 0.1
"""How far down a body's box the head's centre lies."""
_REGION_AREA = 0.25
"""A box that covers more of its image is hardly a head in a crowd."""
_IMAGES_OPENED = 16
"""Where labels give no image sizes, boxes are measured in this many images."""


def heads(listing: Listing, entries: Mapping[str, Entry], images: Sequence[str]) -> dict[str, Framed]:
    """Return the heads in those of `images` that have an entry. All entries decide which classes count, and how."""
    drawn = {(class_name(mark.kind), mark.is_outline) for entry in entries.values() for mark in entry.marks}
    kinds = {kind: (kind, False) not in drawn for kind, _ in drawn}
    if not entries:
        return {}
    if not kinds:
        raise UserError(
            f"{listing.root}: its export marks nobody. Export with the points or boxes: "
            "from CVAT, as 'CVAT for images'."
        )
    offered = set(map(class_name, {kind for entry in entries.values() for kind in entry.offered}))
    counted = counted_classes(kinds, offered, listing.options.get("classes"), listing.root)
    entries = {image: _only(counted, entry) for image, entry in entries.items()}
    bodies = {kind for kind in counted if _are_bodies(listing, kind, _boxes(listing, entries, kind))}
    framed = {image: _framed(entry, bodies) for image, entry in entries.items()}
    shared = {
        "coordinates": listing.options.get("coordinates", "auto"),
        "sizes_swapped": any(label.fits_only_swapped() for label in framed.values()),
    }
    for image in filter(entries.__contains__, images):
        _check_shapes(listing, image, entries[image].marks)
    return {image: framed[image]._replace(**shared) for image in images if image in framed}  # type: ignore[arg-type]


def _only(counted: Collection[str], entry: Entry) -> Entry:
    marks = (mark._replace(kind=class_name(mark.kind)) for mark in entry.marks)
    return entry._replace(marks=[mark for mark in marks if mark.kind in counted])


def _check_shapes(listing: Listing, image: str, marks: Sequence[Mark]) -> None:
    shapes: dict[str, str] = {}
    for mark in marks:
        if mark.point is None:
            raise UserError(
                f"{listing.root / image} has a label of the class {mark.kind}, "
                f"{mark.fault or f'of the shape {mark.shape}'}. Make it a point or a box, or remove it."
            )
        if (other := shapes.setdefault(mark.kind, mark.shape)) != mark.shape:
            both = " and as ".join(sorted([other, mark.shape]))
            raise UserError(f"{listing.root / image} has {mark.kind} as {both}, and so perhaps twice. Keep one shape.")


def _framed(entry: Entry, bodies: Collection[str]) -> Framed:
    def head(mark: Mark, x: float, y: float) -> tuple[float, float]:
        return (x, y - (0.5 - _HEAD_IN_BODY) * mark.size[1]) if mark.size and mark.kind in bodies else (x, y)

    points = [head(mark, *mark.point) for mark in entry.marks if mark.point]
    return Framed(np.array(points, float).reshape(-1, 2), entry.frame, entry.relative)


def _boxes(listing: Listing, entries: Mapping[str, Entry], kind: str) -> np.ndarray:
    """Return a row for each box of a class: its width and height in pixels, and its share of its image's area."""
    sizes = {image: [m.size for m in entry.marks if m.size and m.kind == kind] for image, entry in entries.items()}
    frames = {image: entries[image].frame for image in sizes if sizes[image]}
    known = {image: frame for image, frame in frames.items() if not isinstance(frame, str)}
    unknown = [image for image in frames if image not in known]
    for image in unknown[:: math.ceil(len(unknown) / _IMAGES_OPENED) or 1]:
        with suppress(UserError):  # a damaged image is reported when it is read
            known[image] = decode((listing.root / image).read(), image).size
    rows = [np.empty((0, 3))]
    for image, size in known.items():
        pixels = np.array(sizes[image]) * (np.array(size) / 100 if frames[image] == "percent" else 1)
        rows.append(np.column_stack([pixels, pixels.prod(1) / math.prod(size)]))
    return np.concatenate(rows)


def _are_bodies(listing: Listing, kind: str, boxes: np.ndarray) -> bool:
    """Return whether the boxes of a class are of whole bodies. Report those that do not look like heads."""
    choice, start = listing.options.get("boxes", "auto"), f"{listing.root}: the boxes of {kind} do not look like heads"
    if choice != "auto":
        return choice == "bodies"
    if (flat := boxes[:, :2].min(1) == 0).any():
        log.warning(
            f"{start}: {flat.sum():,} have no area. Each counts as a head. "
            "To confirm, ingest with --option boxes=heads."
        )
    if not len(boxes := boxes[~flat]):
        return False
    shapes, large = boxes[:, 1] / boxes[:, 0], boxes[:, 2] > _REGION_AREA
    tall = np.median(shapes) >= _BODY_SHAPE
    if large.mean() > 0.5 and not names_people(kind) and "classes" not in listing.options:
        raise UserError(
            f"{start}, but like regions: they cover {np.median(boxes[:, 2]):.0%} of an image. Mark each head with a "
            "point or a box. If they are heads, ingest with --option boxes=heads."
        )
    if tall and not names_heads(kind):
        log.warning(
            f"{start}, but like whole bodies: they are {np.median(shapes):.1f} times as high as wide. A head is put "
            "near the top of each. To confirm, ingest with --option boxes=bodies; to take their centres, boxes=heads."
        )
        return True
    if tall or (shapes >= 2).mean() > 0.25 or large.any():
        odd = f"cover over {_REGION_AREA:.0%} of their image" if large.any() else "are as tall as whole bodies"
        log.warning(
            f"{start}: some {odd}. Their centres are taken. To confirm, ingest with --option boxes=heads; "
            "for whole bodies, boxes=bodies."
        )
    return False
