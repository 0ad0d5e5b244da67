"""A table on S3, which cannot be appended to. A local copy grows instead, and is uploaded at intervals."""

import hashlib
import os
import shutil
import time
from collections.abc import Callable
from contextlib import AbstractContextManager

from ifckt_ray.inference.journal import Journal
from ifckt_ray.runs.formats import MIRROR
from ifckt_ray.runs.outputs import receipt_of
from ifckt_ray.utils import Location, UserError, log
from ifckt_ray.utils.storage import as_bytes

SENDING_SHARE = 0.1
"""The fraction of the running time that uploads may take."""
LEAST_SECONDS_BETWEEN_UPLOADS = 5


def unsent_folder(remote: Location) -> Location:
    """Return the local folder for what has not reached this place on S3 yet. It outlasts the command and a restart."""
    root = Location.of(os.environ.get("XDG_STATE_HOME") or "~/.local/state") / "ifckt/unsent"
    folder = root / hashlib.sha256(as_bytes(remote.uri)).hexdigest()[:16]
    try:
        os.makedirs(folder.uri, 0o700, exist_ok=True)
    except OSError as error:
        cure = "Set XDG_STATE_HOME to a folder that you can write to."
        raise UserError(f"{remote} needs a local copy in {root}: {error.strerror}. {cure}") from None
    return folder


class Mirror(AbstractContextManager["Mirror"]):
    """The copy is removed only when S3 has all of its rows. Until then, the next command goes on from it."""

    def __init__(self, remote: Location) -> None:
        self._remote, self._folder = remote, unsent_folder(remote)
        self.copy, self._state = self._folder / remote.name, self._folder / f".{remote.name}.sent"
        self._is_needed = self._state.is_file()
        """Whether the copy may have rows that S3 lacks."""
        self._due, self._failing = 0.0, False
        self._stamp, self._sent = MIRROR.read(self._state, _state) if self._is_needed else ("", 0)
        """The stamp that the table had on S3, and the size that the journal had, when the two copies last agreed."""
        if self._fetch():
            receipt = receipt_of(remote)
            receipt_of(self.copy).write(receipt.read() if receipt.is_file() else b"")

    def send_if_due(self, merge: Callable[[], None]) -> bool:
        """Upload the copy if it is time to. Return whether it was sent."""
        self._is_needed = True
        if (start := time.monotonic()) < self._due:
            return False
        try:
            self._remote.reachable()
            self._send(merge)
            self._failing = False
        except UserError as error:
            (log.debug if self._failing else log.warning)(f"{error} The rows are kept in {self.copy}, to send later.")
            self._failing = True
        self._due = start + max(LEAST_SECONDS_BETWEEN_UPLOADS, (time.monotonic() - start) / SENDING_SHARE)
        return not self._failing

    def finish(self, merge: Callable[[], None]) -> None:
        self._is_needed = True
        try:
            self._send(merge)
        except UserError as error:
            cure = "The next `ifckt predict` on this machine with the same --csv sends them."
            raise UserError(f"{error} The rows are kept in {self.copy}. {cure}") from None
        self._is_needed = False

    def __exit__(self, *error: object) -> None:
        if not self._is_needed:
            shutil.rmtree(self._folder.uri)

    def _send(self, merge: Callable[[], None]) -> None:
        """If someone else has changed the table on S3, take theirs, and let `merge` add the rows that it lacks."""
        if self._fetch():
            merge()
        for local, remote in ((receipt_of(self.copy), receipt_of(self._remote)), (self.copy, self._remote)):
            remote.upload(local)
        self._note(self._remote.stamp(), Journal(self.copy).size())

    def _fetch(self) -> bool:
        """Download the table if it has changed on S3. Return whether it had."""
        stamp = self._remote.stamp() if self._remote.is_file() else None
        if stamp == self._stamp:
            return False
        content, journal = self._remote.read() if stamp else b"", Journal(self.copy)
        if not content:  # the table was moved away, with the rows that had been sent
            journal.forget(self._sent)
        self.copy.write(content)
        self._note(stamp, self._sent if content else 0)
        return True

    def _note(self, stamp: str | None, sent: int) -> None:
        self._stamp, self._sent = stamp, sent
        self._state.write(MIRROR.dumps({"table": self._remote.uri, "stamp": stamp, "sent": sent}))


def _state(table: str, stamp: str | None, sent: int) -> tuple[str | None, int]:
    return stamp, sent
