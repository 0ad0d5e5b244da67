"""Images at any depth, and ``counts.csv`` with columns ``image,count``: enough to score a model, not to train one.

An image without a row, or with an empty count, has no label.
"""

from ifckt_ray.data.ingest.readers import folder
from ifckt_ray.data.ingest.readers.base import Listing, Reader
from ifckt_ray.data.ingest.readers.label_files import LabelFiles, named
from ifckt_ray.data.ingest.readers.table import IMAGE_COLUMNS, Table, header_with, read_table
from ifckt_ray.data.sample import MAX_POINTS, Label
from ifckt_ray.utils import Location

COLUMNS = (*IMAGE_COLUMNS, "id")


def _counts(table: Table, meant: list[str]) -> dict[str, Label]:
    counts: dict[str, Label] = {}
    for row, (image, count) in enumerate(zip(meant, *table.numbers(("count",)), strict=True)):
        if count is None:
            continue
        if not (count.is_integer() and 0 <= count <= MAX_POINTS):
            written = table.columns["count"][row]
            raise table.mistake(row, f"count is {written}; it must be a whole number from 0 to {MAX_POINTS}.")
        if counts.setdefault(image, int(count)) != count:
            raise table.mistake(row, f"an earlier row gives {image} another count. Keep one.")
    return counts


def _table(file: Location) -> Table:
    header = header_with(file.read_text(), COLUMNS, ["count"])
    return read_table(file, (next(filter(header.__contains__, COLUMNS), "image"), "count"))


def _claims(listing: Listing) -> list[str]:
    return named(listing, "counts.csv")


FILES = LabelFiles(_table, _counts)

READER = Reader("counts-csv", _claims, folder.images, FILES.files, FILES.labels, has_points=False)
