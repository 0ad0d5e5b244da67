"""Images at any depth, and ``points.csv`` with columns ``image,x,y``: one in all, or one a folder.

A row is a head. A row without x and y marks an image with nobody in it. An image without a row has no label.
"""

import posixpath
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ifckt_ray.data.images import is_image
from ifckt_ray.data.readers import folder
from ifckt_ray.data.readers.base import Listing
from ifckt_ray.data.readers.names import Names
from ifckt_ray.data.readers.table import Table, read_table
from ifckt_ray.errors import UserError

NAME = "points-csv"

images = folder.images


def _label_files(listing: Listing) -> list[str]:
    return [name for name in listing.names if posixpath.basename(name).lower() == "points.csv"]


def recognises(listing: Listing) -> bool:
    return bool(_label_files(listing))


def labels(listing: Listing, images: Sequence[str]) -> dict[str, np.ndarray]:
    names = Names(filter(is_image, listing.names))
    points: dict[str, np.ndarray] = {}
    for file in _label_files(listing):
        found = _points(read_table(listing.root / file, ("image", "x", "y")), names, posixpath.dirname(file))
        if twice := found.keys() & points.keys():
            raise UserError(f"{listing.root / file} labels {min(twice)}, as another points.csv does. Keep one.")
        points |= found
    return {image: points[image] for image in images if image in points}


def _points(table: Table, names: Names, beside: str) -> dict[str, np.ndarray]:
    meant: dict[str, str] = {}
    heads: dict[str, list[tuple[float, float]]] = defaultdict(list)
    xs, ys = table.numbers(("x", "y"))
    for row, (name, x, y) in enumerate(zip(table.columns["image"], xs, ys, strict=True)):
        if name not in meant:
            fits = names.find(name, beside)
            if not fits:
                raise table.mistake(row, f"there is no image {name!r}. Correct the name or remove the row.")
            if len(fits) > 1:
                raise table.mistake(row, f"{name} fits {fits[0]} and {fits[1]}. Write its folder too.")
            meant[name] = fits[0]
        if x is not None and y is not None:
            heads[meant[name]].append((x, y))
        elif x is not None or y is not None:
            raise table.mistake(row, "give both x and y, or neither for an image with nobody in it.")
    return {image: np.array(heads[image]).reshape(-1, 2) for image in meant.values()}
