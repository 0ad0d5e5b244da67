"""The readers, one for each layout, and the choice between them."""

from collections.abc import Mapping

from ifckt_ray.data.ingest.readers import (
    coco,
    counts_csv,
    cvat,
    folder,
    gcc,
    jhu_crowd,
    label_studio,
    mall,
    nwpu_crowd,
    points_csv,
    shanghaitech,
    ucf_cc_50,
    ucf_qnrf,
    worldexpo,
)
from ifckt_ray.data.ingest.readers.base import Listing, Reader
from ifckt_ray.utils import UserError

# The first reader that recognises a listing is used.
_BENCHMARKS = (shanghaitech, mall, gcc, worldexpo, ucf_qnrf, ucf_cc_50, jhu_crowd, nwpu_crowd)
_ORDER = (points_csv, *_BENCHMARKS, coco, cvat, label_studio, counts_csv, folder)
READERS: dict[str, Reader] = {module.READER.name: module.READER for module in _ORDER}


def choose_reader(listing: Listing, name: str | None, labels: bool) -> Reader:
    if name is None:
        return next(one for one in READERS.values() if (labels or not one.by_content) and one.recognises(listing))
    if name not in READERS:
        raise UserError(f"There is no format {name}. Choose from {', '.join(READERS)}.")
    if not READERS[name].recognises(listing):
        raise UserError(f"{listing.root} is not in the {name} layout. Leave --format out to detect it.")
    return READERS[name]


def settle_options(reader: Reader, given: Mapping[str, str]) -> dict[str, str]:
    for key, value in given.items():
        if value not in reader.options.get(key, ()):
            offered = ", ".join(f"{name}={'|'.join(choices)}" for name, choices in reader.options.items())
            raise UserError(f"--option {key}={value}: the {reader.name} format takes {offered or 'no options'}.")
    return {key: given.get(key, choices[0]) for key, choices in reader.options.items()}
