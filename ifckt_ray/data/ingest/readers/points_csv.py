"""Images at any depth, and ``points.csv`` with columns ``image,x,y``.

A row is a head. A row without x and y marks an image with nobody in it. An image without a row has no label.
"""

from array import array

import numpy as np

from ifckt_ray.data.ingest.readers import folder
from ifckt_ray.data.ingest.readers.base import Reader
from ifckt_ray.data.ingest.readers.label_files import LabelFiles, named
from ifckt_ray.data.ingest.readers.table import Table, read_table
from ifckt_ray.data.sample import Label


def _points(table: Table, meant: list[str]) -> dict[str, Label]:
    heads = {image: array("d") for image in dict.fromkeys(meant)}
    for row, (image, x, y) in enumerate(zip(meant, *table.numbers(("x", "y")), strict=True)):
        if x is not None and y is not None:
            heads[image].extend((x, y))
        elif x is not None or y is not None:
            raise table.mistake(row, "give both x and y, or neither for an image with nobody in it.")
    return {image: np.array(points).reshape(-1, 2) for image, points in heads.items()}


_FILES = LabelFiles(lambda file: read_table(file, ("image", "x", "y")), _points)

READER = Reader("points-csv", lambda listing: named(listing, "points.csv"), folder.images, _FILES.files, _FILES.labels)
