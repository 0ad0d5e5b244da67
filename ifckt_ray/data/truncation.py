"""Tell a video file that was cut short from a whole one whose header states a wrong duration.

FFmpeg reads both to their end without an error. But these containers also state their size in bytes.
"""

import io
from collections.abc import Callable
from typing import BinaryIO

_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_MATROSKA_SEGMENT = bytes.fromhex("18538067")
_HEADER_BYTES = 1 << 16


def states_its_size(container: str) -> bool:
    return container in _CHECKS


def is_cut(handle: BinaryIO, container: str) -> bool:
    """Return whether bytes are missing at the end of a file. `container` is FFmpeg's name of its format."""
    return _CHECKS[container](handle, handle.seek(0, io.SEEK_END))


def _read(handle: BinaryIO, start: int, length: int) -> bytes:
    handle.seek(max(0, start))
    return handle.read(length)


def _mp4(handle: BinaryIO, size: int) -> bool:
    """The file is a chain of boxes. Each starts with its size: 1 if that needs 64 bits, and 0 if it is not known."""
    start, box = 0, b""
    while start < size:
        box = _read(handle, start, 16)
        length = int.from_bytes(box[8:] if box[:4] == b"\0\0\0\1" else box[:4])
        if not length:
            return box[4:8] == b"mdat"
        start += length
    return start > size and box[4:8] in (b"mdat", b"moof")


def _avi(handle: BinaryIO, size: int) -> bool:
    """The file is a chain of RIFF chunks, one for each gigabyte."""
    start = 0
    while (chunk := _read(handle, start, 8)).startswith(b"RIFF"):
        start += 8 + int.from_bytes(chunk[4:], "little")
    return start > size + 1


def _matroska(handle: BinaryIO, size: int) -> bool:
    """The segment's size follows its ID. The leading zero bits give that number's width; all ones mean unknown."""
    before, _, after = _read(handle, 0, _HEADER_BYTES).partition(_MATROSKA_SEGMENT)
    width = 9 - int.from_bytes(after[:1]).bit_length()
    unknown = (1 << 7 * width) - 1
    length = int.from_bytes(after[:width]) & unknown
    return length != unknown and len(before) + len(_MATROSKA_SEGMENT) + width + length > size


def _asf(handle: BinaryIO, size: int) -> bool:
    properties = _read(handle, 0, _HEADER_BYTES).partition(_ASF_FILE_PROPERTIES)[2]
    return int.from_bytes(properties[24:32], "little") > size


def _flv(handle: BinaryIO, size: int) -> bool:
    """A whole file ends with the size of its last tag, which that tag's header repeats."""
    last = int.from_bytes(_read(handle, size - 4, 4))
    return int.from_bytes(_read(handle, size - 4 - last, 4)[1:]) + 11 != last


_CHECKS: dict[str, Callable[[BinaryIO, int], bool]] = {
    "mov,mp4,m4a,3gp,3g2,mj2": _mp4,
    "avi": _avi,
    "matroska,webm": _matroska,
    "asf": _asf,
    "flv": _flv,
}
