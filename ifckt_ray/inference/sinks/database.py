"""``--db``: add each row to the history. Files that it already holds are not counted again."""

import time
from contextlib import suppress
from functools import cache

from ifckt_ray.inference.history import History
from ifckt_ray.inference.inputs import Input
from ifckt_ray.inference.predict import CountedFrame, FileEnd
from ifckt_ray.inference.readings import Event, Heartbeat
from ifckt_ray.inference.receipt import CountedFile
from ifckt_ray.inference.sinks.base import Sink
from ifckt_ray.runs.lease import lease
from ifckt_ray.runs.outputs import check_place
from ifckt_ray.utils import Location, UserError, log, number_of, would_replace

RETRY_SECONDS = 2.0
MOST_WAITING = 100_000
"""How many rows may wait in memory while the file is locked or its disk is full. Then the command ends."""


class DatabaseSink(Sink):
    options = ("db",)

    def open(self) -> None:
        readings, options = self.readings, self.readings.options
        file = options.db
        assert file
        if file.remote:
            raise UserError(f"{file}: SQLite needs a file on this machine's own disk. Give a local path.")
        if file.real() in [other.real() for other in (options.csv, options.report) if other]:
            raise UserError(f"{file} is given for two outputs. Give each its own file.")
        check_place(file, readings.sources, is_for_history=True)
        if readings.inputs.streams:  # two commands that watch the same cameras would double their rows
            self.held.enter_context(lease(file.parent, readings.taken_over.append, file.name))
        self._file, self.history = file, History(file)
        self.held.callback(self.history.close)
        self._retry_at: float | None = None
        self._settings_of = cache(readings.settings_of)
        self._files: dict[Location, CountedFile] = {}
        """Each file that has rows with these settings. Its readings are those that earlier commands stored."""
        self._resume()

    def write(self, event: Event) -> None:
        if self.readings.taken_over:
            raise self.readings.taken_over[0]
        if not isinstance(event, Heartbeat) and event.stamp:  # a file that cannot be reached keeps its rows
            self._add_of_file(event, event.stamp)
        elif isinstance(event, CountedFrame):
            self.history.add(event)
        if self.history.waiting:
            self.commit()

    def commit(self) -> None:
        """Store the new rows. If that fails, counting goes on, and they wait."""
        if self._retry_at and time.monotonic() < self._retry_at:
            return
        try:
            self.history.commit()
        except UserError as error:
            if len(self.history.waiting) > MOST_WAITING:
                raise
            if not self._retry_at:
                log.warning(f"{error} Counting goes on, and the rows wait in memory.")
            self._retry_at = time.monotonic() + RETRY_SECONDS
        else:
            if self._retry_at:
                log.info(f"{self._file} has all rows again.")
            self._retry_at = None

    def _resume(self) -> None:
        """Hand over the stored rows of the files. With ``--csv`` too, the table's rows take their place."""
        readings, options, others = self.readings, self.readings.options, 0
        shows_files = options.csv or options.report or options.as_json or options.maps or options.overlays
        for one in readings.inputs.files:
            if not (noted := self.history.noted(one.real, one.path, one.camera)):
                continue
            counted, settings = noted
            if settings != self._settings_of(one.camera):
                others += 1
            elif readings.inputs.streams and not shows_files and self._is_done(one, counted):
                readings.left_out.add(one.real)  # so that live cameras do not wait for the past at each start
            else:
                counted.readings = self.history.readings(one.real)
                readings.stored[one.real.uri] = self._files[one.real] = counted
        if others and not options.replace:
            files = number_of(others, "input")
            raise would_replace(f"{self._file} has counts of {files} by another model, or with other zones or --fps.")

    def _is_done(self, one: Input, counted: CountedFile) -> bool:
        with suppress(UserError):  # the file is reported when it is counted
            return counted.whole and counted.stamp == self.readings.predictor.stamp(one)
        return False

    def _add_of_file(self, event: CountedFrame | FileEnd, stamp: str) -> None:
        """Add what the history lacks."""
        one, settings = event.input, self._settings_of(event.input.camera)
        if (counted := self._files.get(one.real)) is None or counted.stamp != stamp:  # it is new, or has changed
            counted = self._files[one.real] = CountedFile(one.path, one.camera, stamp)
            self.history.forget(one.real)
            self.history.note(one.real, counted, settings)
        if isinstance(event, CountedFrame):
            stored = counted.readings.get(event.reading.seconds)
            if stored is None or stored.status != event.reading.status:
                self.history.add(event)
        elif not (event.failure or counted.whole):
            self.history.note(one.real, CountedFile(one.path, one.camera, stamp, {}, True, event.warnings), settings)
