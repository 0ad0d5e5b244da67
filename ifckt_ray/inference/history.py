"""The history of counts: an SQLite file with a row for each frame, which other programs may read at any time."""

import json
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from ifckt_ray.inference.predict import CountedFrame
from ifckt_ray.inference.receipt import CountedFile
from ifckt_ray.inference.rows import Reading, json_row
from ifckt_ray.runs.formats import HISTORY
from ifckt_ray.runs.outputs import HISTORY_ID
from ifckt_ray.utils import Location, UserError
from ifckt_ray.utils.errors import PassingError
from ifckt_ray.utils.storage import as_text, from_text

LONG_WAIT, SHORT_WAIT = 30.0, 0.1
"""The seconds to wait while another program locks the file: at the start and the end, and while counting."""

_PASSING = sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR
_SCHEMA = f"""
BEGIN IMMEDIATE;
PRAGMA application_id = {int.from_bytes(HISTORY_ID)};
PRAGMA user_version = {HISTORY.version};
CREATE TABLE IF NOT EXISTS counts (
    unix_time REAL, camera TEXT NOT NULL, count REAL, status TEXT NOT NULL, zones TEXT, low REAL, high REAL,
    raw_count REAL, model TEXT, time TEXT, seconds REAL, path TEXT NOT NULL,
    file TEXT,         -- the real path of the frame's file
    name TEXT NOT NULL -- that file's name, by which footage is known after it was moved
);
CREATE UNIQUE INDEX IF NOT EXISTS by_time ON counts (unix_time, camera, name);
CREATE UNIQUE INDEX IF NOT EXISTS by_file ON counts (file, ifnull(seconds, -1)) WHERE file IS NOT NULL;
CREATE VIEW IF NOT EXISTS zone_counts AS
    SELECT unix_time, camera, key AS zone, value AS count, status, time FROM counts, json_each(zones);
CREATE TABLE IF NOT EXISTS files (file TEXT PRIMARY KEY, stamp TEXT, settings TEXT, whole INTEGER, warnings TEXT);
COMMIT;
"""
_INSERT = f"INSERT OR REPLACE INTO counts VALUES ({', '.join('?' * 14)})"
READING = "ifnull(count, ifnull(raw_count, 0)), seconds, time, zones, low, high, model, status"
"""The columns that `reading_of` takes."""


