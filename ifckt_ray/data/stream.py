"""A live camera, and one connection to it."""

import errno
import math
import re
import ssl
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import urlsplit

from ifckt_ray.data.clock import time_in_path
from ifckt_ray.data.decoding import Decoder, ffmpeg
from ifckt_ray.data.picture import Picture
from ifckt_ray.data.playback import Playback, Span, span_of
from ifckt_ray.data.skimming import Skimmer, Skipped
from ifckt_ray.data.video import JPEG_SEQUENCES, Recording
from ifckt_ray.utils import UserError
from ifckt_ray.utils.urls import SCHEMES, public_url

TIMEOUT = 10.0
"""The seconds of silence after which a connection is given up."""
MAX_LAG = 2.0
"""The seconds by which decoding may fall behind the camera before packets are dropped."""
HUNG_UP = "it hung up"
LONGEST_PLAYBACK = 24 * 3600
"""An RTSP server that states more seconds than this is taken to be live."""

_GIVEN = re.compile(
    rf"\s*(?:(?P<name>[^=:/\r\n]+)=)?(?P<scheme>{'|'.join(SCHEMES)}):(?P<rest>[/\\].*)", re.I | re.DOTALL
)


@dataclass(frozen=True)
class Stream:
    url: str = field(repr=False)
    """With its password and tokens. Only FFmpeg may see it."""
    path: str
    """The URL without them."""
    camera: str

    @property
    def stem(self) -> str:
        """The camera's name, in a form that any file system takes."""
        return re.sub(r"\W+", "-", self.camera).strip("-") or "camera"


def is_stream(given: str) -> bool:
    return bool(_GIVEN.fullmatch(given))


def parse_streams(given: Sequence[str]) -> list[Stream]:
    """Return each camera once, from ``URL`` or ``NAME=URL``. Without a name, it is named by its host and path."""
    streams: dict[str, Stream] = {}
    uses = Counter[str]()
    for match in filter(None, map(_GIVEN.fullmatch, given)):
        url = f"{match['scheme'].lower()}:{match['rest'].strip()}"
        if url not in streams:
            path = public_url(url)
            stream = Stream(url, path, match["name"] or path.partition("://")[2].rstrip("/"))
            uses[key := stream.stem.casefold()] += 1
            if uses[key] > 1 and match["name"]:
                raise UserError(f"Two cameras are named {stream.camera}. Give each its own name.")
            streams[url] = replace(stream, camera=f"{stream.camera}-{uses[key]}") if uses[key] > 1 else stream
    return list(streams.values())


class Lost(Exception):
    """A connection has failed. Unlike PyAV's errors, this one never holds the URL."""

    def __init__(self, cause: str, refused: bool = False) -> None:
        super().__init__(cause)
        self.refused = refused
        """Whether the camera refused the password or the token."""


@contextmanager
def connected(stream: Stream) -> Iterator["Connection"]:
    """Connect to a camera. Any failure of FFmpeg, also within the block, raises `Lost`."""
    av = ffmpeg()
    options = {
        "protocol_whitelist": "rtp,tcp,tls,udp"
        if stream.url.startswith("rtsp")
        else "crypto,http,httpproxy,https,tcp,tls",
        "rtsp_flags": "prefer_tcp",  # over UDP, lost packets smear the picture
        "fpsprobesize": "0",  # else FFmpeg waits for 20 frames to measure their rate
        "analyzeduration": "1000000",
        "tls_verify": "1",
    }
    if certificates := ssl.get_default_verify_paths().cafile:
        options["ca_file"] = certificates
    start, container = time.monotonic(), None
    # FFmpeg's log can quote the URL. It is off, unless the program that calls us has turned it on.
    with av.logging.Capture() as messages:
        try:
            container = av.open(stream.url, container_options=options, timeout=TIMEOUT, metadata_errors="replace")
            with container:
                yield Connection(container, stream, messages)
        except (av.HTTPUnauthorizedError, av.HTTPForbiddenError):
            raise Lost("it refused the user name, the password or the token", refused=True) from None
        except av.FFmpegError as error:
            # While it connects over RTSP, FFmpeg reports a timeout as invalid data.
            if isinstance(error, av.ExitError) or (container is None and time.monotonic() - start >= TIMEOUT):
                raise Lost(f"it sent nothing for {TIMEOUT:g} seconds") from None
            raise Lost(HUNG_UP if container is not None else _why_not_connected(av, error, stream)) from None


def _why_not_connected(av: Any, error: Any, stream: Stream) -> str:
    if isinstance(error, av.InvalidDataError | EOFError):
        return "it did not answer with a video"
    if error.errno != errno.EIO:
        return str(error.strerror)
    if stream.url.startswith(("https", "rtsps")):
        return "no secure connection. If the camera signs its own certificate, set SSL_CERT_FILE to a copy of that"
    return "its host is unknown, or it hung up"


class Connection:
    def __init__(self, container: Any, stream: Stream, messages: list[Any]) -> None:
        self.container, self._stream, self._messages = container, stream, messages
        name = container.format.name
        self.is_snapshot: bool = name == "image2" or name.endswith("_pipe")
        """Whether the URL gives a photo each time that it is asked."""
        self._unstamped = self.is_snapshot or name in JPEG_SEQUENCES
        # A live MP4 has a duration too, that of its first fragment. But only a file has a size.
        ends = stream.url.startswith("http") and (container.duration if name == "hls" else container.size)
        self._is_file = bool(ends) and not self._unstamped
        self._span = span_of(stream.url)
        if name == "rtsp" and 0 < (stated := (container.duration or 0) / 1e6) < LONGEST_PLAYBACK:
            start, seconds = self._span or (None, None)
            self._span = Span(start, seconds or stated)
        # In the URL of a live HLS stream, a start and an end say how long its token is valid.
        self.is_recording = self._is_file or bool(self._span and not self.is_snapshot and name != "hls")
        """Whether the URL is that of a video file, or of a recorder's playback."""
        self.start = (self._span and self._span.start) or time_in_path(urlsplit(stream.url).path)
        """The clock time at which a recording starts, if its URL says."""

    def recording(self) -> Recording:
        if self._span and not self._is_file:
            return Playback(self.container, self._stream.path, self._span.seconds)
        return Recording(self.container, self._stream.path)

    def pictures(self, is_due: Callable[[], bool]) -> Iterator[Picture | None]:
        """Yield the newest frame while `is_due` is true, and None for other packets, until the stream ends."""
        decoder, pace = Decoder(self.container, self._stream.path), _Pace(self.container.format.name == "hls")
        decoder.track.codec_context.thread_count = 1  # each camera has a thread already
        skimmer, last_picture = Skimmer(decoder), time.monotonic()
        for packet in self.container.demux():
            self._messages.clear()
            if time.monotonic() - last_picture > 3 * TIMEOUT:
                raise Lost(f"it sent no picture for {3 * TIMEOUT:g} seconds")
            picture = None
            if decoder.takes(packet) and not packet.is_corrupt:  # a camera that hangs up leaves half a picture
                if not is_due():  # whether a packet gives a picture shows only when it is decoded
                    last_picture = time.monotonic()
                if is_due() if self._unstamped else pace.admits(packet):  # a JPEG needs no earlier packet
                    for frame in skimmer.decode(packet, is_due()):
                        last_picture = time.monotonic()
                        if is_due() and not (isinstance(frame, Skipped) or frame.is_corrupt or skimmer.is_behind()):
                            picture = decoder.picture(frame)
            yield picture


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
