"""One connection to a live camera."""

import errno
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from ifckt_ray.data.dated import time_in_path
from ifckt_ray.data.decoding import Decoder, ffmpeg
from ifckt_ray.data.picture import Picture
from ifckt_ray.data.playback import Playback, Span, span_of
from ifckt_ray.data.probing import trusted_certificates
from ifckt_ray.data.skimming import Skimmer, Skipped
from ifckt_ray.data.stream import Stream
from ifckt_ray.data.video import JPEG_SEQUENCES, Recording

TIMEOUT = 10.0
"""The seconds of silence after which a connection is given up."""
KEY_FRAME_WAIT = 300.0
"""The seconds for which a camera's packets may flow without a key frame. Smart codecs send one every few minutes."""
KEY_FRAME_LATE = 4.0
"""The seconds after which the user is told that a key frame is awaited."""
MAX_LAG = 2.0
"""The seconds by which decoding may fall behind the camera before packets are dropped."""
HUNG_UP = "it hung up"
NO_KEY_FRAME = "it sends video, but no key frame so far. To get one sooner, shorten the camera's I-frame interval"
LONGEST_PLAYBACK = 24 * 3600
"""An RTSP server that states more seconds than this is taken to be live."""

_NO_VIDEO = "it did not answer with a video"
_MOST_BYTES_A_SECOND = 10**7


class Fault(Enum):
    """The kinds of failure that `connector.py` tells apart."""

    LOGIN = auto()
    """The camera did not let us in. Trying often would lock the account."""
    TLS = auto()
    ABSENT = auto()
    """Nothing listens at the address, or the server has no such stream."""
    NO_VIDEO = auto()
    """The camera answered, but FFmpeg found no pictures, or they ended."""
    OTHER = auto()


class Lost(Exception):
    """A connection has failed. Unlike PyAV's errors, this one never holds the URL."""

    def __init__(self, cause: str, fault: Fault = Fault.OTHER) -> None:
        super().__init__(cause)
        self.fault = fault


class Way(NamedTuple):
    """How FFmpeg is to read a camera."""

    over_udp: bool = False
    format: str | None = None
    certified_name: str | None = None
    """The host that the camera's pinned certificate names, if that is not the URL's."""

    def is_usual(self) -> bool:
        return not (self.over_udp or self.format)

    def options(self, url: str) -> dict[str, str]:
        options = {
            "protocol_whitelist": "rtp,tcp,tls,udp"
            if url.startswith("rtsp")
            else "crypto,http,httpproxy,https,tcp,tls",
            "rtsp_flags": "prefer_tcp",  # over UDP, lost packets smear the picture
            "rtsp_transport": "udp" if self.over_udp else None,
            "fpsprobesize": "0",  # else FFmpeg waits for 20 frames to measure their rate
            "analyzeduration": "1" if self.format else "1000000",  # without time stamps, a second is 25 frames
            "tls_verify": "1",
            "ca_file": trusted_certificates(),
            "verifyhost": self.certified_name,
        }
        return {name: value for name, value in options.items() if value}


@contextmanager
def connected(stream: Stream, way: Way) -> Iterator["Connection"]:
    """Connect to a camera. Any failure of FFmpeg, also within the block, raises `Lost`."""
    with opened(stream, way) as (container, messages):
        if not container.streams.video:
            raise Lost(_NO_VIDEO, Fault.NO_VIDEO)
        yield Connection(container, stream, messages)


@contextmanager
def opened(stream: Stream, way: Way) -> Iterator[tuple[Any, list[Any]]]:
    """Yield FFmpeg's container, and the list that catches its log. That can quote the URL, if a program turns it on."""
    av, start, container = ffmpeg(), time.monotonic(), None
    options = {"container_options": way.options(stream.url), "timeout": TIMEOUT, "metadata_errors": "replace"}
    with av.logging.Capture() as messages:
        try:
            with av.open(stream.url, format=way.format, **options) as container:
                yield container, messages
        except av.FFmpegError as error:
            # While it connects over RTSP, FFmpeg reports a timeout as invalid data.
            if isinstance(error, av.ExitError) or (container is None and time.monotonic() - start >= TIMEOUT):
                raise Lost(f"it sent nothing for {TIMEOUT:g} seconds") from None
            raise _failure(av, error, stream, is_open=container is not None) from None


def _failure(av: Any, error: Any, stream: Stream, is_open: bool) -> Lost:
    if isinstance(error, av.HTTPUnauthorizedError):
        return Lost("it refused the user name, the password or the token. Check them in the URL", Fault.LOGIN)
    if isinstance(error, av.HTTPForbiddenError):
        advice = "Check that the user may watch it and is not locked out, and check the password or the token"
        return Lost(f"it forbids access. {advice}", Fault.LOGIN)
    if is_open:
        return Lost(HUNG_UP, Fault.NO_VIDEO)
    if isinstance(error, av.InvalidDataError | EOFError):
        return Lost(_NO_VIDEO, Fault.NO_VIDEO)
    if error.errno != errno.EIO:
        is_absent = isinstance(error, av.HTTPNotFoundError | ConnectionRefusedError)
        return Lost(str(error.strerror), Fault.ABSENT if is_absent else Fault.OTHER)
    if stream.url.startswith(("https", "rtsps")):
        return Lost("no secure connection: its host is unknown, it hung up, or this port is not for TLS", Fault.TLS)
    return Lost("its host is unknown, or it hung up", Fault.NO_VIDEO)


