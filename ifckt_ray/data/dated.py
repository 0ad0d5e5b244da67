"""Read the time in a file's path, as cameras and recorders write it, and what the path says apart from the time."""

import posixpath
import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from ifckt_ray.data.images import is_image

FIRST_YEAR = 1990
"""An earlier time comes from a clock that was never set."""

_CUT = "\0"
"""Marks where a time was cut out of a path. No path holds this character."""
_FLAGS = re.VERBOSE | re.IGNORECASE
_DATE = r"(?<!\d) (?P<year>(?:19|20)\d\d) (?P<dash>[-_./]?) (?P<month>\d\d) (?:(?P=dash)|/) (?P<day>\d\d)"
_CLOCK = r"""(?P<hour>\d\d|\d(?=.*[AP]M)) (?P<colon>[-_.:h]) (?P<minute>\d\d)
    (?: (?:(?P=colon)|m) (?P<second>\d\d) s? )?"""
_ENDING = r"""(?: (?:[.,]|(?<=\d{6})) (?P<milliseconds>\d{3}) (?:\d{3})? )? (?!\d)
    (?: \s? (?P<half>[AP]M) (?![a-z]) )?
    (?P<zone> Z(?![a-z]) | \+\d\d[:_]?\d\d(?!\d) | -\d\d:\d\d | [\ _](?:GMT|UTC)(?:[-+]\d\d?(?:[:_.]?\d\d)?)?(?![a-z\d])
      # After other times, four such digits are a counter.
      | (?: (?<=T\d{6}) | (?<=T\d\d.\d\d.\d\d) | (?<=\.\d\d\.\d\d) ) -(?:0[1-9]|1[012])[03]0(?!\d)
    )?"""
_DATE_ALONE = re.compile(rf"{_DATE} (?!\d) (?: (?<!/\d\d) | (?=.*/) )", _FLAGS)
"""In ``2024/05/06.jpg``, the name may as well be the number of a frame."""
_WHOLE_TIMES = (
    re.compile(
        rf"{_DATE} (?: (?:[-_T\ .]|\ at\ |\ -\ |,\ |__|--) {_CLOCK} | [-_T\ .]? (?P<digits>\d{{6}}) ) {_ENDING}", _FLAGS
    ),
    # UniFi Protect's downloads are the only names in which the month is known to come first.
    re.compile(
        rf"(?<!\d) (?P<month>\d\d?)-(?P<day>\d\d?)-(?P<year>20\d\d),\ (?=\d+\.\d\d\.) {_CLOCK} {_ENDING}", _FLAGS
    ),
    # The id of an event in Frigate, which names its snapshot and its clip.
    re.compile(r"(?<=-) (?P<epoch>1\d{9}\.\d+) -[a-z\d]{6} (?:-clean)? $", _FLAGS),
)

# A folder that holds a date among other words may be that of a backup, so it dates only the files right below it.
_DAY = rf"(?P<is_whole>(?<![^/]))? {_DATE} (?(is_whole) (?:/[^/]+){{0,2}}? )"
_NAME_ENDS = r"(?!\d) (?=[^/]*$)"
_SPLIT_TIMES = tuple(
    re.compile(f"{pattern} {_NAME_ENDS}", _FLAGS)
    for pattern in (
        # DATE/.../HH/MM/SS and DATE/.../HH/MM.SS, as Dahua writes them
        rf"{_DAY} / (?P<hour>\d\d) / (?P<minute>\d\d) [/.M] (?P<second>\d\d) S? (?![-_.]?\d\d(?!\d))",
        # DATE/.../HH-MM-SS
        rf"{_DAY} (?:/\d\d){{0,2}} / (?=\d+\D\d\d\D\d\d(?!\d)) {_CLOCK} {_ENDING}",
        # The same after some words. A fourth number would leave unclear which is the hour.
        rf"{_DAY} / [^/]*?[a-z]\d*[-_\ ]+ (?=\d\d(?P<mark>\D)\d\d\D\d\d(?!\d|(?P=mark)\d\d(?!\d))) {_CLOCK} {_ENDING}",
        rf"{_DATE} / {_CLOCK} (?![-_.]20\d\d(?!\d)) {_ENDING}",
    )
)
"""Times whose date is in a folder. They are searched for in a path without its suffix."""
_SIX_DIGITS = re.compile(rf"{_DAY} (?:/\d\d)? / (?P<digits>\d{{6}}) {_ENDING} {_NAME_ENDS}", _FLAGS)
"""In a video's name, these are a time. In a photo's, they are more often the number of a frame."""
_FRIGATE = re.compile(rf"{_DATE} / (?P<hour>\d\d) / (?P<camera>[^/]+) / (?P<minute>\d\d) \. (?P<second>\d\d) $", _FLAGS)
_DAHUA_FOLDERS = re.compile(rf"(?<={_CUT}/) (?: (\d{{3}})/(?:jpg|dav|mp4) | (?:pic|video)_(\d{{3}}) ) (?=/)", _FLAGS)
_AFTER_A_TIME = re.compile(
    rf"""(?<={_CUT}) (?: [-_\ ]+ \d\d([-_.:]?)\d\d\1\d\d (?!\d) | _1\d{{9}} (?!\d) )?  # a clip's end, or Unix time
    (?: (?:\[[^]]*\])+ | [-_\ ]+ (?:alarm|animal|motion(?:_detection)?|package|person|ring|timing|vehicle) $ )?""",
    _FLAGS,
)
"""What differs between the files of one camera besides their time: when each ends, and why it was recorded."""
_COUNTER = re.compile(rf"(?:_|{_CUT}[-_.,\s]*)\d+$")
"""A number that ends a name. One before the time does not, and belongs to the series, as in ``hall_101_TIME``."""
_GAP = re.compile(rf"[-_.,\s]*{_CUT}[-_.,\s{_CUT}]*")


