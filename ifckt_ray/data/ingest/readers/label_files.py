"""Tables that label many images, with a column of their names: one table for the whole data set, or several."""

import posixpath
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ifckt_ray.data.images import is_image
from ifckt_ray.data.ingest.readers import folder
from ifckt_ray.data.ingest.readers.base import Listing
from ifckt_ray.data.ingest.readers.names import Names, path_parts
from ifckt_ray.data.ingest.readers.table import Table
from ifckt_ray.data.sample import Label
from ifckt_ray.utils import Location, UserError, log, some_of


def named(listing: Listing, file: str) -> list[str]:
    return [name for name in listing.names if posixpath.basename(name).lower() == file]


@dataclass(frozen=True)
class LabelFiles:
    table: Callable[[Location], Table]
    """Read a file. Its first column names the images."""
    parse: Callable[[Table, list[str]], dict[str, Label]]
    """Return each image's label, given a table and the image that each row refers to."""

    def files(self, listing: Listing) -> dict[str, str]:
        return {image: file for image, (file, _) in self._read(listing).items()}

    def labels(self, listing: Listing, images: Sequence[str]) -> dict[str, Label]:
        if not (found := self._read(listing)):
            log.warning(f"{listing.root}: no image has a label in {some_of(listing.claimed)}.")
        return {image: found[image][1] for image in images if image in found}

    def _read(self, listing: Listing) -> dict[str, tuple[str, Label]]:
        names = Names(sorted({*filter(is_image, listing.names), *folder.photos(listing)}))
        found: dict[str, tuple[str, Label]] = {}
        for file in listing.claimed:
            table = self.table(listing.root / file)
            labels = self.parse(table, _images_meant(table, names, file))
            if twice := labels.keys() & found.keys():
                raise UserError(f"{table.file} labels {min(twice)}, as {found[min(twice)][0]} does. Keep one.")
            found |= {image: (file, label) for image, label in labels.items()}
        return found


def _images_meant(table: Table, names: Names, file: str) -> list[str]:
    column, written = next(iter(table.columns.items()))
    meant: dict[str, str] = {}
    first_names: dict[str, str] = {}
    for row, name in enumerate(written):
        if name not in meant:
            fits = names.find([name], file) or (names.numbered(name, file) if column != "image" else [])
            if not fits:
                raise table.mistake(row, f"there is no image {name!r}. Correct the name or remove the row.")
            if len(fits) > 1:
                raise table.mistake(row, f"{name} fits {fits[0]} and {fits[1]}. Write its folder too.")
            meant[name], first = fits[0], first_names.setdefault(fits[0], name)
            if any(a != b for a, b in zip(path_parts(name)[-2::-1], path_parts(first)[-2::-1], strict=False)):
                raise table.mistake(row, f"{name} and {first} both fit only {fits[0]}. Correct one of the names.")
    return [meant[name] for name in written]
