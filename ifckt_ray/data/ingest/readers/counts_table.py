"""A table of counts with a name such as ``labels.csv``. Its column of images may hold their numbers, as on Kaggle.

The name must say that these are labels, since a table of a model's own counts has the same columns.
"""

from functools import partial

from ifckt_ray.data.ingest.readers import folder
from ifckt_ray.data.ingest.readers.base import Listing, Reader, as_text
from ifckt_ray.data.ingest.readers.counts_csv import COLUMNS, FILES
from ifckt_ray.data.ingest.readers.sidecars import matching
from ifckt_ray.data.ingest.readers.table import HEADER_WITHIN, header_with

_NAME = (
    r"(?:.*/)?(?![^/]*pred)(?:[^/]*[-_ .])?(?:annotations?|counts?|gt|labels?|(?:ground)?truth)(?:[-_ .][^/]*)?\.[ct]sv"
)


def _claims(listing: Listing) -> list[str]:
    starts = listing.starts(matching(_NAME, listing), HEADER_WITHIN)
    return [name for name, start in starts if header_with(as_text(start), COLUMNS, ["count"])]


_images = partial(folder.images_by_label_files, label_files=FILES.files)

READER = Reader("counts-table", _claims, _images, FILES.files, FILES.labels, by_content=True, has_points=False)