class Dated(NamedTuple):
    time: datetime | None
    folders: tuple[str, ...]
    """Each folder's name without any date or time. It is empty if it holds nothing else."""
    date_folder: int | None
    """The place of the last folder that held a date or a time."""
    channel: str
    """The recorder's number for the camera, if a folder gives it."""
    stem: str
    """The file's name without its suffix, its date and its time."""
    series: str
    """The stem without a number after the time, which may count the camera's files."""
    suffix: str


def time_in_path(path: str) -> datetime | None:
    """Return the time in a file's path, if it can be read in only one way and goes down to the minute at least.

    Of two times, as in ``START_END.mp4``, the first is returned.
    """
    return read_path(path).time


def read_path(path: str) -> Dated:
    rest, suffix = posixpath.splitext(path)
    if re.match(r"\.\d", suffix) and not re.fullmatch(r"\.(?:26[45]|3g.|00\d)", suffix):  # the end of a time
        rest, suffix = path, ""
    time, rest = _whole_time(rest) or _split_time(rest, is_video=not is_image(path)) or (None, rest)
    for pattern in (*_WHOLE_TIMES, _DATE_ALONE):
        rest = pattern.sub(lambda match: _cut(match[0]) if _time(match) else match[0], rest)
    channel = "".join(found.groups("")) if (found := _DAHUA_FOLDERS.search(rest)) else ""
    *folders, stem = _DAHUA_FOLDERS.sub(lambda match: _cut(match[0]), rest, 1).split("/")
    date_folder = max((place for place, folder in enumerate(folders) if _CUT in folder), default=None)
    stem = _AFTER_A_TIME.sub(lambda match: _CUT * bool(match[0]), stem) if time else stem
    series = _closed(_COUNTER.sub(_CUT, stem) if time else stem)
    return Dated(time, tuple(map(_closed, folders)), date_folder, channel, _closed(stem), series, suffix)


def parsed(text: str) -> datetime | None:
    """Read a time in ISO 8601. Return None if it is none, or if its clock was never set."""
    with suppress(ValueError):
        return plausible(datetime.fromisoformat(text)) if ":" in text else None
    return None


def plausible(time: datetime) -> datetime | None:
    return time if FIRST_YEAR <= time.year < 2100 else None


def _whole_time(path: str) -> tuple[datetime | None, str] | None:
    """Find a time that stands in one piece, and ends in the file's name. Return it, and the path as it is."""
    name_starts = path.rfind("/") + 1
    for pattern in _WHOLE_TIMES:
        found = [*pattern.finditer(path, name_starts)]
        found = found or [match for match in pattern.finditer(path) if match.end() > name_starts]
        if times := list(filter(None, map(_time, found))):
            has_zones = times[0].tzinfo and times[-1].tzinfo
            first, last = (time if has_zones else time.replace(tzinfo=None) for time in (times[0], times[-1]))
            return times[0] if first <= last else None, path
    return None


def _split_time(path: str, is_video: bool) -> tuple[datetime, str] | None:
    """Find a time whose date is in the nearest dated folder. Return it, and the path with its clock cut out."""
    start = max((date.start() for date in _DATE_ALONE.finditer(path) if "/" in path[date.end() :]), default=0)
    if is_video and (match := _FRIGATE.search(path, start)) and (time := _time(match)):
        date = path[match.start() : match.end("day")]
        rest = f"{path[: match.start()]}{_cut(date)}/{_CUT}/{match['camera']}/{_CUT}"
        return time if "/" in date else time.replace(tzinfo=UTC), rest  # its older YYYY-MM/DD is in local time
    for pattern in (*_SPLIT_TIMES, *[_SIX_DIGITS] * is_video):
        if (match := pattern.search(path, start)) and (time := _time(match)):
            clock = match.start("digits" if pattern is _SIX_DIGITS else "hour")
            return time, path[:clock] + _cut(path[clock : match.end()]) + path[match.end() :]
    return None


def _time(match: re.Match[str]) -> datetime | None:
    """Return the time that any of the patterns has matched. A date alone gives its midnight."""
    parts = {name: text for name, text in match.groupdict().items() if text}
    if "epoch" in parts:
        return datetime.fromtimestamp(float(parts["epoch"]), UTC)
    clock = re.findall("..", parts.get("digits", "")) or [parts.get(name, 0) for name in ("hour", "minute", "second")]
    hour, minute, second = map(int, clock)
    if "half" in parts:
        hour = hour % 12 + 12 * (parts["half"].upper() == "PM")
    date = "{year}-{month:0>2}-{day:0>2}".format(**parts)
    return parsed(
        f"{date}T{hour:02}:{minute:02}:{second:02}.{parts.get('milliseconds', 0)}{_offset(parts.get('zone'))}"
    )


def _offset(zone: str | None) -> str:
    """Turn ``Z``, ``+0200`` or ``GMT+2`` into ISO 8601."""
    if found := re.search(r"([-+])(\d\d??)[:_.]?(\d\d)?$", zone or ""):
        return f"{found[1]}{found[2]:0>2}:{found[3] or '00'}"
    return "Z" if zone else ""


def _cut(text: str) -> str:
    """Replace some of a path with marks, and keep its slashes, so that every folder keeps its place."""
    return "/".join(_CUT for _ in text.split("/"))


def _closed(name: str) -> str:
    """Close the gaps that the cuts left in a name."""
    return "_".join(filter(None, _GAP.split(name)))
