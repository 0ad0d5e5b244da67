"""``--report``: write the page while streams are counted and at the end. Keep an earlier page's live counts."""

import posixpath
import re
import time
from contextlib import suppress
from functools import cache
from itertools import chain, count

from ifckt_ray.inference.mirror import unsent_folder
from ifckt_ray.inference.page import history
from ifckt_ray.inference.page.gallery import frames_to_show
from ifckt_ray.inference.page.render import CountsPage
from ifckt_ray.inference.predict import CountedFrame, FileEnd
from ifckt_ray.inference.readings import Event
from ifckt_ray.inference.sinks.base import Sink
from ifckt_ray.runs.outputs import check_place, mark_of, not_ours
from ifckt_ray.utils import Location, UserError, log

REFRESH_SECONDS = 60
LEAST_REFRESH_SECONDS = 5
"""The page is written this soon after the last time, if a camera has failed or has come back."""

_LIVE_MARK = re.compile(rb'<meta name="first-live-row" content="([^"]*)">')
_STREAMS_PEAK = re.compile(rb'(?s)content="ifckt predict --report .*<br>(rtsp|http)s?://')
"""Pages of 0.2.0 have no such mark, but name the stream of each peak."""


class PageSink(Sink):
    options = ("report",)

    def open(self) -> None:
        """An existing file needs ``--replace``, unless it has one of the page's marks, or shows live counts."""
        readings, options, inputs = self.readings, self.readings.options, self.readings.inputs
        file = options.report
        assert file
        if options.csv and options.csv.real() == file.real():
            raise UserError(f"--csv and --report are both {file}. Give each its own file.")
        check_place(file, readings.sources)
        places = [place.real() for place in inputs.given] + [stream.path for stream in inputs.streams]
        marks = [mark_of("predict --report", readings.predictor.pictures.settings, places)]
        marks += [mark_of("predict --report", options.csv.real(), readings.settings)] if options.csv else []
        old = file.read() if file.is_file() else b""
        found = _LIVE_MARK.search(old)
        self._old_live_mark = found[1].decode() if found else "unknown" if _STREAMS_PEAK.search(old) else None
        """What the existing page's live counts start with, if it has any."""
        self._is_own = not old or any(mark.encode() in old for mark in marks)
        if not (self._is_own or self._old_live_mark or options.replace):
            raise not_ours(file)
        level = readings.calibration.level if readings.calibration else None
        self._page = CountsPage(marks, level, options.fps if inputs.streams else None)
        self._page.problems += inputs.failures
        self._file, self._files_left, self._has_begun = file, len(inputs.files), False
        self._troubles, self._written_troubles, self._written_at = dict[str, str](), dict[str, str](), -float("inf")
        shown = cache(lambda: frames_to_show(chain(*(stored.entries() for stored in readings.stored.values()))))
        if not options.no_pictures:
            readings.recount_if.append(lambda one, at: (readings.stored[one.real.uri].path, at) in shown())

    def write(self, event: Event) -> None:
        if not self._has_begun:
            self._add_earlier_rows()
            self._has_begun = True
        if isinstance(event, CountedFrame):
            self._page.add([event.entry])
            if event.sketch and event.reading.is_sound:
                self._page.see(*event.entry, event.sketch)
        elif isinstance(event, FileEnd):
            self._page.problems += filter(None, [event.failure, *event.warnings])
            self._files_left -= 1
        else:
            self._troubles = event.troubles
            wait = REFRESH_SECONDS if self._troubles == self._written_troubles else LEAST_REFRESH_SECONDS
            if time.monotonic() >= self._written_at + wait:
                with suppress(UserError):  # `close` reports a failure that lasts
                    self._file.reachable()
                    self._store(self._page.render(self._troubles, is_running=True))
                self._written_at, self._written_troubles = time.monotonic(), self._troubles

    def close(self) -> None:
        """Write the final page, unless it would lack some files, or would replace another file with no counts."""
        has_news = self._page.has_counts() or (self._is_own and (self._troubles or self._page.problems))
        if self._files_left or not self._has_begun or not has_news or self.readings.taken_over:
            return
        text = self._page.render(self._troubles)
        try:
            self._store(text)
        except UserError as error:
            if not (self._file.remote and self._page.live_mark):
                raise
            (copy := _free_name(unsent_folder(self._file) / self._file.name)).write(text)
            raise UserError(f"{error} The page is kept as {copy}.") from None
        log.info(f"Report: {self._file}")

    def _add_earlier_rows(self) -> None:
        """Begin with all rows of the table, or else with the last week of the history."""
        readings, options = self.readings, self.readings.options
        if options.db and not options.csv:
            self._page.live_mark = history.live_mark(options.db)
            history.fill(self._page, options.db, left_out=[one.real for one in readings.inputs.files])
        else:
            self._page.add(readings.history())

    def _store(self, text: str) -> None:
        if not self._is_own and not self._page.has_counts() and not self._old_live_mark:
            return
        if self._old_live_mark not in (None, self._page.live_mark) and self._file.is_file():
            (kept := _free_name(self._file)).write(self._file.read())
            log.info(f"{self._file} showed live counts that the new page may lack. It is kept as {kept}.")
        self._old_live_mark, self._is_own = None, True
        self._file.write(text)


def _free_name(file: Location) -> Location:
    """Return the first of ``NAME.1.html``, ``NAME.2.html`` and so on that does not exist."""
    (stem, suffix), taken = posixpath.splitext(file.name), set(file.parent.files(deep=False))
    return file.parent / next(name for number in count(1) if (name := f"{stem}.{number}{suffix}") not in taken)