class History:
    """Changes wait in memory until `commit`, which stores all of them or none."""

    def __init__(self, file: Location) -> None:
        self._file = file
        self.waiting: list[tuple[str, tuple[Any, ...]]] = []
        with explained(file):
            self._connect()

    def add(self, frame: CountedFrame) -> None:
        """Add a frame's row. It replaces the row of the same frame, if that was counted before, or has been moved."""
        row, real = json_row(*frame.entry), frame.input.real
        time, path, zones = frame.reading.time, as_text(row["path"]), row.get("zones")
        # The URL of a video stands for its file, if the video has no clock.
        file, name = (as_text(real.uri), as_text(real.name)) if frame.stamp else (None if time else path, "")
        moment = time and datetime.fromisoformat(time).timestamp()
        values = moment, as_text(row["camera"]), row["count"], row["status"], zones and json.dumps(zones)
        others = map(row.get, ("low", "high", "raw_count", "model", "time", "seconds"))
        if frame.stamp and time:
            self._take_over(moment, values[1], name, file)
        self.waiting.append((_INSERT, (*values, *others, path, file, name)))

    def forget(self, file: Location) -> None:
        self.waiting += [(f"DELETE FROM {table} WHERE file = ?", (as_text(file.uri),)) for table in ("counts", "files")]

    def note(self, file: Location, counted: CountedFile, settings: str) -> None:
        """Record from what a file's rows come, and whether they are complete."""
        values = as_text(file.uri), counted.stamp, settings, counted.whole, json.dumps(counted.warnings)
        self.waiting.append(("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?)", values))

    def noted(self, file: Location, path: str, camera: str) -> tuple[CountedFile, str] | None:
        """Return what an earlier command noted of a file, without its rows, and that command's settings."""
        found = self._ask("SELECT * FROM files WHERE file = ?", as_text(file.uri))
        if not found:
            return None
        _, stamp, settings, whole, warnings = found[0]
        return CountedFile(path, camera, stamp, {}, bool(whole), json.loads(warnings)), settings

    def readings(self, file: Location) -> dict[float | None, Reading]:
        rows = self._ask(f"SELECT {READING} FROM counts WHERE file = ?", as_text(file.uri))
        return {reading.seconds: reading for reading in map(reading_of, rows)}

    def commit(self) -> None:
        with explained(self._file):
            if self._inode != _inode_of(self._file):
                self._begin_anew()
            with self._connection:
                for statement, values in self.waiting:
                    self._connection.execute(statement, values)
        self.waiting.clear()

    def close(self) -> None:
        """Store what waits. Leave one plain file, which a program can read without leave to write in its folder."""
        try:
            self._wait_for_locks(LONG_WAIT)
            self.commit()
        finally:
            with suppress(sqlite3.Error):  # another program has it open, and so keeps its log
                self._wait_for_locks(SHORT_WAIT)
                self._connection.execute("PRAGMA journal_mode = DELETE")
            self._connection.close()

    def _take_over(self, moment: object, camera: str, name: str, file: str | None) -> None:
        """A row may replace another file's only if that file is gone. Otherwise they may be of two cameras."""
        query = "SELECT file FROM counts WHERE unix_time = ? AND camera = ? AND name = ? AND file != ?"
        for (other,) in self._ask(query, moment, camera, name, file):
            if Location(from_text(other)).is_file():
                raise UserError(
                    f"{self._file} has a count of the camera {camera} at the time of {file}, from {other}. "
                    "If these are two cameras, give each its own name, as NAME=FOLDER. If one is a copy, leave it out."
                )
            self.waiting.append(("DELETE FROM files WHERE file = ?", (other,)))

    def _ask(self, query: str, *values: object) -> list[Any]:
        with explained(self._file):
            return self._connection.execute(query, values).fetchall()

    def _connect(self) -> None:
        Path(self._file.parent.uri).mkdir(parents=True, exist_ok=True)
        self._connection = sqlite3.connect(self._file.uri, LONG_WAIT, isolation_level="IMMEDIATE")
        _check_kind(self._connection, self._file)
        self._connection.executescript(_SCHEMA)
        # With a write-ahead log, readers and the writer never wait for each other, and a commit needs no flush.
        self._connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
        self._wait_for_locks(SHORT_WAIT)
        self._inode = _inode_of(self._file)

    def _begin_anew(self) -> None:
        """The file was renamed or deleted. Move the log's rows into it, and begin a new file under the old name."""
        self._connection.execute("PRAGMA wal_checkpoint(FULL)")
        earlier = self._connection
        for ending in ("-wal", "-shm"):
            Location(self._file.uri + ending).remove()
        self._connect()
        earlier.close()

    def _wait_for_locks(self, seconds: float) -> None:
        self._connection.execute(f"PRAGMA busy_timeout = {1000 * seconds:.0f}")


def opened_to_read(file: Location) -> sqlite3.Connection:
    with explained(file):
        connection = sqlite3.connect(f"{Path(file.uri).as_uri()}?mode=rw", LONG_WAIT, uri=True)
        _check_kind(connection, file)
    return connection


def _check_kind(connection: sqlite3.Connection, file: Location) -> None:
    """Refuse any other file than a history or an empty one, and a history of a later release.

    Only SQLite may open the file here. If this process closed it otherwise, the system would drop the writer's locks,
    and another program could then delete the log of the newest rows.
    """
    names = "page_count", "application_id", "user_version"
    try:
        pages, kind, version = (connection.execute(f"PRAGMA {name}").fetchone()[0] for name in names)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_NOTADB:
            raise
        pages, kind, version = 1, 0, 0
    if pages and kind != int.from_bytes(HISTORY_ID):
        raise UserError(f"{file} exists, and is not a history that `ifckt predict --db` wrote. Choose another file.")
    if pages:
        HISTORY.unstamp(HISTORY.stamp({}) | {"version": version}, file)


def reading_of(row: Sequence[Any]) -> Reading:
    people, seconds, time, zones, low, high, model, status = row
    by_zone = {name: count or 0.0 for name, count in json.loads(zones or "{}").items()}
    return Reading(people, seconds, time, by_zone, None if low is None else (low, high), model, status)


@contextmanager
def explained(file: Location) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        is_passing = getattr(error, "sqlite_errorcode", 0) & 0xFF in _PASSING  # the other bits give the details
        raise (PassingError if is_passing else UserError)(f"Cannot use the history {file}: {error}.") from None


def _inode_of(file: Location) -> int | None:
    try:
        return os.stat(file.uri).st_ino
    except FileNotFoundError:
        return None
