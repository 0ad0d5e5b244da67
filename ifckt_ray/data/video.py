"""Sample the frames of a video file at a fixed rate."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from itertools import islice
from pathlib import PurePosixPath
from typing import Any, BinaryIO, NamedTuple

from PIL import Image

from ifckt_ray.data.clock import start_of_video
from ifckt_ray.data.dated import time_in_path
from ifckt_ray.data.decoding import Decoder, ffmpeg
from ifckt_ray.data.picture import Picture
from ifckt_ray.data.skimming import Skimmer, Skipped
from ifckt_ray.data.timing import RAW_FORMATS, FrameTimer
from ifckt_ray.data.truncation import is_cut, states_its_size
from ifckt_ray.utils import Location, UserError, log, number_of, some_of

_SUFFIXES = ".264 .265 .3gp .asf .avi .dav .flv .h264 .h265 .hevc .m2ts .m4v .mjpeg .mjpg .mkv .mov .mp4 .mpeg .mpg"
SUFFIXES = frozenset(f"{_SUFFIXES} .mts .mxf .ogv .ts .vob .webm .wmv".split())
SLACK_SECONDS = 2
MAX_READ_ERRORS = 1000
"""The failed reads in a row after which the rest of a file is given up."""
JPEG_SEQUENCES = frozenset({"jpeg_pipe", "mjpeg", "mpjpeg"})
"""FFmpeg's formats that are just one JPEG after another. They have no time stamps, so FFmpeg invents some."""
_PLAYLISTS = {"concat", "dash", "hls", "image2", "imf", "sdp"}
_NO_FOOTAGE = {"adf", "bin", "ico", "idf", "tty", "xbin"}
"""FFmpeg would draw text files and icons as videos."""

Warn = Callable[[str], None]
Wanted = Callable[[float], bool]
"""Says whether the frame at so many seconds is wanted."""


class Shot(NamedTuple):
    """A picture from a video, a stream or a photo."""

    seconds: float | None
    """The time from the start of the video or the stream; None for a photo."""
    picture: Picture
    time: datetime | None
    """The clock time, if it is known."""

    @property
    def image(self) -> Image.Image:
        return self.picture.image


def is_video(name: str) -> bool:
    """Return whether a name has a video's suffix. For files with any suffix, see `media.kind_of`."""
    return PurePosixPath(name).suffix.lower() in SUFFIXES


def holds_video(file: Location, least: int = 1) -> bool:
    """Return whether FFmpeg decodes at least so many frames from a file. Raise `UserError` if it cannot open it."""
    with _opened(file) as (container, _):
        return len(list(islice(Recording(container, file).decoded(), least))) == least


def frames(file: Location, fps: float) -> Iterator[tuple[float, Image.Image]]:
    """Yield the first frame of every 1 / `fps` seconds, as displayed, with its time in seconds from the start."""
    return ((shot.seconds or 0.0, shot.image) for shot in shots(file, fps, log.warning))


def shots(file: Location, fps: float, warn: Warn) -> Iterator[Shot]:
    """Yield what `frames` does, with clock times. If the file was cut short, raise after its last frame."""
    with _opened(file) as (container, handle):
        recording = Recording(container, file)
        yield from recording.shots(fps, warn, time_in_path(file.uri))
        name, held, stated = container.format.name, recording.seconds_held(), recording.seconds_stated()
        is_short = recording.is_short()
        if (is_short or name == "asf") and is_cut(handle, name):  # FFmpeg discards the duration of a cut ASF file
            whole = f" of its {stated:.0f}" if is_short else ""
            raise UserError(f"{file}: it breaks off after {held:.0f}{whole} seconds")
        if is_short:
            warn(f"{file}: its header states {stated:.0f} seconds. The {held:.0f} that it holds were read.")


@contextmanager
def _opened(file: Location) -> Iterator[tuple[Any, BinaryIO]]:
    av = ffmpeg()
    formats = {name for name in av.formats_available if not name.endswith("_pipe")} | JPEG_SEQUENCES
    # FFmpeg detects the format from the content, and some formats name other files or URLs. It reads this file through
    # `handle`, so it needs no protocol, and without one it can open nothing else.
    options = {"protocol_whitelist": "none", "format_whitelist": ",".join(formats - _PLAYLISTS - _NO_FOOTAGE)}
    with file.open() as handle:
        try:
            with av.open(handle, "r", container_options=options, metadata_errors="replace") as container:
                yield container, handle
        except av.FFmpegError as error:
            raise UserError(f"{file}: damaged, or not a video: {error.strerror}") from None


