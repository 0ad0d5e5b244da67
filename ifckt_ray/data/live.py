"""Watch several live cameras at once.

A thread for each camera reads its stream and reconnects. It keeps only its newest frame, so a slow consumer costs
frames, and never time or memory.
"""

import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from datetime import datetime
from typing import NamedTuple

from ifckt_ray.data.connection import HUNG_UP, KEY_FRAME_WAIT, NO_KEY_FRAME, Connection, Fault, Lost
from ifckt_ray.data.connector import Connector
from ifckt_ray.data.decoding import ffmpeg
from ifckt_ray.data.stream import Stream
from ifckt_ray.data.video import Shot
from ifckt_ray.utils import UserError, log, number_of

PATIENCE = 15.0
"""The seconds that cameras have to send a first frame. If none does, or waits for a key frame, the watch ends."""
FIRST_WAIT, LONGEST_WAIT = 0.5, 30.0
"""The seconds before a new connection. The wait doubles after each failure in a row."""
MAX_REFUSALS = 3
"""How often in a row a password that has worked may be refused. Cameras lock an account after a few more."""
_POLL = 0.1
_CONNECTING = "it sent no picture"


def check_duration(duration: float | None, streams: Sequence[Stream]) -> None:
    if duration is not None and not 0 < duration < math.inf:
        raise UserError(f"The duration must be above 0 seconds, not {duration}.")
    if duration is not None and not streams:
        raise UserError("A duration applies only to live streams, and no rtsp:// or http:// input is given.")


class Load(NamedTuple):
    cameras: int
    """How many are live."""
    cores: float
    """What reading and decoding them takes."""
    dropped: float
    """The share of their frames that nobody took."""


