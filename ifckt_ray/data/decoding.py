"""Decode the packets of a video or a live stream to pictures, with FFmpeg."""

from fractions import Fraction
from types import ModuleType
from typing import Any

import numpy as np
from PIL import Image

from ifckt_ray.data.images import capped_size
from ifckt_ray.data.picture import Picture, Size, Still
from ifckt_ray.runs.appearance import GRID, Look
from ifckt_ray.utils import UserError


def ffmpeg() -> ModuleType:
    """Import PyAV. A command that reads only images starts sooner without it."""
    import av

    return av


class Decoder:
    """Decodes the first video track of an open container. A damaged packet is counted, and raises no error."""

    def __init__(self, container: Any, origin: object) -> None:
        self._av = ffmpeg()
        cover = self._av.stream.Disposition.attached_pic
        self.tracks = [track for track in container.streams.video if not track.disposition & cover]
        if not self.tracks:
            raise UserError(f"{origin}: it holds no pictures")
        self.track, self._codec = self.tracks[0], self.tracks[0].codec_context
        if self._codec is None:
            raise UserError(f"{origin}: FFmpeg cannot decode its pictures. Save them as H.264")
        self.damaged, self._origin = 0, origin
        self._pixel_shape: Fraction = self.track.sample_aspect_ratio or Fraction(1)
        # A pixel shape that the container states overrules the codec's, and never changes.
        self._follows_codec = self.track.sample_aspect_ratio == self._codec.sample_aspect_ratio

    def takes(self, packet: Any) -> bool:
        """Return whether a packet holds a picture of the track. An empty one would tell the codec to finish."""
        return bool(packet.stream.index == self.track.index and packet.size)

    def decode(self, packet: Any) -> list[Any]:
        """Return the frames that are complete after this packet. For None, return those that the codec held back."""
        try:
            frames = list(self._codec.decode(packet))
        except self._av.FFmpegError:
            self.damaged += 1
            return []
        self.damaged += sum(frame.is_corrupt for frame in frames)
        for frame in frames:
            # The codec runs a few frames ahead of its output, and a new pixel shape starts at a key frame.
            current = frame.key_frame and (frame.width, frame.height) == (self._codec.width, self._codec.height)
            if self._follows_codec and current:
                self._pixel_shape = self._codec.sample_aspect_ratio or Fraction(1)
        return frames

    def picture(self, frame: Any) -> Picture:
        """Return one of the latest frames as it is displayed: upright, and with square pixels."""
        width, (turns, slant) = max(1, round(frame.width * self._pixel_shape)), divmod(frame.rotation, 90)
        if slant:
            return Still(VideoPicture(frame, width, 0, self._origin).image.rotate(frame.rotation, expand=True))
        return VideoPicture(frame, width, turns, self._origin)


class VideoPicture(Picture):
    """A frame that stays in the codec's own colours until its pixels are asked for.

    FFmpeg then converts and resizes it in one step, with the colour matrix and the range that the frame states.
    """

    def __init__(self, frame: Any, width: int, turns: int, origin: object) -> None:
        """It is displayed stretched to `width`, and then after so many quarter `turns` against the clock."""
        self._frame, self._turns, self._origin = frame, turns, origin
        self.size = self._turned((width, frame.height))
        self._image: Image.Image | None = None

    @property
    def image(self) -> Image.Image:
        if self._image is None:  # in Python 3.11, `cached_property` would let only one thread at a time convert
            self._image = Image.fromarray(self._converted(self.size, "BILINEAR"))
        return self._image

    def pixels(self, size: Size) -> np.ndarray:
        return self._converted(size, "AREA")

    def look(self) -> Look:
        return Look.of(Image.fromarray(self.pixels(capped_size(self, 4 * max(GRID)))))

    def _turned(self, size: Size) -> Size:
        return size[::-1] if self._turns % 2 else size

    def _converted(self, size: Size, interpolation: str) -> np.ndarray:
        try:  # PyAV keeps one scaler for each thread
            rgb = self._frame.reformat(*self._turned(size), "rgb24", interpolation=interpolation, threads=1)
        except MemoryError:
            raise
        except ffmpeg().FFmpegError as error:
            raise UserError(f"{self._origin}: FFmpeg cannot convert its colours to RGB: {error.strerror}") from None
        return np.ascontiguousarray(np.rot90(rgb.to_ndarray(), self._turns))
