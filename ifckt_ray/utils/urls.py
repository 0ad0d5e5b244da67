"""The URLs of live cameras, and the form of them that is safe to print and to store.

Where a URL does not belong, `check_not_address` refuses it before anything can quote or store it.
"""

import os
import re
from contextlib import suppress
from urllib.parse import SplitResult, parse_qsl, urlsplit

from ifckt_ray.utils.errors import UserError

SCHEMES = ("rtsp", "rtsps", "http", "https")
HIDDEN = "***"
S3_FORM = (
    "An S3 URI is s3://BUCKET/PREFIX. The endpoint goes in AWS_ENDPOINT_URL, "
    "and credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
)

_URL = re.compile(rf"(?:(?:{'|'.join(SCHEMES)})://|\w+://(?=.*[@?])).*", re.IGNORECASE)
_KEY = re.compile(r"(?:(?P<key>[\w.-]+)=)?\[?")
_SCHEME = re.compile(r"(?:[^=:/]+=\[?)?(?P<scheme>[^\W_][\w+.-]*)://")
_LOGIN = re.compile(
    r"""(?:[^/]*//)? (?![a-z]:[/\\])  # any scheme, however it is mistyped; but not a drive
    [^/:]* :(?!//) .+ @  # USER:PASSWORD@
    (?![^/@]*\.(?:csv|html|json|ya?ml|onnx|safetensors|png|jpe?g|mp4|mkv|avi)$) .  # a host, but not a file's name
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_QUERY = re.compile(r"[^/.~].*(?:\?\w+|[/&;_](?:password|passwd|pwd))=", re.IGNORECASE | re.DOTALL)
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


def is_address(text: str) -> bool:
    """Return whether text, or the value in ``KEY=VALUE``, is a URL that may hold a secret, with its scheme or without.

    A file or folder that exists is none, and neither is a path that starts with ``/``, ``./`` or ``~``.
    """
    if scheme := scheme_of(text):
        return scheme != "s3" or bool(_LOGIN.match(text))
    values = text, _KEY.sub("", text, 1)
    if not (_LOGIN.match(values[1]) or _QUERY.match(values[1])):
        return False
    return not any(os.path.lexists(value.partition("/")[0].rstrip(",]")) for value in values)


def scheme_of(text: str) -> str | None:
    """Return the scheme of ``URL`` or ``NAME=URL``, or None if the text has neither form."""
    return match["scheme"].lower() if (match := _SCHEME.match(text.lstrip())) else None


def check_not_address(text: str, place: str = "") -> None:
    """Refuse a URL that stands for a path or another value. Quote nothing of it: `place` or its key names it."""
    if not is_address(text):
        return
    if (scheme := scheme_of(text)) is None:
        problem = (
            "This looks like a camera's URL without its start, and is not shown, since it may hold a password. "
            "`predict` and `ingest` take a camera with rtsp:// or http:// before it. For a path, put ./ before it."
        )
    elif scheme == "s3":
        problem = S3_FORM
    else:
        live = " To use a live camera here, first record it with `ifckt ingest`." * (scheme in SCHEMES)
        problem = f"{scheme}:// is not supported. Give a local path or an s3:// URI.{live}"
    place = place or next(_KEY.finditer(text))["key"]
    raise UserError(f"{place}: {problem}" if place else problem)


def without_urls(message: str) -> str:
    """Cut each line of a message that may quote the user's text at its first URL."""
    return _URL.sub(lambda url: f"{url[0].partition(':')[0]}://{HIDDEN}", message)


def masked(text: str) -> str:
    """Hide each URL, with its scheme or without, up to the next space. Keep the advice that follows it."""

    def hidden(word: str) -> str:
        return HIDDEN if is_address(word) and not scheme_of(word.lstrip("'\"")) else without_urls(word)

    return re.sub(r"\S+", lambda word: hidden(word[0]), text)


def _is_plain(text: str) -> bool:
    """Return whether text reads like a name, such as ``gate_2.mjpg``, and so is unlikely to be a token."""
    words = re.split(r"[-_.]", text)
    if len(words) > 4 or (len(words) > 1 and any(map(_NAMES_A_SECRET.fullmatch, words))):
        return False
    return all(map(_WORD.fullmatch, words)) and not re.search("secret|token.|password.", text, re.IGNORECASE)