def _is_dummy_length(container: Any) -> bool:
    """Return whether a size is one that a live stream states only because its server must state some."""
    size, seconds = container.size or 0, (container.duration or 0) / 1e6
    if size < 10**8 or (container.format.name != "flv" and size < _MOST_BYTES_A_SECOND * seconds):
        return False
    if container.format.name == "flv":  # a finished one states its duration
        return not seconds
    # A file of MPEG-TS has no duration either, if its server cannot seek. But its size is hardly ever round.
    return size > 10**11 or any((size + more) % unit == 0 for more in (0, 1) for unit in (2**20, 10**6))


class Connection:
    def __init__(self, container: Any, stream: Stream, messages: list[Any]) -> None:
        self.container, self._stream, self._messages = container, stream, messages
        name = container.format.name
        self.is_snapshot: bool = name == "image2" or name.endswith("_pipe")
        """Whether the URL gives a photo each time that it is asked."""
        self._unstamped = self.is_snapshot or name in JPEG_SEQUENCES
        # A live MP4 has a duration too, that of its first fragment. But only a file has a size.
        ends = container.duration if name == "hls" else container.size and not _is_dummy_length(container)
        self._is_file = stream.url.startswith("http") and bool(ends) and not self._unstamped
        self._span = span_of(stream.url)
        if name == "rtsp" and 0 < (stated := (container.duration or 0) / 1e6) < LONGEST_PLAYBACK:
            start, seconds = self._span or (None, None)
            self._span = Span(start, seconds or stated)
        # In the URL of a live HLS stream, a start and an end say how long its token is valid.
        self.is_recording = self._is_file or bool(self._span and not self.is_snapshot and name != "hls")
        """Whether the URL is that of a video file, or of a recorder's playback."""
        self.start = (self._span and self._span.start) or time_in_path(unquote(urlsplit(stream.url).path))
        """The clock time at which a recording starts, if its URL says."""
        self.has_worked = False
        """Whether it has given a picture."""
        self.awaits_key_frame = False
        """Whether packets have flowed for a while, and none of them can start a picture."""

    def recording(self) -> Recording:
        if self._span and not self._is_file:
            return Playback(self.container, self._stream.path, self._span.seconds)
        return Recording(self.container, self._stream.path)

    def pictures(self, is_due: Callable[[], bool]) -> Iterator[Picture | None]:
        """Yield the newest frame while `is_due` is true, and None for other packets, until the stream ends."""
        decoder, pace = Decoder(self.container, self._stream.path), _Pace(self.container.format.name == "hls")
        decoder.track.codec_context.thread_count = 1  # each camera has a thread already
        skimmer, drought = Skimmer(decoder), _Drought()
        for packet in self._packets():
            self._messages.clear()
            drought.check()
            picture = None
            if decoder.takes(packet) and self._is_whole(packet):
                drought.see(packet)
                if not is_due():  # whether a packet gives a picture shows only when it is decoded
                    drought = _Drought()
                if is_due() if self._unstamped else pace.admits(packet):  # a JPEG needs no earlier packet
                    for frame in skimmer.decode(packet, is_due()):
                        drought = _Drought()
                        if is_due() and not (isinstance(frame, Skipped) or frame.is_corrupt or skimmer.is_behind()):
                            picture, self.has_worked = decoder.picture(frame), True
            self.awaits_key_frame = drought.lacks_key_frame()
            yield picture

    def _packets(self) -> Iterator[Any]:
        try:
            yield from self.container.demux()
        except OSError:  # a photo without a length ends when the camera hangs up, which FFmpeg takes for a failure
            if not (self.is_snapshot and self.has_worked):
                raise

    def _is_whole(self, packet: Any) -> bool:
        """A camera that hangs up leaves half a picture. Without a length, only a JPEG's last marker shows that."""
        if self.container.format.name in ("jpeg_pipe", "mjpeg") and not self.container.size:
            return (content := bytes(packet)).rfind(b"\xff\xd9") > content.rfind(b"\xff\xda")
        return not packet.is_corrupt


class _Drought:
    """The time since the last picture. It may be long only while packets flow and no key frame is among them."""

    def __init__(self) -> None:
        self._start = self._excused = time.monotonic()
        self._has_key_frame = False

    def see(self, packet: Any) -> None:
        if not self._has_key_frame:
            self._excused, self._has_key_frame = time.monotonic(), packet.is_keyframe

    def lacks_key_frame(self) -> bool:
        return not self._has_key_frame and self._excused - self._start > KEY_FRAME_LATE

    def check(self) -> None:
        if time.monotonic() - self._excused > 3 * TIMEOUT:
            raise Lost(f"it sent no picture for {3 * TIMEOUT:g} seconds")
        if self._excused - self._start > KEY_FRAME_WAIT:
            raise Lost(NO_KEY_FRAME)


class _Pace:
    """Keeps decoding in step with the camera, by comparing the packets' time stamps with our clock."""

    def __init__(self, in_bursts: bool) -> None:
        self._in_bursts = in_bursts
        self._offset = math.inf
        """Our clock minus the time stamp, for a packet that is on time."""
        self._dropping_since: float | None = None

    def admits(self, packet: Any) -> bool:
        """Return whether to decode a packet. When decoding is behind, drop all packets up to a key frame."""
        if packet.dts is None:
            return True
        now = time.monotonic()
        offset = now - float(packet.dts * packet.time_base)
        if self._in_bursts:  # HLS sends seconds of video at once, so play them at their own speed
            if abs(self._offset - offset) > MAX_LAG:
                self._offset = offset
            time.sleep(max(0, self._offset - offset))
            return True
        self._offset = min(self._offset, offset)
        late = offset - self._offset > MAX_LAG
        if self._dropping_since is None:
            self._dropping_since = now if late else None
        elif packet.is_keyframe and (not late or now - self._dropping_since > MAX_LAG):
            # If dropping has not helped, then no packets were waiting: the camera's clock has paused or is slow.
            self._offset, self._dropping_since = offset if late else self._offset, None
        return self._dropping_since is None
