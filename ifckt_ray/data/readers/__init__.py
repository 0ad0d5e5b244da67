"""One reader a layout, and the choice between them."""

from ifckt_ray.data.images import is_clutter
from ifckt_ray.data.readers import (
    counts_csv,
    folder,
    jhu_crowd,
    mall,
    nwpu_crowd,
    points_csv,
    shanghaitech,
    ucf_cc_50,
    ucf_qnrf,
)
from ifckt_ray.data.readers.base import Listing, Reader
from ifckt_ray.errors import UserError
from ifckt_ray.storage import Location

# The first that recognises a listing reads it.
READERS: dict[str, Reader] = {}
for _reader in (points_csv, shanghaitech, mall, ucf_qnrf, ucf_cc_50, jhu_crowd, nwpu_crowd, counts_csv, folder):
    READERS[_reader.NAME] = _reader


def list_folder(root: Location) -> Listing:
    if root.reach().is_file():
        raise UserError(f"{root} is a file. Give the folder that holds the images.")
    names = [name for name in root.files() if not is_clutter(name)]
    if not names:
        raise UserError(f"{root} does not exist or is empty. Check the path.")
    return Listing(root, names)


def choose_reader(listing: Listing, name: str | None = None) -> Reader:
    if name is None:
        return next(reader for reader in READERS.values() if reader.recognises(listing))
    if name not in READERS:
        raise UserError(f"There is no format {name}. Choose from {', '.join(READERS)}.")
    if not READERS[name].recognises(listing):
        raise UserError(f"{listing.root} is not in the {name} layout. Leave --format out to detect it.")
    return READERS[name]
