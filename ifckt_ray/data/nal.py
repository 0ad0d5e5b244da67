"""What a packet of H.264 or H.265 means to the packets after it. The headers of its NAL units say so."""

from collections.abc import Iterator
from enum import Enum, auto

_START_CODE = b"\0\0\1"
_LENGTH_BYTES = 4


class Role(Enum):
    RESTART = auto()
    """An IDR picture. Nothing after it refers to anything before it."""
    REFERENCE = auto()
    """A picture that later ones may refer to, up to the next restart."""
    DISPOSABLE = auto()
    """A picture that no other refers to."""
    UNKNOWN = auto()
    """Anything else, such as settings for the decoder, another kind of key frame, or a damaged packet."""


class Roles:
    """Reads the roles of one track's packets. For other codecs, all are unknown."""

    def __init__(self, codec: str, extradata: bytes | None) -> None:
        self._role_of_unit = {"h264": _role_in_h264, "hevc": _role_in_h265}.get(codec)
        # In MP4 and Matroska each unit starts with its length, and the codec's settings have no start code either.
        has_lengths = extradata and not extradata.startswith(_START_CODE[:2])
        self._units = _units_with_lengths if has_lengths else _units_with_start_codes

    def of(self, packet: bytes) -> Role:
        if self._role_of_unit is None:
            return Role.UNKNOWN
        roles = {self._role_of_unit(header) for header in self._units(packet)} - {None}
        if Role.RESTART in roles and roles <= {Role.RESTART, Role.UNKNOWN}:  # it often repeats the decoder's settings
            return Role.RESTART
        return (len(roles) == 1 and roles.pop()) or Role.UNKNOWN


_DAMAGED = 0xFF
"""It stands for the header of a unit that is cut short. No real header has its first bit set."""


def _units_with_lengths(packet: bytes) -> Iterator[int]:
    """Yield the first byte of each unit."""
    start = 0
    while start < len(packet):
        body = start + _LENGTH_BYTES
        start = body + int.from_bytes(packet[start:body])
        if not body < start <= len(packet):
            yield _DAMAGED
            return
        yield packet[body]


def _units_with_start_codes(packet: bytes) -> Iterator[int]:
    return (unit[0] if unit else _DAMAGED for unit in packet.split(_START_CODE)[1:])


def _role_in_h264(header: int) -> Role | None:
    """Return None for a unit that no picture depends on: a note, a delimiter or padding."""
    match header & 0x9F:
        case 5:
            return Role.RESTART
        case 1:
            return Role.REFERENCE if header & 0x60 else Role.DISPOSABLE
        case 6 | 9 | 12:
            return None
    return Role.UNKNOWN


def _role_in_h265(header: int) -> Role | None:
    """No picture is taken as disposable. One that is marked so may still be referred to by a higher temporal layer."""
    match header >> 1:
        case 19 | 20:
            return Role.RESTART
        case kind if kind <= 9:
            return Role.REFERENCE
        case 35 | 38 | 39 | 40:
            return None
    return Role.UNKNOWN
