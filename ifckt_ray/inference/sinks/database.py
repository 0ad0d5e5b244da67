"""``--db``: add each row to the history. Files that it already holds are not counted again."""

import time

from ifckt_ray.inference.history import History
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
        self._stamps: dict[Location, str] = {}
        """The stamp of each file that has rows with these settings."""
        self._resume()

    def write(self, event: Event) -> None:
        if self.readings.taken_over:
            raise self.readings.taken_over[0]
        if not isinstance(event, Heartbeat) and event.stamp:  # a file that cannot be reached keeps its rows
            self._note_file(event, event.stamp)
        if isinstance(event, CountedFrame):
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
        readings, others = self.readings, 0
        for one in readings.inputs.files:
            counted, settings = self.history.stored(one.real, one.path, one.camera) or (None, readings.settings)
            others += settings != readings.settings
            if counted and settings == readings.settings:
                readings.stored[one.real.uri], self._stamps[one.real] = counted, counted.stamp
        if others and not readings.options.replace:
            files = number_of(others, "input")
            raise would_replace(f"{self._file} has counts of {files} by another model, or with other zones or --fps.")

    def _note_file(self, event: CountedFrame | FileEnd, stamp: str) -> None:
        one, settings = event.input, self.readings.settings
        if self._stamps.get(one.real) != stamp:  # the file is new, or has changed
            self._stamps[one.real] = stamp
            self.history.forget(one.real)
            self.history.note(one.real, CountedFile(one.path, one.camera, stamp), settings)
        if isinstance(event, FileEnd) and not event.failure:
            self.history.note(one.real, CountedFile(one.path, one.camera, stamp, {}, True, event.warnings), settings)
