"""Fill a page from the history. SQLite sums the rows of each interval, so a week's rows never reach Python."""

import math
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing

from ifckt_ray.inference.history import READING, explained, opened_to_read, reading_of
from ifckt_ray.inference.page.render import CountsPage
from ifckt_ray.inference.page.timeline import MAX_BINS, Bin, Peak, Series, Span, widths
from ifckt_ray.runs.outputs import mark_of
from ifckt_ray.utils import Location
from ifckt_ray.utils.storage import as_text

WEEK = 7 * 86400
LONGEST_INTERVAL = 300
"""The chart merges such intervals if it needs longer ones. Every time zone's hour begins with one."""

_WITHIN = "unix_time >= :start AND unix_time < :end AND (file IS NULL OR file NOT IN left_out)"
_FRAMES = f"""
    SELECT camera, model, status, count(*), min(time), max(time), min(count), max(count), total(count),
        count(low), total(low), total(high)
    FROM counts WHERE {_WITHIN} GROUP BY camera, model, status"""
_ZONES = f"""
    SELECT camera, model, key, count(*), total(value), max(value)
    FROM counts, json_each(zones) WHERE {_WITHIN} AND status = 'ok' GROUP BY camera, model, key"""
_PEAK = f"""
    SELECT path, {READING} FROM counts WHERE {_WITHIN} AND camera = :camera AND status = 'ok'
    ORDER BY CASE WHEN :zone IS NULL THEN count ELSE (SELECT value FROM json_each(zones) WHERE key = :zone) END DESC,
        unix_time LIMIT 1"""


def fill(
    page: CountsPage,
    file: Location,
    since: float | None = None,
    until: float | None = None,
    left_out: Iterable[Location] = (),
) -> None:
    """Add the rows between two Unix times, but not those of the files `left_out`.

    With only one of the times, that is a week. With neither, it is the week up to the newest row.
    """
    with closing(opened_to_read(file)) as connection, explained(file):
        connection.execute("CREATE TEMPORARY TABLE left_out (file TEXT PRIMARY KEY)")
        connection.executemany("INSERT INTO left_out VALUES (?)", ([as_text(one.uri)] for one in left_out))
        if until is None:
            until = _last_before(connection, math.inf) + 1 if since is None else since + WEEK
        highest: dict[tuple[str, Series], tuple[float, Span]] = {}
        for width, interval in _intervals(connection, until - WEEK if since is None else since, until):
            for key, people in _add_interval(page, connection, interval, width):
                if key not in highest or people > highest[key][0]:
                    highest[key] = people, interval
        for (camera, zone), (people, (start, end)) in highest.items():
            path, *row = connection.execute(
                _PEAK, {"start": start, "end": end, "camera": camera, "zone": zone}
            ).fetchone()
            page.add_peak(camera, zone, Peak(people, path, reading_of(row)))


def live_mark(file: Location) -> str | None:
    """Return what identifies the history's first live row, as `CountsPage.live_mark` does for a page."""
    with closing(opened_to_read(file)) as connection, explained(file):
        first = connection.execute("SELECT path, unix_time FROM counts WHERE file IS NULL ORDER BY rowid").fetchone()
    return first and mark_of("live row", *first)


def _last_before(connection: sqlite3.Connection, end: float) -> float:
    return connection.execute("SELECT max(unix_time) FROM counts WHERE unix_time < ?", [end]).fetchone()[0] or 0.0


def _intervals(connection: sqlite3.Connection, start: float, end: float) -> Iterator[tuple[float, Span]]:
    """Yield each interval that has rows, with the width of all."""
    width = None
    while found := connection.execute(
        f"SELECT unix_time FROM counts WHERE {_WITHIN} ORDER BY unix_time LIMIT 1", {"start": start, "end": end}
    ).fetchone():
        if width is None:
            least = (_last_before(connection, end) - found[0]) / MAX_BINS
            width = next(one for one in widths() if one >= min(least, LONGEST_INTERVAL))
        start = min(end, (found[0] // width + 1) * width)
        yield width, (found[0], start)


def _add_interval(
    page: CountsPage, connection: sqlite3.Connection, interval: Span, width: float
) -> Iterator[tuple[tuple[str, Series], float]]:
    """Add an interval's rows to the page. Yield the highest count of each camera and zone."""
    within, bins = dict(zip(("start", "end"), interval, strict=True)), {}
    for camera, model, status, frames, first, last, least, most, total, *ranges in connection.execute(_FRAMES, within):
        first, last = page.clock.position(first), page.clock.position(last)
        if status != "ok":
            page.add_fault(camera, status, frames, (first, last))
            continue
        range_sums = (ranges[1], ranges[2]) if ranges[0] == frames else None
        bins[camera, model] = Bin(first, last, least, most, {None: frames}, {None: total}, range_sums)
        yield (camera, None), most
    for camera, model, zone, frames, total, most in connection.execute(_ZONES, within):
        bins[camera, model].frames[zone], bins[camera, model].sums[zone] = frames, total
        yield (camera, zone), most
    for (camera, model), one in bins.items():
        page.add_bin(camera, model, one, width)
