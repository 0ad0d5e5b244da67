"""CSV label files with a fixed name and an ``image`` column: one for the whole data set, or one per folder."""

import posixpath
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ifckt_ray.data.images import is_image
from ifckt_ray.data.ingest.readers.base import Listing
from ifckt_ray.data.ingest.readers.names import Names
from ifckt_ray.data.ingest.readers.table import Table, read_table
from ifckt_ray.data.sample import Label
from ifckt_ray.utils import UserError


@dataclass(frozen=True)
class LabelFiles:
    name: str
    columns: tuple[str, ...]
    parse: Callable[[Table, list[str]], dict[str, Label]]
    """Return each image's label, given a table and the image that each row refers to."""

    def among(self, listing: Listing) -> list[str]:
        return [name for name in listing.names if posixpath.basename(name).lower() == self.name]

    def read(self, listing: Listing, images: Sequence[str]) -> dict[str, Label]:
        names = Names(filter(is_image, listing.names))
        labels: dict[str, Label] = {}
        for file in self.among(listing):
            table = read_table(listing.root / file, ("image", *self.columns))
            found = self.parse(table, _images_meant(table, names, posixpath.dirname(file)))
            if twice := found.keys() & labels.keys():
                raise UserError(f"{table.file} labels {min(twice)}, as another {self.name} does. Keep one.")
            labels |= found
        return {image: labels[image] for image in images if image in labels}


def _images_meant(table: Table, names: Names, beside: str) -> list[str]:
    meant: dict[str, str] = {}
    for row, name in enumerate(table.columns["image"]):
        if name not in meant:
            fits = names.find(name, beside)
            if not fits:
                raise table.mistake(row, f"there is no image {name!r}. Correct the name or remove the row.")
            if len(fits) > 1:
                raise table.mistake(row, f"{name} fits {fits[0]} and {fits[1]}. Write its folder too.")
            meant[name] = fits[0]
    return [meant[name] for name in table.columns["image"]]
