"""The label folder, and what the command may replace in it.

The page lists a mark for each file that was written with it, so a later command can tell those from the user's files.
``points.csv`` is never written here, and the frames that it labels are never changed.
"""

import hashlib
from collections.abc import Mapping

from ifckt_ray.data.ingest.listing import find_files
from ifckt_ray.data.ingest.readers.folder import is_media
from ifckt_ray.data.region import is_region_file
from ifckt_ray.runs.outputs import carries, check_output, check_place, mark_of, not_ours
from ifckt_ray.utils import Location, UserError, log, some_of

PAGE, POINTS = "label.html", "points.csv"


def file_mark(name: str, content: bytes) -> str:
    return mark_of("label", name, hashlib.sha256(content).hexdigest())


class LabelFolder:
    def __init__(self, root: Location, replace: bool) -> None:
        self.root, self.page, self.points, self._replace = root, root / PAGE, root / POINTS, replace

    def check_place(self, frames: Location) -> None:
        """Refuse a folder that cannot be written, or in which the copies would mix with the original frames."""
        check_place(self.page)
        out, given = self.root.real(), frames.real()
        if given in (out, *out.above()):
            raise UserError(
                f"{self.root} is within {frames}, so its copies would be read as more frames. Choose a folder outside."
            )
        if out in given.above():
            raise UserError(f"{self.root} holds {frames}, which would be read with the labels. Choose a new folder.")

    def check_page(self, mark: str) -> None:
        """Refuse to replace a page that was made from other inputs. This needs no counts, so it can fail early."""
        if self.points.is_file() and self.page.is_file() and not carries(self.page, mark):
            raise self._holds_labels()
        check_output(self.page, mark, self._replace)

    def write(self, files: Mapping[str, bytes], page: str) -> None:
        """Write the frames and masks, remove those of an earlier choice, and write the page last."""
        earlier_page = self.page.read() if self.page.is_file() else b""
        present = [name for name in find_files(self.root).names if is_media(name) or is_region_file(name)]
        ours = {name for name in present if file_mark(name, (self.root / name).read()).encode() in earlier_page}
        new = [name for name, content in files.items() if not _holds(self.root / name, content)]
        changed, stale = [name for name in new if (self.root / name).is_file()], ours - files.keys()
        if self.points.is_file() and (changed or stale or (new and not earlier_page)):
            raise self._holds_labels()
        if not self._replace and (users := [name for name in changed if name not in ours]):
            raise not_ours(self.root / users[0], len(users) - 1)
        for name in new:
            check_place(self.root / name)
        for name in stale:
            (self.root / name).remove()
        for name in new:
            (self.root / name).write(files[name])
        self.page.write(page)
        if others := [name for name in present if name not in ours and name not in files]:
            log.warning(
                f"{self.root} also holds {some_of(others)}. They are not on the page, and are left as they are."
            )

    def _holds_labels(self) -> UserError:
        return UserError(
            f"{self.points} holds labels for another choice of frames, and not even --replace changes those. "
            f"Choose another output, or move {POINTS} away first."
        )


def _holds(file: Location, content: bytes) -> bool:
    return file.is_file() and file.read() == content
