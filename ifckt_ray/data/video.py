"""Frames of a video, at a steady rate."""

import math
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from PIL import Image

from ifckt_ray.utils import Location, UserError
from ifckt_ray.utils.errors import needs_extra

SUFFIXES = frozenset(".3gp .asf .avi .flv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .ts .webm .wmv".split())  # noqa: SIM905
SLACK_SECONDS = 2
# FFmpeg goes by content, not by name, and its playlist formats would open other files and addresses.
_CONTAINERS = {"format_whitelist": "asf,avi,flv,matroska,mov,mpeg,mpegts"}


def is_video(name: str) -> bool:
    return PurePosixPath(name).suffix.lower() in SUFFIXES


def frames(file: Location, fps: float) -> Iterator[tuple[float, Image.Image]]:
    """The first frame in each 1 / `fps` seconds, as displayed, with its seconds from the video's start."""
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
                    if (turn := math.floor((seconds + 1e-3) * fps)) > taken:
                        taken, width = turn, round(frame.width * (stream.sample_aspect_ratio or 1))
                        yield seconds, frame.to_image(width=width).rotate(frame.rotation, expand=True)
                due = _length(stream)
        except av.FFmpegError as error:
            raise UserError(f"{file}: damaged, or not a video: {error.strerror}") from None
    end = 2 * times[1] - times[0]
    if taken < 0 or due - end > max(SLACK_SECONDS, due / 20):
        raise UserError(f"{file}: it breaks off after {end:.0f} of its {due:.0f} seconds")


def _timed(stream: Any) -> Iterator[tuple[float, Any]]:
    """Where time stamps lack, or start again as in joined recordings, the clock runs on at the stream's rate."""
    period, by_decoding = 1 / float(stream.guessed_rate or 25), stream.container.format.name == "avi"
    seconds, offset = -period, None
    for frame in stream.container.decode(stream):
        ticks = frame.dts if by_decoding else frame.pts  # AVI stores no times of display
        if ticks is None:
            seconds += period
        else:
            stamp = float(ticks * stream.time_base)
            if offset is None or stamp + offset < seconds - 1:
                offset = seconds + period - stamp
            seconds = max(seconds, stamp + offset)
        yield round(seconds, 3) + 0.0, frame


def _length(stream: Any) -> float:
    """In seconds, as the header has it."""
    if stream.container.format.name == "avi":  # where FFmpeg shortens the duration to fit a cut file
        return float(stream.frames * stream.time_base)
    return float(stream.duration * stream.time_base if stream.duration else (stream.container.duration or 0) / 1e6)
