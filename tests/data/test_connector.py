"""Cameras as they are: local servers with the quirks of real ones."""

import hashlib
import re
import shutil
import socket
import socketserver
import ssl
import struct
import threading
from contextlib import closing, contextmanager, suppress
from fractions import Fraction
from itertools import count, islice

import av
import numpy as np
import pytest

from ifckt_ray.data import connection, live
from ifckt_ray.data.drawing import encoded
from ifckt_ray.data.stream import parse_streams
from tests.cameras import LOGIN, PASSWORD, HttpCamera, endless
from tests.data.test_footage import video
from tests.helpers import picture, run_program

JPEG = encoded(picture())


def h264(frames):
    """Return each frame's units. Only the first is a key frame."""
    codec = av.CodecContext.create("h264", "w")
    codec.width, codec.height, codec.pix_fmt, codec.time_base = 64, 48, "yuv420p", Fraction(1, 20)
    codec.options = {"tune": "zerolatency", "preset": "ultrafast"}
    packets = [codec.encode(av.VideoFrame.from_image(picture()))[0] for _ in range(frames)]
    return [re.split(b"\0?\0\0\1", bytes(packet))[1:] for packet in packets]


class QuirkyCamera(socketserver.StreamRequestHandler):
    """Speaks RTSP, and asks for a digest over HTTP too. The server's `quirks` say how."""

    def handle(self):
        self.quirks, self.udp = self.server.quirks, None
        with suppress(OSError):
            while request := "\n".join(iter(lambda: self.rfile.readline().decode().strip(), "")):
                self.answer(request)
                if request.startswith("PLAY") and (self.udp or self.quirks.get("tcp") != "silent"):
                    return self.play()
        return None

    def answer(self, request):
        method, _, protocol = request.partition("\n")[0].split()
        status, body, headers = "200 OK", "", [*re.findall("CSeq: .*", request), "Session: 1"]
        if method != "OPTIONS" and (offers := self.quirks.get("offers")) and not self.has_digest(method, request):
            status = "401 Unauthorized"
            headers += [f"WWW-Authenticate: {offer}" for offer in offers]
        elif method == "DESCRIBE":
            body = "v=0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\n"
        elif method == "SETUP":
            transport = re.search("Transport: .*", request)[0]
            if port := re.search(r"client_port=(\d+)", transport):
                self.udp = "127.0.0.1", int(port[1])
            elif self.quirks.get("tcp") == "nonmatching":
                transport = transport.replace("/TCP", "")
            elif self.quirks.get("tcp") == "refused":
                status = "400 Bad Request"
            headers.append(transport)
            self.server.transports.append("udp" if port else "tcp")
        lines = [f"{protocol} {status}", *headers, f"Content-Length: {len(body)}", "", body]
        self.wfile.write("\r\n".join(lines).encode())

    def has_digest(self, method, request):
        def md5(text):
            return hashlib.md5(text.encode()).hexdigest()

        sent = dict(re.findall(r'(\w+)="([^"]*)"', request))
        self.server.logins += "response" in sent
        return sent.get("response") == md5(
            f"{md5(f'viewer:cam:{PASSWORD}')}:n:{md5(method + ':' + sent.get('uri', ''))}"
        )

    def play(self):
        frames, numbers = h264(10), count()
        with socket.socket(type=socket.SOCK_DGRAM) as udp:
            for n in count():
                units = frames[n % 10 if self.server.sends_key_frames.is_set() else 1 + n % 9]
                for unit in units:
                    packet = (
                        struct.pack(">BBHII", 128, 96 + 128 * (unit is units[-1]), next(numbers), 4500 * n, 7) + unit
                    )
                    if self.udp:
                        udp.sendto(packet, self.udp)
                    else:
                        self.wfile.write(struct.pack(">cxH", b"$", len(packet)) + packet)
                if self.server.closing.wait(0.05):
                    return


@contextmanager
def quirky(scheme="rtsp", tls=None, **quirks):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), QuirkyCamera) as server:
        server.daemon_threads, server.quirks, server.transports, server.logins = True, quirks, [], 0
        server.closing, server.sends_key_frames = threading.Event(), threading.Event()
        server.sends_key_frames.set()
        server.url = f"{scheme}://{LOGIN}@127.0.0.1:{server.server_address[1]}/gate"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


