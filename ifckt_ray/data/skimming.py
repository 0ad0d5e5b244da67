"""Decode only the frames that are wanted, and those that they refer to.

At one count a second, most of a video's frames are never looked at. Their packets wait here undecoded. If a wanted
frame follows, they are decoded after all, except those that no frame refers to. If a key frame comes first, they are
dropped. A wanted frame has exactly the pixels that it has when everything is decoded, unless its key frame was lost.
"""

import heapq
import math
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from ifckt_ray.data.decoding import Decoder
from ifckt_ray.data.nal import Role, Roles

MAX_WAITING = 300
"""The most packets that wait. It bounds their memory, and the time that decoding them all at once can take."""
_MOST_HELD_BACK = 16
"""The most frames that a codec holds back, to put them in order."""
_SKIPPABLE = Role.REFERENCE, Role.DISPOSABLE


class Skipped(NamedTuple):
    """It takes the place of a frame that was not decoded, so that the frame's time is still known."""

    pts: int


class Skimmer:
    """Yields what a `Decoder` does, in the same order, but with `Skipped` for some frames that were not wanted."""

    def __init__(self, decoder: Decoder) -> None:
        codec = decoder.track.codec_context
        self._decoder, self._roles = decoder, Roles(codec.name, codec.extradata)
        self._waiting: list[tuple[Any, Role]] = []
        self._skipped: list[int] = []
        """A heap of the time stamps of the skipped frames that have not been yielded."""
        self._latest_pts, self._frames_since_skip = -math.inf, 0
        self._may_skip = False
        """The first frame shows whether it may. In interlaced video, a packet may hold only half of a frame."""

    def decode(self, packet: Any, is_wanted: bool) -> Iterator[Any]:
        role = self._roles.of(bytes(packet)) if self._may_skip and packet.pts is not None else Role.UNKNOWN
        if not is_wanted and role in _SKIPPABLE and len(self._waiting) < MAX_WAITING:
            self._waiting.append((packet, role))
            return
        yield from self._release(unneeded=_SKIPPABLE if role is Role.RESTART else [Role.DISPOSABLE])
        yield from self._decoded(packet)

    def catch_up(self) -> Iterator[Any]:
        """Decode every packet that waits."""
        return self._release(unneeded=[])

    def finish(self) -> Iterator[Any]:
        """Yield the rest, at the end of the video. The last packets are decoded, since a cut may have damaged them."""
        yield from self.catch_up()
        yield from self._decoded(None)
        yield from self._skipped_before(math.inf)

    def is_behind(self) -> bool:
        """Return whether the latest frame is older than one that was skipped. A codec holds a few frames back."""
        return bool(self._skipped)

    def _release(self, unneeded: Collection[Role]) -> Iterator[Any]:
        """Decode the packets that wait, except those with these roles."""
        waiting, self._waiting = self._waiting, []
        for packet, role in waiting:
            if role not in unneeded:
                yield from self._decoded(packet)
            elif not packet.is_discard:  # the decoder would give no frame for it either
                heapq.heappush(self._skipped, packet.pts)
                self._frames_since_skip = 0

    def _decoded(self, packet: Any) -> Iterator[Any]:
        for frame in self._decoder.decode(packet):
            self._frames_since_skip += 1
            # Time stamps may start again, and a wrong one must not keep its frame waiting for ever.
            is_in_order = frame.pts is not None and frame.pts >= self._latest_pts
            is_recent = self._frames_since_skip <= _MOST_HELD_BACK
            yield from self._skipped_before(frame.pts if is_in_order and is_recent else math.inf)
            self._latest_pts, self._may_skip = frame.pts or 0, not frame.interlaced_frame
            yield frame

    def _skipped_before(self, pts: float) -> Iterator[Skipped]:
        while self._skipped and self._skipped[0] < pts:
            yield Skipped(heapq.heappop(self._skipped))