class Watch:
    def __init__(self, streams: Sequence[Stream], fps: float, duration: float | None, waits: bool = False) -> None:
        """Take `fps` frames a second from each camera, for `duration` seconds from its first frame, or without end.

        If it `waits`, cameras that are down at the start have all of the duration to come up, and not only `PATIENCE`.
        """
        ffmpeg()  # so that a failed import is not taken for a camera's fault
        self._fps, self._duration = fps, math.inf if duration is None else duration
        self._waits = waits
        self._changed = threading.Condition()
        """Guards the attributes below."""
        self._watched = set(streams)
        self._waiting: dict[Stream, Shot] = {}
        """Each camera's newest frame. The camera that has waited longest comes first."""
        self._starts: dict[Stream, float] = {}
        self._recorded: set[Stream] = set()
        """The video files. Their duration is in their own seconds, however long counting takes."""
        self._began = self._latest_start = math.inf
        self._sent, self._dropped = Counter[Stream](), Counter[Stream]()
        self._causes = dict.fromkeys(streams, _CONNECTING)
        """Why each camera sends no frames; empty while it does."""
        self.failures: list[str] = []
        """A message for each camera that was given up. It is complete when `shots` ends."""
        self._given_up: dict[Stream, str] = {}
        self._efforts = {stream: _Effort() for stream in streams}

    def shots(self, is_stopped: Callable[[], bool] = lambda: False) -> Generator[tuple[Stream, Shot], None, None]:
        with closing(self.polls(is_stopped)) as polls:
            yield from filter(None, polls)

    def polls(self, is_stopped: Callable[[], bool]) -> Generator[tuple[Stream, Shot] | None, None, None]:
        """Yield each frame, and None whenever there has been no frame for a moment."""
        threads = [threading.Thread(target=self._follow, args=[stream], daemon=True) for stream in self._causes]
        self._began = time.monotonic()
        self._latest_start = self._began + PATIENCE
        for thread in threads:
            thread.start()
        try:
            while not is_stopped():
                with self._changed:
                    if not self._waiting and (not self._watched or time.monotonic() >= self._end()):
                        break
                    self._changed.wait_for(lambda: self._waiting, _POLL)
                    stream = next(iter(self._waiting), None)
                    polled = (stream, self._waiting.pop(stream)) if stream else None
                    self._changed.notify_all()
                yield polled
        finally:
            self._finish(threads)

    def give_up(self, stream: Stream, failure: str) -> None:
        """Stop watching a camera."""
        with self._changed:
            if stream in self._given_up:  # two of its frames may fail at once
                return
            self.failures.append(failure)
            self._given_up[stream] = failure
            self._watched.discard(stream)
            self._waiting.pop(stream, None)
            self._changed.notify_all()
            if self._watched:
                log.warning(f"{failure} The other cameras go on.")

    def troubles(self) -> dict[str, str]:
        """Return why each camera sends no frames now, or an empty text if it does. Leave out files that work."""
        with self._changed:
            live = {one: cause for one, cause in self._causes.items() if one not in self._recorded}
            messages = {one: cause and f"{one.path}: {cause}." for one, cause in live.items()} | self._given_up
        return {stream.camera: message for stream, message in messages.items()}

    def failed(self) -> set[str]:
        """Return the cameras whose last connection failed. One that is still making its first is not among them."""
        with self._changed:
            down = {one for one, cause in self._causes.items() if cause not in (_CONNECTING, NO_KEY_FRAME, "")}
            return {stream.camera for stream in down | self._given_up.keys()}

    def cpu_seconds(self) -> float:
        """Return the CPU time that reading and decoding the live cameras has taken."""
        return sum(effort.cpu_seconds for effort in self._efforts.values())

    def load(self) -> Load | None:
        """Return the load so far, judged by the live cameras that have sent a frame. Return None if none has."""
        with self._changed:
            live = [self._efforts[one] for one in self._efforts.keys() - self._recorded - self._given_up.keys()]
            dropped = self._dropped.total() / max(1, self._sent.total())
        if not (spans := [span for effort in live if (span := effort.since_first_picture())]):
            return None
        cpu_seconds, seconds = map(sum, zip(*spans, strict=True))
        return Load(len(live), len(live) * cpu_seconds / max(seconds, _POLL), dropped)

    def _end(self) -> float:
        """Return when the watch is over. It waits for a camera's first attempt, however short the duration."""
        if self._watched & self._recorded:
            return math.inf
        ends = [start + self._duration for stream, start in self._starts.items() if stream in self._watched]
        if not self._starts or any(
            self._causes[one] in (_CONNECTING, NO_KEY_FRAME, "") for one in self._watched - self._starts.keys()
        ):
            ends.append(self._latest_start)
        if self._waits and self._watched - self._starts.keys():
            ends.append(self._began + self._duration)
        return max(ends, default=0)

    def _finish(self, threads: Sequence[threading.Thread]) -> None:
        with self._changed:
            for stream, cause in self._causes.items():
                if stream in self._watched and not self._sent[stream]:
                    advice = (
                        "" if ". " in cause else " Check the URL, and that the camera is on."
                    )  # else it has its own
                    self.failures.append(f"{stream.path}: {cause}.{advice}")
            self._watched.clear()
            self._changed.notify_all()
        for stream, dropped in self._dropped.items():
            log.info(
                f"{stream.camera}: to keep up, {dropped:,} of {number_of(self._sent[stream], 'frame')} were dropped."
            )
        limit = time.monotonic() + 1  # a thread whose camera is silent ends later, at its timeout
        for thread in threads:
            thread.join(max(0, limit - time.monotonic()))

    def _follow(self, stream: Stream) -> None:
        """Read a camera, and connect again whenever it is lost, for as long as it is watched."""
        wait, refusals, schedule = 0.0, 0, _Schedule(self._fps)
        connector = Connector(stream)
        while self._is_watched_after(stream, 0 if connector.has_new_way else wait):
            try:
                with connector.connected() as connection:
                    if connection.is_recording:
                        return self._read_recording(stream, connection)
                    worked = self._read_live(stream, connection, schedule, is_back=bool(self._causes[stream] and wait))
                    if not (worked and connection.is_snapshot):
                        raise Lost(HUNG_UP, Fault.NO_VIDEO)
                wait, refusals = schedule.seconds_left(), 0
            except Lost as lost:
                if connector.has_new_way:
                    if self._causes[stream] == _CONNECTING:
                        self._renew_patience()
                    continue
                refusals = refusals + 1 if lost.fault is Fault.LOGIN else 0
                if refusals >= (MAX_REFUSALS if self._sent[stream] else 1):
                    return self.give_up(stream, f"{stream.path}: {lost}.")
                wait = min(LONGEST_WAIT, max(FIRST_WAIT, 2 * wait if self._causes[stream] else 0))
                self._note(stream, str(lost))
            except UserError as error:
                return self.give_up(stream, f"{error}.")
            except Exception as error:  # its text could quote the URL
                return self.give_up(stream, f"{stream.path}: reading failed with {type(error).__name__}.")
        return None

    def _read_live(self, stream: Stream, connection: Connection, schedule: "_Schedule", is_back: bool) -> bool:
        """Offer the frames that are due, until the stream ends. Return whether there was any."""
        worked, effort = False, self._efforts[stream]
        for picture in connection.pictures(schedule.is_due):
            if stream not in self._watched:
                break
            effort.note(has_picture=picture is not None)
            if picture is not None:
                if is_back and not worked:
                    log.info(f"{stream.camera}: connected.")
                worked, self._causes[stream] = True, ""
                schedule.advance()
                self._offer(stream, Shot(None, picture, datetime.now().astimezone()))
            elif connection.awaits_key_frame and not worked:
                if self._causes[stream] != NO_KEY_FRAME:
                    log.info(f"{stream.camera}: {NO_KEY_FRAME}. Waiting.")
                self._causes[stream] = NO_KEY_FRAME
                if not self._sent[stream]:
                    self._renew_patience()
        return worked

    def _renew_patience(self) -> None:
        """Give the cameras that have not started more time, since one of them is on its way."""
        with self._changed:
            latest = min(time.monotonic() + PATIENCE, self._began + KEY_FRAME_WAIT)
            self._latest_start = max(self._latest_start, latest)

    def _read_recording(self, stream: Stream, connection: Connection) -> None:
        """Read a video file once. It waits for the consumer, so no frame needs to be dropped."""
        recording = connection.recording()
        self._recorded.add(stream)
        try:
            for shot in recording.shots(self._fps, log.warning, connection.start):
                if (shot.seconds or 0) >= self._duration or not self._offer(stream, shot):
                    break
                with self._changed:
                    self._changed.wait_for(lambda: stream not in self._waiting or stream not in self._watched)
            else:
                if recording.is_short():
                    held, stated = recording.seconds_held(), recording.seconds_stated()
                    raise UserError(f"{stream.path}: it breaks off after {held:.0f} of its {stated:.0f} seconds")
        except ffmpeg().FFmpegError as error:
            raise UserError(f"{stream.path}: the download broke off: {error.strerror}") from None
        with self._changed:
            self._watched.discard(stream)

    def _offer(self, stream: Stream, shot: Shot) -> bool:
        """Hand a frame to the consumer, in place of one that still waits. Return False if the duration is over."""
        with self._changed:
            now = time.monotonic()
            start = self._starts.setdefault(stream, min(now, self._latest_start))
            if (shot.seconds is None and now - start >= self._duration) or stream not in self._watched:
                return False
            self._sent[stream] += 1
            if stream in self._waiting:
                self._dropped[stream] += 1
            self._waiting[stream] = shot._replace(seconds=round(now - start, 3)) if shot.seconds is None else shot
            self._changed.notify_all()
            return True

    def _note(self, stream: Stream, cause: str) -> None:
        if stream in self._watched:  # otherwise the watch has ended, and has closed the connection itself
            is_news, self._causes[stream] = cause != self._causes[stream], cause
            (log.warning if is_news else log.debug)(f"{stream.path}: {cause}. Connecting again.")

    def _is_watched_after(self, stream: Stream, seconds: float) -> bool:
        with self._changed:
            return not self._changed.wait_for(lambda: stream not in self._watched, seconds)


class _Effort:
    """The CPU time of one camera's thread."""

    def __init__(self) -> None:
        self.cpu_seconds = 0.0
        self._first: tuple[float, float] | None = None

    def note(self, has_picture: bool) -> None:
        """Call this on the camera's thread, after each packet."""
        self.cpu_seconds = time.thread_time()
        if has_picture and not self._first:
            self._first = self.cpu_seconds, time.monotonic()

    def since_first_picture(self) -> tuple[float, float] | None:
        """Return the CPU time and the time on the clock. They leave out what connecting took."""
        return self._first and (self.cpu_seconds - self._first[0], time.monotonic() - self._first[1])


class _Schedule:
    """Says when a camera's next frame is due: once in every 1 / `fps` seconds from its first frame."""

    def __init__(self, fps: float) -> None:
        self._period, self._next = 1 / fps, -math.inf

    def seconds_left(self) -> float:
        return max(0, self._next - time.monotonic())

    def is_due(self) -> bool:
        return not self.seconds_left()

    def advance(self) -> None:
        now = time.monotonic()
        self._next = self._next + self._period if now - self._next < self._period else now + self._period
