"""Frames of a video, at a steady rate."""

import math
from collections.abc import Iterator
from pathlib import PurePosixPath

from PIL import Image

from ifckt_ray.errors import UserError, needs_extra
from ifckt_ray.storage import Location

SUFFIXES = frozenset(".3gp .asf .avi .flv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .ts .webm .wmv".split())  # noqa: SIM905
# FFmpeg goes by content, not by name, and its playlist formats would open other files and addresses.
_CONTAINERS = {"format_whitelist": "asf,avi,flv,matroska,mov,mpeg,mpegts"}


def is_video(name: str) -> bool:
    return PurePosixPath(name).suffix.lower() in SUFFIXES


def frames(file: Location, fps: float) -> Iterator[tuple[float, Image.Image]]:
    """The first frame in each 1 / `fps` seconds, as displayed, with its seconds from the video's start."""
    with needs_extra("video", f"{file} is a video"):
        import av

    start, taken = None, -1
    with file.open() as handle:
        try:
            with av.open(handle, "r", container_options=_CONTAINERS, metadata_errors="replace") as container:
                for stream in container.streams.video[:1]:
                    stream.thread_type = "SLICE"
                    for frame in (frame for frame in container.decode(stream) if frame.time is not None):
                        start = frame.time if start is None else start
                        seconds = round(frame.time - start, 3)
                        if (turn := math.floor((seconds + 1e-3) * fps)) > taken:
                            taken, width = turn, round(frame.width * (stream.sample_aspect_ratio or 1))
                            yield seconds, frame.to_image(width=width).rotate(frame.rotation, expand=True)
        except av.FFmpegError as error:
            raise UserError(f"{file}: damaged, or not a video: {error.strerror}") from None
    if start is None:
        raise UserError(f"{file}: it holds no frames")
