"""What users give as inputs: paths and URLs, perhaps with a camera's name before them, patterns, and lists of them."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from ifckt_ray.data.images import is_image
from ifckt_ray.data.stream import is_stream
from ifckt_ray.data.video import is_video
from ifckt_ray.utils import Location, UserError
from ifckt_ray.utils.urls import check_not_address, scheme_of

MAX_LIST_BYTES = 64 * 2**20
_LIST_SUFFIXES = (".txt", ".streams", ".list")
_DEVICE = re.compile(r"\d|(?:[^=:@]+=)?/dev/(?:video\d+|v4l/.+)")
_FORMS = "Give a path, an s3:// URI, or a camera as URL or NAME=URL, with rtsp://, rtsps://, http:// or https://."
_INSTEAD = {
    "rtspx": "Write rtsps:// in its place, and set SSL_CERT_FILE to a copy of the camera's certificate.",
    "file": "Give the path alone.",
}
_RELAY = "have a relay such as MediaMTX or go2rtc serve it over RTSP"


class Named(NamedTuple):
    camera: str | None
    """The name in ``NAME=PATH``."""
    path: str


def named(given: str) -> Named:
    """Split ``NAME=PATH``. A path that exists is taken whole, since a folder may be called ``hall=2``."""
    _check_is_no_other_camera(given)
    name, equals, path = given.partition("=")
    if not (equals and name.strip() and path) or "://" in name or _exists(given) or _matches(given):
        return Named(None, given)
    is_name = "/" not in name or path.lower().startswith("s3://") or _exists(path) or _matches(path)
    return Named(name.strip(), path) if is_name else Named(None, given)


def paths_meant(path: str) -> list[str]:
    """Return the paths that a pattern such as ``gate/*.jpg`` matches, for shells that leave it as it is."""
    return [path] if _exists(path) else _matches(path) or [path]


def with_lists_read(given: Sequence[str]) -> list[str]:
    """Replace each text file that lists inputs, one a line, with those.

    A text file beside given footage is no list: the shell's ``frames/*`` also matches notes, with their URLs.
    """
    globbed = {os.path.dirname(one) for one in given if is_image(one) or is_video(one)}
    return [line for one in given for line in (os.path.dirname(one) not in globbed and _listed(one)) or [one]]


def _listed(path: str) -> list[str]:
    """Return a list's inputs, or none if no line of the file is one."""
    lines = []
    if path.lower().endswith(_LIST_SUFFIXES) and _exists(path):
        with suppress(UserError):
            lines = [line.strip() for line in Location.of(path).read_text(MAX_LIST_BYTES).splitlines()]
    inputs = {number: _from(path, line) for number, line in enumerate(lines, 1) if line and line[0] != "#"}
    if unknown := [number for number, line in inputs.items() if line is None]:
        if len(unknown) == len(inputs):
            return []
        raise UserError(f"{path}, line {unknown[0]}: this is no camera's URL, and no file or folder. {_FORMS}")
    return list(filter(None, inputs.values()))


def _from(listing: str, line: str) -> str | None:
    """Return a list's line as an input. A relative path starts at the list's folder, or else at the current one."""

    def readings() -> Iterator[tuple[str, str]]:
        name, equals, rest = line.partition("=")
        for before, path in [("", line), (name + equals, rest)][: 1 + bool(rest)]:
            yield before, os.path.join(os.path.dirname(listing), path)
            yield before, path

    if is_stream(line) or scheme_of(line):
        return line
    return next((before + path for before, path in readings() if _exists(path)), None)


def _check_is_no_other_camera(given: str) -> None:
    """Refuse the cameras that other programs take and this one does not. Quote no URL, which may hold a password."""
    if _DEVICE.fullmatch(given) and not _exists(f"./{given}"):
        raise UserError(
            f"{given} is no file or folder, and a USB or built-in camera is not opened directly. "
            f"To count one, {_RELAY}, and give that URL."
        )
    if (scheme := scheme_of(given)) not in (None, "s3"):
        advice = _INSTEAD.get(str(scheme), f"If the camera has none of these, {_RELAY}.")
        raise UserError(f"{scheme}:// is not supported. {_FORMS} {advice}")
    if re.search(r"=(?:rtsp|http)s?://", given, re.IGNORECASE) and not _exists(given):
        raise UserError("A camera's name cannot hold a colon, a question mark or an equals sign. Give it as NAME=URL.")
    check_not_address(given)


def _exists(path: str) -> bool:
    return os.path.lexists(os.path.expanduser(path))


def _matches(pattern: str) -> list[str]:
    is_pattern = "://" not in pattern and re.search(r"[*?[]", pattern)
    return sorted(glob.glob(os.path.expanduser(pattern), recursive=True)) if is_pattern else []