def watch(url):
    return live.Watch(parse_streams([url]), 20, None)


def assert_gives_frames(url, frames=3):
    with closing((watching := watch(url)).shots()) as shots:
        taken = [shot for _, shot in islice(shots, frames)]
    assert len(taken) == frames, watching.failures
    for shot in taken:
        assert shot.time and np.abs(np.asarray(shot.image, int) - np.asarray(picture())).mean() < 10


def first_trouble(url):
    """Return the first cause that the watch gives for a camera, and whether it has given the camera up."""
    watching = watch(url)
    with closing(watching.polls(lambda: False)) as polls:
        for polled in polls:
            assert polled is None
            if "sent no picture" not in next(iter(watching.troubles().values())):
                break
        (trouble,), is_given_up = watching.troubles().values(), bool(watching.failures)
    assert "sw0rd" not in trouble
    return trouble, is_given_up


@pytest.mark.parametrize("tcp", ["nonmatching", "refused", "silent", "works"])
def test_udp_is_used_only_where_tcp_gives_no_video(monkeypatch, caplog, tcp):
    monkeypatch.setattr(connection, "TIMEOUT", 3 if tcp == "silent" else 30)
    with quirky(tcp=tcp) as camera:
        assert_gives_frames(camera.url)
    assert list(dict.fromkeys(camera.transports)) == ["tcp", "udp"][: 1 + (tcp != "works")]
    assert tcp == "silent" or "WARNING" not in caplog.text


def test_a_late_key_frame_is_waited_for_while_packets_flow(monkeypatch):
    monkeypatch.setattr(connection, "KEY_FRAME_LATE", 0)
    with quirky() as camera, closing((watching := watch(camera.url)).polls(lambda: False)) as polls:
        camera.sends_key_frames.clear()
        while "I-frame interval" not in next(iter(watching.troubles().values())):
            assert next(polls) is None
        first = watching._latest_start
        while watching._latest_start < first + 0.5:  # the end of the patience moves on with the packets
            assert next(polls) is None
        camera.sends_key_frames.set()
        assert next(filter(None, polls))[1].image.size == (64, 48)
    assert camera.transports == ["tcp"]


def digest(algorithm):
    return f'Digest realm="cam", nonce="n", algorithm={algorithm}'


@pytest.mark.parametrize("scheme", ["rtsp", "http"])
@pytest.mark.parametrize(
    ("offers", "cause"),
    [
        ([digest("SHA-256")], "SHA-256 digest"),
        ([digest("MD5"), digest('"SHA-512-256"'), 'Basic realm="cam"'], "SHA-512-256 digest"),
        (["Negotiate"], "kind of login"),
    ],
)
def test_a_login_that_ffmpeg_lacks_is_named_and_the_password_is_not_blamed(scheme, offers, cause):
    with quirky(scheme, offers=offers) as camera:
        trouble, is_given_up = first_trouble(camera.url)
    assert is_given_up and cause in trouble and "MD5" in trouble and "refused" not in trouble and not camera.logins


def test_where_md5_can_be_used_a_right_password_works_and_a_wrong_one_is_tried_once():
    with quirky(offers=[digest("SHA-256"), digest("MD5")]) as camera:
        trouble, is_given_up = first_trouble(camera.url.replace(LOGIN, "viewer:sw0rd"))
        assert is_given_up and "refused the user name" in trouble and camera.logins == 1
        assert "USER:PASSWORD@" in first_trouble(camera.url.replace(f"{LOGIN}@", ""))[0]
        assert_gives_frames(camera.url)


def sending(*parts, repeated=b"", headers=()):
    def script(link, number):
        link.send_response(200)
        for header in headers:
            link.send_header(*header)
        link.end_headers()
        link.wfile.write(b"".join(parts))
        while repeated and not link.server.closing.wait(0.05):
            link.wfile.write(repeated)

    return script


