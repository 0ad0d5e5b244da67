"""Find the clock time at which a photo was taken or a video starts. A time has a zone only if its source names one."""

import math
import re
import struct
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from PIL import ExifTags

from ifckt_ray.data.dated import parsed, plausible, time_in_path
from ifckt_ray.data.images import decode
from ifckt_ray.utils import UserError

ZONE_STEP = 15 * 60
"""The seconds of which every zone's offset from UTC is a multiple."""
WESTMOST, EASTMOST = 12 * 3600, 14 * 3600
"""The most seconds by which UTC is ahead of a local clock, and behind one."""
SAME_MOMENT = 5
"""The seconds by which a camera's name for a file and the time that it stores there may differ."""


def iso(time: datetime) -> str:
    """Format a time for a row. All times have milliseconds, since pandas expects one format in a column."""
    return time.isoformat(timespec="milliseconds")


def zone_named(name: str | None) -> ZoneInfo | None:
    try:
        return None if name is None else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise UserError(
            f"There is no time zone {name!r}. Give an IANA name, such as Europe/Berlin, America/New_York or UTC. "
            "If this machine knows none of them, run: pip install tzdata"
        ) from None


def in_zone(time: datetime | None, zone: ZoneInfo | None, seconds: float | None = None) -> datetime | None:
    """Give `zone` to a time that has none. A frame lies `seconds` into its video, and clocks may change on the way."""
    if time is None or zone is None or time.tzinfo:
        return time
    passed = timedelta(seconds=seconds or 0)
    return ((time - passed).replace(tzinfo=zone).astimezone(UTC) + passed).astimezone(zone)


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
    camera's local clock, or the time of a later export. A name that states its zone needs no such help.
    """
    if container.format.name == "dhav" and container.start_time:  # its time stamps are the recorder's own clock
        return plausible(datetime.fromtimestamp(container.start_time / 1e6, UTC).replace(tzinfo=None)) or named
    tags = {name.lower(): text for name, text in container.metadata.items()}
    if zoned := parsed(tags.get("com.apple.quicktime.creationdate", "")):
        return zoned
    start = parsed(tags.get("creation_time", ""))
    if start is None or named is None or named.tzinfo:
        return named or start
    ahead, length = (start.replace(tzinfo=None) - named).total_seconds(), (container.duration or 0) / 1e6
    as_start, as_end = (abs(math.remainder(seconds, ZONE_STEP)) for seconds in (ahead, ahead - length))
    is_another_moment = min(as_start, as_end) > 60 + SAME_MOMENT  # a name may have no seconds
    if is_another_moment or not -EASTMOST - SAME_MOMENT <= ahead <= length + WESTMOST + SAME_MOMENT:
        return named
    if as_end <= SAME_MOMENT < as_start or abs(ahead - length) <= SAME_MOMENT < abs(ahead):
        start, ahead = start - timedelta(seconds=length), ahead - length
    # A phone knows its zone, and some name their files in UTC.
    is_own_clock = abs(ahead) < ZONE_STEP and not start.utcoffset() and not any("android" in tag for tag in tags)
    return start.replace(tzinfo=None) if is_own_clock else start


def _exif_time(time: object, fraction: object, zone: object) -> datetime | None:
    text, digits, offset = (str(part or "").strip("\0 :") for part in (time, fraction, zone))
    text = re.sub(r"^(\d{4}):(\d\d):", r"\1-\2-", text)
    return parsed(f"{text}.{digits or 0}{offset}") or parsed(text)
