"""Write the page of `predict` while streams are counted and at the end. Keep an earlier page's live counts."""

import posixpath
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from itertools import count

from ifckt_ray.inference.mirror import unsent_folder
from ifckt_ray.report.counts.page import CountsPage
from ifckt_ray.runs.outputs import not_ours
from ifckt_ray.utils import Location, UserError, log

REFRESH_SECONDS = 60
LEAST_REFRESH_SECONDS = 5
"""The page is written this soon after the last time, if a camera has failed or has come back."""

_LIVE_MARK = re.compile(rb'<meta name="first-live-row" content="([^"]*)">')
_STREAMS_PEAK = re.compile(rb'(?s)content="ifckt predict --report .*<br>(rtsp|http)s?://')
"""Pages of 0.2.0 have no such mark, but name the stream of each peak."""


class PageFile:
    def __init__(self, file: Location, page: CountsPage, replace: bool) -> None:
        """An existing file needs `replace`, unless it has one of the page's marks, or shows live counts."""
        self.page, self._file = page, file
        self._written_at, self._troubles = -float("inf"), dict[str, str]()
        old = file.read() if file.is_file() else b""
        found = _LIVE_MARK.search(old)
        self._old_live_mark = found[1].decode() if found else "unknown" if _STREAMS_PEAK.search(old) else None
        """What the existing page's live counts start with, if it has any."""
        self._is_own = not old or any(mark.encode() in old for mark in page.marks)
        if not (self._is_own or self._old_live_mark or replace):
            raise not_ours(file)

    def refresh(self, troubles: Mapping[str, str]) -> None:
        """Write the page if that is due. `troubles` says why each live camera sends no frames, if it does not."""
        wait = REFRESH_SECONDS if troubles == self._troubles else LEAST_REFRESH_SECONDS
        if time.monotonic() >= self._written_at + wait:
            with suppress(UserError):  # the last writing reports a failure
                self._file.reachable()
                self._write(self.page.render(troubles, is_running=True))
            self._written_at, self._troubles = time.monotonic(), dict(troubles)

    def close(self, troubles: Mapping[str, str]) -> None:
        """Write the final page. If nothing was counted, ``--replace`` leaves another file unchanged."""
        if not self.page.has_counts() and not (self._is_own and (troubles or self.page.problems)):
            return
        text = self.page.render(troubles)
        try:
            self._write(text)
        except UserError as error:
            if not (self._file.remote and self.page.live_mark):
                raise
            (copy := _free_name(unsent_folder(self._file) / self._file.name)).write(text)
            raise UserError(f"{error} The page is kept as {copy}.") from None
        log.info(f"Report: {self._file}")

    def _write(self, text: str) -> None:
        if not self._is_own and not self.page.has_counts() and not self._old_live_mark:
            return
        if self._old_live_mark not in (None, self.page.live_mark) and self._file.is_file():
            (kept := _free_name(self._file)).write(self._file.read())
            log.info(f"{self._file} showed live counts that the new page may lack. It is kept as {kept}.")
        self._old_live_mark, self._is_own = None, True
        self._file.write(text)


def _free_name(file: Location) -> Location:
    """Return the first of ``NAME.1.html``, ``NAME.2.html`` and so on that does not exist."""
    (stem, suffix), taken = posixpath.splitext(file.name), set(file.parent.files(deep=False))
    return file.parent / next(name for number in count(1) if (name := f"{stem}.{number}{suffix}") not in taken)
