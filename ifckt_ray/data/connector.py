"""Find the way in which a camera can be read. If there is none, find the true cause."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from urllib.parse import urlsplit

from ifckt_ray.data.connection import Connection, Fault, Lost, Way, connected, opened
from ifckt_ray.data.probing import answer_of, certificate_of
from ifckt_ray.data.stream import Stream
from ifckt_ray.utils import log

_PACKETS_TO_PEEK = 2
"""FFmpeg's format ``data`` gives a body as it is, a kilobyte a packet."""
_TEXT = rb"[\t\n\r\x20-\x7e]"
_FORMATS = {
    rb"\xff\xd8\xff": "jpeg_pipe",
    rb"\x89PNG": "png_pipe",
    rb"RIFF....WEBP": "webp_pipe",
    _TEXT + rb"+\xff\xd8\xff": "mjpeg",  # it passes over boundaries and headers, however they are written
}
"""For each start of a body, a format that needs neither the body's length nor proper MIME."""
_ABOUT_A_LOGIN = re.compile(rb"log ?[io]n|passw|auth|credential|denied|token", re.IGNORECASE)
_PIN = "set SSL_CERT_FILE to a copy of the camera's own certificate"


class Connector:
    """Connects to one camera, again and again. After a failure, it may choose another way for the next attempt."""

    def __init__(self, stream: Stream) -> None:
        self._stream, self._way = stream, Way()
        self._works_as_usual = self._has_told_of_udp = False
        self.has_new_way = False
        """Whether the last failure showed another way, which is worth trying at once."""

    @contextmanager
    def connected(self) -> Iterator[Connection]:
        way, connection, self.has_new_way = self._way, None, False
        try:
            with connected(self._stream, way) as connection:
                if way.over_udp and not self._has_told_of_udp:
                    self._has_told_of_udp = True
                    log.info(f"{self._stream.camera}: it sends no video over TCP, so UDP is used.")
                yield connection
        except Lost as lost:
            self._way = Way(certified_name=way.certified_name)  # the usual way is the best, if it works after all
            if connection and connection.has_worked:
                raise
            found = self._explained(lost, way)
            if isinstance(found, Lost):
                raise found from None
            self._way, self.has_new_way = found, True
            raise
        finally:
            self._works_as_usual |= bool(connection and connection.has_worked and way.is_usual())

    def _explained(self, lost: Lost, way: Way) -> Way | Lost:
        """Return another way to try after an attempt that gave no picture, or else the failure with its cause."""
        if lost.fault is Fault.LOGIN:
            return self._refusal(lost, way)
        if lost.fault is Fault.TLS:
            return self._certificate(lost, way)
        may_change = way.is_usual() and not self._works_as_usual
        if self._stream.url.startswith("http"):
            return self._body(lost, way, may_change) if lost.fault is Fault.NO_VIDEO else lost
        # Some cameras refuse TCP, some answer as if UDP was asked for, and some agree and then send nothing.
        if may_change and self._stream.url.startswith("rtsp:") and lost.fault is not Fault.ABSENT:
            return way._replace(over_udp=True) if answer_of(self._stream.url) else lost
        return lost

    def _refusal(self, lost: Lost, way: Way) -> Lost:
        parts = urlsplit(self._stream.url)
        if parts.password is None:
            advice = f"It may need a login, as in {parts.scheme}://USER:PASSWORD@HOST/PATH"
            return Lost(f"{lost}. {advice}", Fault.LOGIN)
        answer = answer_of(self._stream.url, is_pinned=bool(way.certified_name))
        return Lost(problem, Fault.LOGIN) if answer and (problem := answer.login_problem()) else lost

    def _certificate(self, lost: Lost, way: Way) -> Way | Lost:
        """A certificate that the user has pinned shows that this is the camera, whatever host it was made for."""
        if (certificate := certificate_of(self._stream.url)) is None:
            return lost
        if "expired" in certificate.problem or "not yet valid" in certificate.problem:
            return Lost(f"its {certificate.problem}. Set the camera's clock, and have it make a new certificate")
        if certificate.problem:
            return Lost(f"its certificate is not trusted ({certificate.problem}). To trust it, {_PIN}")
        if not certificate.name:
            return Lost("its certificate names no host. Have the camera make one for its address")
        if not certificate.is_pinned:
            if certificate.name == urlsplit(self._stream.url).hostname:
                return Lost("it hung up after it had shown its certificate")
            return Lost(f"its certificate is for another host, {certificate.name}. Put that name in the URL, or {_PIN}")
        if certificate.name != way.certified_name:
            return way._replace(certified_name=certificate.name)
        return Lost("it hung up, or FFmpeg does not take its certificate. Set SSL_CERT_FILE to its issuer's as well")

    def _body(self, lost: Lost, way: Way, may_change: bool) -> Way | Lost:
        """Look at how an answer over HTTP starts. It is never quoted, since it may repeat the password."""
        start = b""
        with suppress(Lost), opened(self._stream, way._replace(format="data")) as (container, _):
            for packet in islice(container.demux(), _PACKETS_TO_PEEK):
                start += bytes(packet)
        if found := next((name for begins, name in _FORMATS.items() if re.match(begins, start, re.DOTALL)), None):
            return way._replace(format=found) if may_change else lost
        if not re.fullmatch(rb"(?!#EXTM3U|\s*--)[^\0-\x08\x0e-\x1f]+", start):
            return lost
        if _ABOUT_A_LOGIN.search(start):
            cause = "it answered with text about a login, and not with a picture"
            return Lost(f"{cause}. Check the user name and the password, and that the URL is no web page", Fault.LOGIN)
        return Lost("it answered with text, and not with a picture. Check the URL, the user name and the password")
