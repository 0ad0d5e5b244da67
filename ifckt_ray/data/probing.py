"""Ask a camera directly what FFmpeg's errors leave out: how it wants a login, and which certificate it has.

No request here holds the user name or the password, so none brings an account closer to being locked.
"""

import re
import socket
import ssl
from contextlib import suppress
from http.client import HTTPException, HTTPMessage, parse_headers
from pathlib import Path
from string import punctuation
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

TIMEOUT = 3.0
_PORTS = {"http": 80, "https": 443, "rtsp": 554, "rtsps": 322}
_FFMPEG_DIGESTS = ("MD5", "MD5-sess")


class Answer(NamedTuple):
    status: int
    headers: HTTPMessage

    def login_problem(self) -> str | None:
        """Say why no password can work with this camera, if that is so."""
        if self.status // 100 == 3 and "://" in self.headers.get("Location", ""):
            return (
                "it redirects to another address, such as its https:// one, and FFmpeg takes no password there. "
                "Give the URL that a browser ends up at"
            )
        offers = self.headers.get_all("WWW-Authenticate", [])
        kinds = [offer.partition(" ")[0].lower() for offer in offers]
        # FFmpeg answers the last digest that is offered, even if it knows only an earlier one.
        if digests := [offer for offer, kind in zip(offers, kinds, strict=True) if kind == "digest"]:
            named = re.findall(r'algorithm="?([\w-]{1,20})', digests[-1], re.IGNORECASE)
            if named and named[-1] not in _FFMPEG_DIGESTS:
                return (
                    f"it asks for a {named[-1]} digest, which FFmpeg cannot send, so the password was not tried. "
                    "In the camera's security settings, set the digest algorithm for RTSP and the web to MD5 alone"
                )
        elif kinds and "basic" not in kinds:
            return (
                "it asks for a kind of login that FFmpeg lacks, so the password was not tried. "
                "In the camera's security settings, allow digest authentication with MD5"
            )
        return None


class Certificate(NamedTuple):
    name: str = ""
    """The host that it was made for, if it is trusted."""
    is_pinned: bool = False
    """Whether this very certificate is among the trusted ones, and so vouches for the camera at any address."""
    problem: str = ""
    """Why it is not trusted."""


def answer_of(url: str, is_pinned: bool = False) -> Answer | None:
    """Ask for the stream without a login. Return None if the camera gives no answer."""
    parts = urlsplit(url)
    host, path = parts.netloc.rpartition("@")[2], f"{parts.path or '/'}{'?' * bool(parts.query)}{parts.query}"
    with suppress(OSError, HTTPException, ValueError):
        path = quote(path, safe=punctuation)
        if parts.scheme.startswith("rtsp"):
            request = f"DESCRIBE {parts.scheme}://{host}{path} RTSP/1.0\r\nCSeq: 1\r\nAccept: application/sdp\r\n\r\n"
        else:
            request = f"GET {path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n"
        with _socket(url, _trusting(checks_name=not is_pinned)) as link, link.makefile("rb") as reply:
            link.sendall(request.encode())
            if status := re.match(rb"(?:HTTP|RTSP)/\S+ +(\d{3})", reply.readline(1000)):
                return Answer(int(status[1]), parse_headers(reply))
    return None


def certificate_of(url: str) -> Certificate | None:
    """Shake hands with the camera, and send it nothing. Return None if it does not speak TLS."""
    try:
        with _socket(url, _trusting(checks_name=False)) as link:
            fields, content = link.getpeercert(), link.getpeercert(binary_form=True)
    except ssl.SSLCertVerificationError as error:
        return Certificate(problem=error.verify_message)
    except (OSError, ValueError):
        return None
    names = [name for kind, name in fields.get("subjectAltName", ()) if kind in ("DNS", "IP Address")]
    names += [name for part in fields.get("subject", ()) for key, name in part if key == "commonName"]
    trusted = Path(file).read_text(errors="replace") if (file := trusted_certificates()) else ""
    is_pinned = "".join(ssl.DER_cert_to_PEM_cert(content).split()) in "".join(trusted.split())
    return Certificate(next(filter(str.isprintable, names), ""), is_pinned)


def trusted_certificates() -> str | None:
    """Return the file of trusted certificates: ``SSL_CERT_FILE``, or else the system's."""
    return ssl.get_default_verify_paths().cafile


def _trusting(checks_name: bool) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=trusted_certificates())
    context.check_hostname, context.verify_flags = checks_name, ssl.VERIFY_X509_PARTIAL_CHAIN
    context.set_ciphers("DEFAULT:@SECLEVEL=1")  # FFmpeg takes old cameras' keys too, and it has the last word
    return context


def _socket(url: str, tls: ssl.SSLContext) -> Any:
    parts = urlsplit(url)
    link = socket.create_connection((parts.hostname, parts.port or _PORTS[parts.scheme]), TIMEOUT)
    return tls.wrap_socket(link, server_hostname=parts.hostname) if parts.scheme.endswith("s") else link
