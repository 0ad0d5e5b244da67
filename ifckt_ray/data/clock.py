"""Find the clock time at which a photo was taken or a video starts. A time has a zone only if its source names one."""

import math
import re
import struct
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from PIL import ExifTags

from ifckt_ray.data.images import decode

FIRST_YEAR = 1990
"""An earlier time comes from a clock that was never set."""
ZONE_STEP = 15 * 60
"""The seconds of which every zone's offset from UTC is a multiple."""
WESTMOST = 12 * 3600
"""The most seconds by which UTC is ahead of a local clock."""
SAME_MOMENT = 5
"""The seconds by which a camera's name for a file and the time that it stores there may differ."""

_IN_A_NAME = re.compile(
    r"""(?<!\d) (?P<year>(?:19|20)\d\d) (?P<dash>[-_./]?) (?P<month>\d\d) (?P=dash) (?P<day>\d\d)
    (?: (?:[-_T\ /.]|\ at\ |__|--) (?P<hour>\d\d|\d(?=.*[AP]M)) (?P<colon>[-_.:h]) (?P<minute>\d\d)
        (?: (?:(?P=colon)|m) (?P<second>\d\d) s? )?
      | [-_T\ .]? (?P<digits>\d{6})
    )
    (?: (?:[.,]|(?<=\d{6})) (?P<milliseconds>\d{3}) (?:\d{3})? )? (?!\d)
    (?: \s? (?P<half>[AP]M) (?![a-z])
      | (?P<zone>Z(?![a-z])|\+\d\d:?\d\d(?!\d)|-\d\d:\d\d|(?<=T\d{6})-[01]\d[03]0(?!\d))
    )?
    """,
    re.VERBOSE | re.IGNORECASE,
)


def iso(time: datetime) -> str:
    """Format a time for a row. All times have milliseconds, since pandas expects one format in a column."""
    return time.isoformat(timespec="milliseconds")


def timestamp(time: datetime | None, seconds: float | None = None) -> float | None:
    """Return a frame's time in seconds since 1970, or else its `seconds` in its video. A time without a zone is UTC."""
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp() if time else seconds


def time_of_photo(content: bytes, path: str) -> datetime | None:
    """Return the time from a readable file's EXIF data, else from its path."""
    try:
        exif, tag = decode(content, path, lambda opened: opened).getexif(), ExifTags.Base
        details = exif.get_ifd(ExifTags.IFD.Exif)
    except (OSError, SyntaxError, ValueError, TypeError, struct.error):  # damaged EXIF data
        return time_in_path(path)
    tags = tag.DateTimeOriginal, tag.SubsecTimeOriginal, tag.OffsetTimeOriginal
    taken = _exif_time(*(details.get(one, exif.get(one)) for one in tags))
    # An editor sets `DateTime` to the time of the edit, and names itself in `Software`.
    saved = None if tag.Software in exif else _exif_time(exif.get(tag.DateTime), None, details.get(tag.OffsetTime))
    return taken or time_in_path(path) or saved


def start_of_video(container: Any, named: datetime | None) -> datetime | None:
    """Return the time at which an open container starts: the one that it states, or else the one in its name.

    A creation time is meant to be the start, in UTC. The time in the name shows whether it is really the end, the
    camera's local clock, or the time of a later export.
    """
    if container.format.name == "dhav" and container.start_time:  # its time stamps are the recorder's own clock
        return _plausible(datetime.fromtimestamp(container.start_time / 1e6, UTC).replace(tzinfo=None)) or named
    tags = {name.lower(): text for name, text in container.metadata.items()}
    if zoned := _parsed(tags.get("com.apple.quicktime.creationdate", "")):
        return zoned
    start = _parsed(tags.get("creation_time", ""))
    if start is None or named is None:
        return start or named
    ahead, length = (start.replace(tzinfo=named.tzinfo) - named).total_seconds(), (container.duration or 0) / 1e6
    if ahead - length > WESTMOST + SAME_MOMENT:
        return named
    as_start, as_end = (abs(math.remainder(seconds, ZONE_STEP)) for seconds in (ahead, ahead - length))
    if as_end <= SAME_MOMENT < as_start or abs(ahead - length) <= SAME_MOMENT < abs(ahead):
        start, ahead = start - timedelta(seconds=length), ahead - length
    # A phone knows its zone, and some name their files in UTC.
    is_own_clock = abs(ahead) < ZONE_STEP and not start.utcoffset() and not any("android" in tag for tag in tags)
    return start.replace(tzinfo=named.tzinfo) if is_own_clock else start


def time_in_path(path: str) -> datetime | None:
    """Return the time in a file's name, if it can be read in only one way: year first, down to the minute at least.

    The date may be in the folders above the file. Of two times, as in ``START_END.mp4``, the first is returned.
    """
    name_starts = path.rfind("/") + 1
    found = [*_IN_A_NAME.finditer(path, name_starts)]
    found = found or [match for match in _IN_A_NAME.finditer(path) if match.end() > name_starts]
    times = list(filter(None, map(_matched_time, found)))
    return times[0] if times and times[0].isoformat() <= times[-1].isoformat() else None


def _matched_time(match: re.Match[str]) -> datetime | None:
    hour, minute, second = re.findall("..", match["digits"] or "") or match.group("hour", "minute", "second")
    if match["half"]:
        hour = int(hour) % 12 + 12 * (match["half"].upper() == "PM")
    date, zone = "-".join(match.group("year", "month", "day")), (match["zone"] or "").upper()
    return _parsed(f"{date}T{int(hour):02}:{minute}:{second or '00'}.{match['milliseconds'] or 0}{zone}")


def _exif_time(time: object, fraction: object, zone: object) -> datetime | None:
    text, digits, offset = (str(part or "").strip("\0 :") for part in (time, fraction, zone))
    text = re.sub(r"^(\d{4}):(\d\d):", r"\1-\2-", text)
    return _parsed(f"{text}.{digits or 0}{offset}") or _parsed(text)


def _parsed(text: str) -> datetime | None:
    with suppress(ValueError):
        return _plausible(datetime.fromisoformat(text)) if ":" in text else None
    return None


def _plausible(time: datetime) -> datetime | None:
    return time if FIRST_YEAR <= time.year < 2100 else None
