"""The URLs of live cameras, and the form of them that is safe to print and to store."""

import re
from contextlib import suppress
from urllib.parse import SplitResult, parse_qsl, urlsplit

from ifckt_ray.utils.errors import UserError

SCHEMES = ("rtsp", "rtsps", "http", "https")
HIDDEN = "***"

_URL = re.compile(rf"(?:{'|'.join(SCHEMES)})://.*", re.IGNORECASE)
_NAMES_A_SECRET = re.compile(r"auth|(?:api_?)?key|pass(?:word)?|pwd|secret|tok(?:en)?", re.IGNORECASE)
_WORD = re.compile(r"(?:[A-Za-z][a-z]{1,11}(?:[A-Z][a-z]{2,11})?|[A-Z]{1,5}|[a-z])?\d{0,4}|m3u8|h26[45]Preview")
_CHOICES = ("action", "cam", "camera", "channel", "src", "stream", "subtype", "ch", "chn", "id", "profile")
"""The query keys that choose among a server's cameras. Any other could hold a secret."""


def split_url(url: str) -> SplitResult:
    """Split a URL. Refuse one in which a part of the password could be taken for the host or the path."""
    with suppress(ValueError):
        parts = urlsplit(url)
        stray_at = "@" in parts.path + parts.fragment or re.search(r"(?:^|&)[^=]*@", parts.query)
        if parts.hostname and parts.port != 0 and not stray_at:
            return parts
    raise UserError(
        "A camera's URL is not of the form rtsp://USER:PASSWORD@HOST:PORT/PATH. "
        "In a password, write @ as %40, / as %2F, ? as %3F, # as %23, [ as %5B and ] as %5D."
    )


def public_url(url: str) -> str:
    """Return a URL without its user and password. Of its path and query, keep only plain words and small numbers."""
    parts = split_url(url)
    steps = parts.path.split("/")
    path = [
        step if _is_plain(step) and not _NAMES_A_SECRET.fullmatch(before) else HIDDEN
        for before, step in zip(["", *steps], steps, strict=False)
    ]
    query = "&".join(
        f"{key}={value}" for key, value in parse_qsl(parts.query) if key.lower() in _CHOICES and _is_plain(value)
    )
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{'/'.join(path)}{'?' * bool(query)}{query}"


def without_urls(message: str) -> str:
    """Cut each line of a message that may quote the user's text at its first URL."""
    return _URL.sub(lambda url: f"{url[0].partition(':')[0]}://{HIDDEN}", message)


def masked(text: str) -> str:
    """Hide each URL up to the next space, and keep the advice that follows it."""
    return re.sub(r"\S+", lambda word: without_urls(word[0]), text)


def _is_plain(text: str) -> bool:
    """Return whether text reads like a name, such as ``gate_2.mjpg``, and so is unlikely to be a token."""
    words = re.split(r"[-_.]", text)
    if len(words) > 4 or (len(words) > 1 and any(map(_NAMES_A_SECRET.fullmatch, words))):
        return False
    return all(map(_WORD.fullmatch, words)) and not re.search("secret|token.|password.", text, re.IGNORECASE)
