"""A recorder's playback: a stream that plays the past once, and whose URL says which stretch of it."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import takewhile
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from ifckt_ray.data.decoding import ffmpeg
from ifckt_ray.data.video import SLACK_SECONDS, Recording, Wanted

MAX_SHORTFALL = 10
"""The seconds that a long playback may lack, since recorders start and end at key frames."""

_TIME = r"""(?: (?P<epoch>1\d{9}) (?:\d{3})?
  | (?P<year>20\d\d) [-_/]? (?P<month>\d\d?) [-_/]? (?P<day>\d\d?)
    [-_T+\ ]? (?P<hour>\d\d?) [-_:]? (?P<minute>\d\d?) [-_:]? (?P<second>\d\d?) (?:\.\d+)?
    (?P<zone>Z|\+\d\d:?\d\d|-\d\d:\d\d)?
) (?!\d)"""
# Most recorders take ``starttime=`` and ``endtime=``. Uniview's take ``/bSTART/eEND/``, and Hanwha's ``/START-END/``.
_START = re.compile(rf"[?&;/] (?: (?:start|begin|from|s(?=t)|recording) (?:_?time)? [=/] | b ) {_TIME}", re.I | re.X)
_END = re.compile(rf"(?: [?&;/] (?: (?:end|stop|to|e(?=t)) (?:_?time)? [=/] | e ) | \d{{14}}- ) {_TIME}", re.I | re.X)
_IN_THE_PATH = re.compile(r"/(?:playback|replay)(?:/|$)", re.I)


class Span(NamedTuple):
    """The stretch of the past that a URL asks for, as far as it says."""

    start: datetime | None
    seconds: float | None


def span_of(url: str) -> Span | None:
    """Return the stretch that a URL asks a recorder to play, or None if it is not the URL of a playback."""
    parts = urlsplit(url)
    is_rtsp, text = parts.scheme.startswith("rtsp"), unquote(f"{parts.path}?{parts.query}")
    start, end = (_time(pattern.search(text), is_rtsp) for pattern in (_START, _END))
    if start is None:
        return Span(None, None) if is_rtsp and _IN_THE_PATH.search(parts.path) else None
    seconds = end.timestamp() - start.timestamp() if end else 0
    return Span(start, seconds if seconds > 0 else None)


def _time(match: re.Match[str] | None, is_rtsp: bool) -> datetime | None:
    if match is None:
        return None
    if match["epoch"]:
        return datetime.fromtimestamp(int(match["epoch"]), UTC)
    # RTSP's form of a time must end in Z. Most recorders read the digits as their own clock all the same.
    zone = (match["zone"] or "").upper().removesuffix("Z" if is_rtsp else "")
    numbers = map(int, match.group("year", "month", "day", "hour", "minute", "second"))
    with suppress(ValueError):
        return datetime.fromisoformat("{}-{:02}-{:02}T{:02}:{:02}:{:02}".format(*numbers) + zone)
    return None


class Playback(Recording):
    """Reads a playback up to its stated length. At its end, a recorder may hang up, fall silent or play on."""

    def __init__(self, container: Any, origin: object, seconds: float | None) -> None:
        super().__init__(container, origin)
        self._stated = seconds

    def is_short(self) -> bool:
        stated = self.seconds_stated()
        return stated - self.seconds_held() > min(MAX_SHORTFALL, max(SLACK_SECONDS, stated / 20))

    def seconds_held(self) -> float:
        return self._timer.seconds + self._timer.period

    def seconds_stated(self) -> float:
        return self._stated or 0

    def _packets(self) -> Iterator[Any]:
        with suppress(ffmpeg().FFmpegError):
            for number, packet in enumerate(super()._packets()):
                if not number and packet.pts is None:  # over RTSP, FFmpeg counts from the first packet
                    packet.pts = 0
                yield packet

    def _timed(self, is_wanted: Wanted) -> Iterator[tuple[float, Any]]:
        end = self._stated or math.inf  # the first frame after it is wanted too, since it ends the playback
        timed = super()._timed(lambda seconds: seconds >= end or is_wanted(seconds))
        return takewhile(lambda pair: pair[0] < end, timed)
