"""Sample the frames of a video at a fixed rate."""

import math
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from PIL import Image

from ifckt_ray.utils import Location, UserError
from ifckt_ray.utils.errors import needs_extra

_SUFFIXES = ".264 .265 .3gp .asf .avi .dav .flv .h264 .h265 .hevc .m2ts .m4v .mjpeg .mjpg .mkv .mov .mp4 .mpeg .mpg"
SUFFIXES = frozenset(f"{_SUFFIXES} .mts .mxf .ogv .ts .vob .webm .wmv".split())
SLACK_SECONDS = 2
# FFmpeg detects the format from the content, not the name, and its playlist formats would open other files and URLs.
_CONTAINERS = {"protocol_whitelist": "none"}


def is_video(name: str) -> bool:
    return PurePosixPath(name).suffix.lower() in SUFFIXES


def holds_video(file: Location) -> bool:
    """Return whether FFmpeg finds moving pictures in a file."""
    return next(frames(file, 1), None) is not None


def frames(file: Location, fps: float) -> Iterator[tuple[float, Image.Image]]:
    """Yield the first frame of every 1 / `fps` seconds, as displayed, with its time in seconds from the start."""
    with needs_extra("video", f"{file} is a video"):
        import av

    with file.open() as handle:
        try:
            with av.open(handle, "r", container_options=_CONTAINERS, metadata_errors="replace") as container:
                if not container.streams.video:
                    raise UserError(f"{file}: it holds no pictures")
                stream, taken, times = container.streams.video[0], -1, (0.0, 0.0)
                for seconds, frame in _timed(stream):
                    times = times[1], seconds
                    if (interval := math.floor((seconds + 1e-3) * fps)) > taken:
                        taken, width = interval, round(frame.width * (stream.sample_aspect_ratio or 1))
                        yield seconds, frame.to_image(width=width).rotate(frame.rotation, expand=True)
                duration = _length(stream)
        except av.FFmpegError as error:
            raise UserError(f"{file}: damaged, or not a video: {error.strerror}") from None
    end = 2 * times[1] - times[0]
    if taken < 0 or duration - end > max(SLACK_SECONDS, duration / 20):
        raise UserError(f"{file}: it breaks off after {end:.0f} of its {duration:.0f} seconds")


def _timed(stream: Any) -> Iterator[tuple[float, Any]]:
    """Yield (seconds, frame). Where timestamps are missing or restart, as in joined recordings, use the frame rate."""
    period, by_decoding = 1 / float(stream.guessed_rate or 25), stream.container.format.name == "avi"
    seconds, offset = -period, None
    for frame in stream.container.decode(stream):
        ticks = frame.dts if by_decoding else frame.pts  # AVI stores no presentation timestamps
        if ticks is None:
            seconds += period
        else:
            stamp = float(ticks * stream.time_base)
            if offset is None or stamp + offset < seconds - 1:
                offset = seconds + period - stamp
            seconds = max(seconds, stamp + offset)
        yield round(seconds, 3) + 0.0, frame


def _length(stream: Any) -> float:
    """Return the duration in seconds, according to the header."""
    if stream.container.format.name == "avi":  # for a truncated AVI, FFmpeg shortens the duration
        return float(stream.frames * stream.time_base)
    return float(stream.duration * stream.time_base if stream.duration else (stream.container.duration or 0) / 1e6)
