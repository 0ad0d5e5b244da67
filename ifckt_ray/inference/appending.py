"""Append to a file for any length of time, without holding it in memory."""

import time
from tempfile import TemporaryDirectory

from ifckt_ray.utils import Location, UserError, log

LEAST_SECONDS_BETWEEN_UPLOADS = 5


class Appender:
    """S3 cannot append, so there a local copy grows and is uploaded at intervals, in `share` of the running time."""

    def __init__(self, file: Location, share: float) -> None:
        self._file = self._growing = file
        self._share, self._due, self._failing = share, 0.0, False
        if file.remote:
            self._folder = TemporaryDirectory()
            self._growing = Location.of(self._folder.name) / file.name
            self._growing.write(file.read())

    def append(self, text: str) -> None:
        self._growing.append(text)
        if self._file.remote and (start := time.monotonic()) >= self._due:
            try:
                self._file.reachable().upload(self._growing)
                self._failing = False
            except UserError as error:
                (log.debug if self._failing else log.warning)(f"{error} The rows are kept, and will be sent later.")
                self._failing = True
            self._due = start + max(LEAST_SECONDS_BETWEEN_UPLOADS, (time.monotonic() - start) / self._share)

    def close(self) -> None:
        if self._file.remote:
            with self._folder:
                self._file.upload(self._growing)
