"""Give each frame of a video its time from the video's start, and find the stretches that have no picture."""

import math
from typing import Any

RAW_FORMATS = ("h264", "hevc")
"""FFmpeg's formats that are a codec's output alone, without time stamps."""
_UNSTAMPED = (*RAW_FORMATS, "avi")
_SOUND_SLACK = 1.0
"""The seconds by which sound and pictures that start together may lie apart."""
_STEADY_STEP = 1.5
"""A packet that follows the one before it by more than so many frame periods may follow a lost one."""
_RARE = 0.05
"""A video has a steady frame rate if no more than this share of its frames follow a pause."""


class FrameTimer:
    """Works out the frames' times. Pass it each packet before that is decoded, and then each frame.

    A decoder drops frames without an error: those before the first key frame, and in H.265 those from a lost frame to
    the next key frame. Their time still passes, and only their packets show it.
    """

    def __init__(self, container: Any, track: Any) -> None:
        self._track, self._format = track, container.format.name
        # An MPEG program stream need not stamp every frame, and FFmpeg then guesses too low a rate.
        self.period = 1 / float((self._format == "mpeg" and track.codec_context.framerate) or track.guessed_rate or 25)
        self.seconds = -self.period
        """The time of the latest frame."""
        self._unit = self.period if self._format in RAW_FORMATS else float(track.time_base)
        self._packets = self._frames = self._packet_pts = self._frame_pts = 0
        self._dts = math.inf
        self._first_pts: float | None = math.inf
        """The earliest stamp since the time stamps started, or started again. None once a frame has used it."""
        self._offset: float | None = None
        self._sound: tuple[float, float] | None = None
        """The first and the latest time stamp of the sound, in seconds."""
        self._pauses: list[tuple[float, float]] = []
        self._is_steady = False
        """Whether a key frame has been decoded, and no packet since its own has been out of step."""
        self._key_pts: int | None = None
        """The stamp of the latest key frame's packet, unless a later packet has been out of step."""

    def see_sound(self, packet: Any) -> None:
        if packet.pts is not None:
            stamp = float(packet.pts * packet.time_base)
            self._sound = self._sound[0] if self._sound else stamp, stamp

    def see_picture(self, packet: Any) -> None:
        """Note a packet of the track. In formats without presentation time stamps, give it one for its frame."""
        if packet.is_discard:  # an editor has cut it off, and kept it only because later frames refer to it
            return
        self._packets += 1
        if self._format in RAW_FORMATS:
            packet.pts = self._packets
        elif self._format == "avi":
            packet.pts = packet.dts
        if not self._is_in_step(packet):
            self._is_steady, self._key_pts = False, None
        if packet.is_keyframe:
            self._key_pts = packet.pts
        if packet.dts is not None:
            if packet.dts < self._dts < math.inf:
                self._first_pts = math.inf
            self._dts = packet.dts
        if packet.pts is not None:
            self._packet_pts = packet.pts
            if self._first_pts is not None:
                self._first_pts = min(self._first_pts, packet.pts)

    def foresee(self, packet: Any) -> float | None:
        """Return the time that the latest packet's frame will have, or None if only decoding can show it."""
        if not self._is_steady or self._offset is None or packet.is_discard:
            return None
        seconds: float = packet.pts * self._unit + self._offset
        return round(seconds, 3) if seconds > self.seconds else None

    def seconds_of(self, frame: Any) -> float:
        """Return the next frame's time. Where time stamps are missing or restart, as in joined files, count on."""
        due = self.seconds + self.period
        ticks = frame.dts if self._format == "avi" else frame.pts
        if ticks is None:
            self.seconds = due
        elif self._format in RAW_FORMATS:
            dropped = ticks - self._frame_pts - 1 if frame.key_frame or not self._frames else 0
            self.seconds = due + (dropped * self.period if dropped > 1 else 0)  # an interlaced frame has two packets
        else:
            stamp = ticks * self._unit
            if self._offset is None or stamp + self._offset < self.seconds - 1:
                self._offset, self._first_pts = due + self._lead(frame) - stamp, None
            self.seconds = max(self.seconds, stamp + self._offset)
        if self.seconds - due > 1.5 * self.period:
            self._pauses.append((due, self.seconds))
        self._frames += 1
        self._is_steady |= self._key_pts is not None and frame.pts == self._key_pts and self._format not in _UNSTAMPED
        self._frame_pts = self._frame_pts if frame.pts is None else frame.pts
        return round(self.seconds, 3) + 0.0

    def gaps(self, is_damaged: bool) -> list[tuple[float, float]]:
        """Return the start and end of each stretch without a picture, once the video is read.

        In an undamaged video that pauses often, a pause is no gap: it just has no steady frame rate.
        """
        if not is_damaged and self._frames >= self._packets and len(self._pauses) > _RARE * self._frames:
            return [pause for pause in self._pauses[:1] if not pause[0]]
        end, rest = self.seconds + self.period, (self._packet_pts - self._frame_pts) * self._unit
        return self._pauses + [(end, end + rest)] * (rest > 1.5 * self.period)

    def _is_in_step(self, packet: Any) -> bool:
        if packet.pts is None or packet.is_corrupt:
            return False
        if packet.dts is None or self._dts == math.inf:
            return True
        return bool(0 < (packet.dts - self._dts) * self._unit <= _STEADY_STEP * self.period)

    def _lead(self, frame: Any) -> float:
        """Return the seconds that were recorded before the first frame that can be decoded."""
        if frame.pts is None or self._first_pts is None:
            return 0
        stamp, start = frame.pts * self._unit, min(frame.pts, self._first_pts) * self._unit
        if self._sound and not self._frames:
            first, latest = self._sound
            if first < start - _SOUND_SLACK < latest:  # the recorder waited for a key frame, and kept the sound
                start = first
        return float(stamp - start)
