"""Shared code for labelling tools' exports: files of any name, detected by content, that each label many images."""

import json
import posixpath
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
from pydantic import TypeAdapter, ValidationError

from ifckt_ray.data.images import is_image
from ifckt_ray.data.ingest.readers import folder
from ifckt_ray.data.ingest.readers.base import Listing, Reader
from ifckt_ray.data.ingest.readers.names import Names
from ifckt_ray.data.sample import Frame, Framed
from ifckt_ray.utils import Location, UserError, log, some_of

T = TypeVar("T")
_PEOPLE = ("head", "heads", "person", "people", "pedestrian")


class Mark(NamedTuple):
    kind: str
    """The class label."""
    shape: str
    point: tuple[float, float] | None
    """None if the shape does not give the position of one head."""


class Entry(NamedTuple):
    spellings: Sequence[str]
    """Candidate names for the image. The first that matches any image is used."""
    frame: Frame
    marks: Sequence[Mark]


@dataclass(frozen=True)
class Export:
    suffix: str
    fits: Callable[[bytes], bool]
    entries: Callable[[Location], Iterable[Entry]]
    stored_as: Callable[[str], str] = str
    """Map an image's file name to the name that the labelling tool may have given it."""

    def reader(self, name: str) -> Reader:
        return Reader(name, lambda listing: bool(self._files(listing)), folder.images, self._labels, by_content=True)

    def _files(self, listing: Listing) -> list[str]:
        """Return the export files. UTF-16 files match too, so that reading them reports the wrong encoding."""
        named = (name for name in listing.names if name.lower().endswith(self.suffix))
        return [name for name in named if self.fits((listing.root / name).read().replace(b"\0", b""))]

    def _labels(self, listing: Listing, images: Sequence[str]) -> dict[str, Framed]:
        names = Names(filter(is_image, folder.images(listing)), self.stored_as)
        found: dict[str, Entry] = {}
        for name in self._files(listing):
            file = listing.root / name
            for entry in self.entries(file):
                image = _image_meant(entry, names, posixpath.dirname(name), file)
                if found.setdefault(image, entry) is not entry:
                    raise UserError(f"{file} labels {image}, which has a label already. Keep one export.")
        kinds = {mark.kind.casefold() for entry in found.values() for mark in entry.marks}
        if found and not kinds:
            raise UserError(
                f"{listing.root}: its export marks nobody. Export with the points or boxes: "
                "from CVAT, as 'CVAT for images'."
            )
        kind = _kind_counted(kinds, listing.root)
        labels = {image: _framed(found[image], kind, listing.root / image) for image in images if image in found}
        if empty := [image for image, label in labels.items() if not len(label.points)]:
            advice = "An export cannot say whether they are unlabelled. If they are, remove them from it."
            log.warning(f"{listing.root}: {some_of(empty)} count as holding nobody. {advice}")
        return labels


def read_json(file: Location, shape: type[T]) -> T:
    try:
        return TypeAdapter(shape).validate_python(json.loads(file.read_text()))
    except ValidationError as error:
        first: Any = error.errors()[0]
        raise UserError(f"{file}, at {'.'.join(map(str, first['loc']))}: {first['msg']}. Export it again.") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"{file} is not JSON: {error}. Export it again.") from None


def _image_meant(entry: Entry, names: Names, beside: str, file: Location) -> str:
    fits = next(filter(None, (names.find(spelling, beside) for spelling in entry.spellings)), None)
    if fits is None:
        raise UserError(f"{file}: there is no image {entry.spellings[0]!r}. Put it in the folder.")
    if len(fits) > 1:
        raise UserError(
            f"{file}: {entry.spellings[-1]} fits {fits[0]} and {fits[1]}. Put the export beside its images."
        )
    return fits[0]


def _kind_counted(kinds: Collection[str], root: Location) -> str | None:
    if len(kinds) < 2:
        return next(iter(kinds), None)
    listed = ", ".join(sorted(kinds))
    kind = next((name for name in _PEOPLE if name in kinds), None)
    if kind is None:
        raise UserError(f"{root} has labels of several classes: {listed}. Name the one to count head.")
    log.warning(f"{root}: of the classes {listed}, only {kind} is counted.")
    return kind


def _framed(entry: Entry, kind: str | None, image: Location) -> Framed:
    marks = [mark for mark in entry.marks if mark.kind.casefold() == kind]
    if unread := [mark.shape for mark in marks if mark.point is None]:
        raise UserError(f"{image} has a label of the shape {unread[0]}. Mark each head with a point or a box.")
    if len(shapes := sorted({mark.shape for mark in marks})) > 1:
        raise UserError(f"{image} has {kind} as {' and as '.join(shapes)}, and so perhaps twice. Keep one shape.")
    return Framed(np.array([mark.point for mark in marks]).reshape(-1, 2), entry.frame)