MULTIPART, HEAD = [("Content-Type", "multipart/x-mixed-replace; boundary=b")], b"Content-Type: image/jpeg\r\n\r\n"
PICTURES = {
    "no-length.jpg": sending(JPEG),
    "no-length": sending(JPEG),
    "no-length.png": sending(encoded(picture(), "PNG")),
    "chunked.jpg": sending(b"%x\r\n%s\r\n0\r\n\r\n" % (len(JPEG), JPEG), headers=[("Transfer-Encoding", "chunked")]),
    "boundary-after": sending(repeated=HEAD + JPEG + b"\r\n--b\r\n", headers=MULTIPART),
    "boundary-without-dashes.mjpg": sending(repeated=b"b\r\n" + HEAD + JPEG + b"\r\n", headers=MULTIPART),
    "parts-without-type": sending(repeated=b"--b\r\n\r\n" + JPEG + b"\r\n", headers=MULTIPART),
    "no-boundary": sending(repeated=JPEG, headers=MULTIPART),
}


@pytest.mark.parametrize("name", PICTURES)
def test_photos_and_mjpeg_need_no_length_and_no_proper_boundaries(caplog, name):
    with HttpCamera(PICTURES[name]) as camera:
        assert_gives_frames(camera.url.replace("gate.mjpg", name))
    assert "WARNING" not in caplog.text


def test_half_a_photo_without_a_length_is_not_counted():
    with HttpCamera(lambda link, n: sending(JPEG[:-150] if n < 2 else JPEG)(link, n)) as camera:
        assert_gives_frames(camera.url.replace(".mjpg", ""), 2)


@pytest.mark.parametrize(
    ("name", "text", "is_final"),
    [
        ("api.cgi", b'[{"cmd":"Snap","code":1,"error":{"detail":"login failed"}}]', True),
        ("a.jpg", "<html>Passwort ungültig: sw0rd</html>".encode(), True),
        ("a.cgi", b"<CGI_Result><result>-2</result></CGI_Result>", False),
    ],
)
def test_text_in_place_of_a_picture_is_named(name, text, is_final):
    with HttpCamera(lambda link, number: link.file(text)) as camera:
        trouble, is_given_up = first_trouble(camera.url.replace("gate.mjpg", name))
    assert "answered with text" in trouble and "password" in trouble and is_given_up == is_final


@pytest.mark.parametrize(
    ("container", "length"), [("flv", 2**30), ("flv", 987654321), ("mpegts", 2**31 - 1), ("mpegts", 0)]
)
def test_a_stream_with_a_dummy_length_is_live_and_a_file_is_not(container, length):
    content = video(container, **({"flvflags": "no_duration_filesize"} if container == "flv" else {}))

    def script(link, number):
        sending(content, headers=[("Content-Length", length or len(content))])(link, number)

    with HttpCamera(script) as camera, closing(watch(camera.url.replace(".mjpg", "")).shots()) as shots:
        assert (next(shots)[1].time is not None) == bool(length)


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """`own` signs itself, for another host. `issued` is for that host too, from `authority`."""
    if not shutil.which("openssl"):
        pytest.skip("no openssl on the PATH")
    folder = tmp_path_factory.mktemp("certificates")
    issued = "-addext subjectAltName=DNS:unifi.local -CA authority.pem -CAkey authority.key"
    for name, more in {
        "own": "-subj /CN=unifi.local",
        "other": "-subj /CN=unifi.local",
        "authority": "-subj /CN=ca",
        "issued": f"-subj /CN=cam {issued}",
    }.items():
        options = (
            f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key -out {name}.pem {more}"
        )
        assert run_program("openssl", *options.split(), cwd=folder).status == 0
    return folder


def serving(certificates, name):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificates / f"{name}.pem", certificates / f"{name}.key")
    return tls


def test_a_pinned_certificate_may_be_for_another_host(certificates, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificates / "own.pem"))
    with (
        quirky("rtsps", serving(certificates, "own")) as first,
        HttpCamera(endless, serving(certificates, "own")) as second,
    ):
        assert_gives_frames(first.url)
        assert_gives_frames(second.url)


@pytest.mark.parametrize(
    ("served", "trusted", "cause"),
    [("other", "own", "is not trusted"), ("issued", "authority", "another host, unifi.local")],
)
def test_a_certificate_that_is_not_pinned_gets_no_password(certificates, monkeypatch, served, trusted, cause):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificates / f"{trusted}.pem"))
    with HttpCamera(endless, serving(certificates, served)) as camera:
        assert cause in first_trouble(camera.url)[0] and not camera.answered