class Recording:
    """Reads an open container from its start to its end."""

    def __init__(self, container: Any, origin: object) -> None:
        self._container, self._origin, self._decoder = container, origin, Decoder(container, origin)
        self._timer = FrameTimer(container, self._decoder.track)
        self._ends: dict[int, int] = {}
        """The latest time that each track has reached, sound included, in the track's own unit."""

    def shots(self, fps: float, warn: Warn, named: datetime | None = None) -> Iterator[Shot]:
        """Yield the first frame of every 1 / `fps` seconds. `named` is the clock time in the video's name or URL."""
        origin, decoder, taken = self._origin, self._decoder, -1
        start, name = start_of_video(self._container, named), self._container.format.name
        if len(decoder.tracks) > 1:
            warn(
                f"{origin} holds {len(decoder.tracks)} video streams, and only the first is read. "
                "To save the second as a file: ffmpeg -i FILE -map 0:v:1 -c copy second.mkv"
            )
        if name in JPEG_SEQUENCES or (name in RAW_FORMATS and not decoder.track.codec_context.framerate):
            warn(
                f"{origin} is a raw stream that states no frame rate, "
                f"and is read as {1 / self._timer.period:g} frames a second. "
                "To set its rate: ffmpeg -r RATE -i FILE -c copy timed.mkv"
            )

        def interval(seconds: float) -> int:
            return math.floor((seconds + 1e-3) * fps)

        def is_wanted(seconds: float) -> bool:
            """All frames of an interval are wanted until it has one, since the first may turn out to be damaged."""
            return interval(seconds) > taken

        for seconds, frame in self._timed(is_wanted):
            if is_wanted(seconds) and not isinstance(frame, Skipped):
                taken = interval(seconds)
                yield Shot(seconds, decoder.picture(frame), start and start + timedelta(seconds=seconds))
        if taken < 0:
            raise UserError(f"{origin}: damaged, encrypted, or not a video: no frame can be decoded")
        if losses := self._losses(min(1, 1 / fps)):
            warn(f"{origin}: {'. It has '.join(losses)}. The rest of the video was read.")

    def decoded(self, is_wanted: Wanted = lambda seconds: True) -> Iterator[Any]:
        """Yield each frame, or `Skipped` for some that are not wanted. Where anything seems wrong, decode them all."""
        skimmer = Skimmer(self._decoder)
        for packet in self._packets():
            if (ticks := packet.dts if packet.pts is None else packet.pts) is not None:
                end = ticks + (packet.duration or 0)
                self._ends[packet.stream.index] = max(end, self._ends.get(packet.stream.index, end))
            if self._decoder.takes(packet):
                self._timer.see_picture(packet)
                seconds = None if self._decoder.damaged else self._timer.foresee(packet)
                if seconds is None:
                    yield from skimmer.catch_up()
                yield from skimmer.decode(packet, seconds is None or is_wanted(seconds))
            elif packet.stream.type == "audio":
                self._timer.see_sound(packet)
        yield from skimmer.finish()

    def is_short(self) -> bool:
        """Return whether what has been read falls clearly short of the header's duration."""
        held, stated = self.seconds_held(), self.seconds_stated()
        return states_its_size(self._container.format.name) and stated - held > max(SLACK_SECONDS, stated / 20)

    def seconds_held(self) -> float:
        """Return the duration of what has been read, measured as the header measures it."""
        tracks, from_zero = self._container.streams, self._container.format.name in ("matroska,webm", "flv", "asf")
        end = max((float(ticks * tracks[index].time_base) for index, ticks in self._ends.items()), default=0.0)
        return end if from_zero else end - (self._container.start_time or 0) / 1e6

    def seconds_stated(self) -> float:
        """Return the duration according to the header."""
        track = self._decoder.track
        if self._container.format.name == "avi":  # for a truncated AVI, FFmpeg shortens the duration
            return float(track.frames * track.time_base)
        return float(self._container.duration or 0) / 1e6

    def _packets(self) -> Iterator[Any]:
        """Yield the packets of all tracks. After a damaged stretch of the file, go on with what follows it."""
        av, errors = ffmpeg(), 0
        while errors < MAX_READ_ERRORS:
            try:
                for packet in self._container.demux():
                    errors = 0
                    yield packet
                return
            except IndexError:  # PyAV raises this at the end of a file in which a new track has appeared
                return
            except av.InvalidDataError:
                self._decoder.damaged += not errors
                errors += 1

    def _timed(self, is_wanted: Wanted) -> Iterator[tuple[float, Any]]:
        return ((self._timer.seconds_of(frame), frame) for frame in self.decoded(is_wanted))

    def _losses(self, shortest: float) -> list[str]:
        """Describe the damaged frames, and the stretches without a picture that last `shortest` seconds or more."""
        damaged = self._decoder.damaged
        gaps = [
            "from {0:.{2}f} to {1:.{2}f}".format(since, until, 0 if until - since >= SLACK_SECONDS else 1)
            for since, until in self._timer.gaps(damaged > 0)
            if round(until - since, 3) >= shortest
        ]
        frames = [number_of(damaged, "damaged frame")] if damaged else []
        return frames + ([f"no picture {some_of(gaps)} seconds"] if gaps else [])
