"""Name the files of a data set that are not read, unless they are known to hold neither pictures nor labels."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection

from ifckt_ray.data.ingest.readers.base import Listing
from ifckt_ray.data.ingest.readers.folder import OVERLAY, split_lists
from ifckt_ray.data.media import LABEL_SUFFIXES
from ifckt_ray.data.region import is_region_file
from ifckt_ray.utils import bullets, log, some_of

_HARMLESS = re.compile(
    r"(?:read_?me|licen[cs]e|copying|citation)(?:[-_. ].*)?|thumbs\.db|ehthumbs\.db|desktop\.ini|label\.html"
    r"|.*\.(?:aae|bat|cache|ipynb|m|md|py|rst|sh|thm|xmp)",
    re.IGNORECASE,
)
"""Notes, scripts, the page of `ifckt label`, and what systems and cameras keep beside photos."""


def report_unread(listing: Listing, accounted: Collection[str], labels: bool) -> None:
    """Warn of each kind of file that is not `accounted` for. If `labels` is false, label files are expected."""
    unread = [name for name in listing.names if name not in accounted and not _is_harmless(name)]
    if not labels:
        unread = [name for name in unread if not name.lower().endswith((*LABEL_SUFFIXES.split(), ".data"))]
    lists = split_lists(listing) if unread else {}
    by_suffix = defaultdict(list)
    for name in (name for name in unread if name not in lists):
        by_suffix[posixpath.splitext(name)[1].lower()].append(name)
    if by_suffix:
        heading = (
            f"{listing.root} holds files that are not read. They are not among its images and videos"
            f"{', nor labels of those in a format of docs/data.md' if labels else ''}:"
        )
        log.warning(bullets(heading, [some_of(names, 3) for names in by_suffix.values()]))


def _is_harmless(name: str) -> bool:
    return is_region_file(name) or name.endswith(OVERLAY) or bool(_HARMLESS.fullmatch(posixpath.basename(name)))
