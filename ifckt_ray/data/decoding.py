"""Decode the packets of a video or a live stream to images, with FFmpeg."""

from fractions import Fraction
from types import ModuleType
from typing import Any

from PIL import Image

from ifckt_ray.utils import UserError
from ifckt_ray.utils.errors import needs_extra


def ffmpeg(reason: str) -> ModuleType:
    """Import PyAV. If it is missing, raise a `UserError` that starts with `reason`."""
    with needs_extra("video", reason):
        import av
    return av


class Decoder:
    """Decodes the first video track of an open container. A damaged packet is counted, and raises no error."""

    def __init__(self, container: Any, origin: object) -> None:
        self._av = ffmpeg(f"{origin} is a video")
        cover = self._av.stream.Disposition.attached_pic
        self.tracks = [track for track in container.streams.video if not track.disposition & cover]
        if not self.tracks:
            raise UserError(f"{origin}: it holds no pictures")
        self.track, self._codec = self.tracks[0], self.tracks[0].codec_context
        if self._codec is None:
            raise UserError(f"{origin}: FFmpeg cannot decode its pictures. Save them as H.264")
        self.damaged = 0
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

    def image(self, frame: Any) -> Image.Image:
        """Return one of the latest frames as it is displayed: upright, and with square pixels."""
        width = max(1, round(frame.width * self._pixel_shape))
        return frame.to_image(width=width).rotate(frame.rotation, expand=True)
