"""Cameras for tests: MJPEG over HTTP from a thread, and RTSP from MediaMTX. Both listen on 127.0.0.1 only."""

import base64
import json
import shutil
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import quote

import av
import pytest

from ifckt_ray.data.drawing import encoded
from tests.helpers import picture
from tests.services import free_ports, serving

PASSWORD, TOKEN = "sw0rd$fish!", "Zx81Qw7Lk29Pp3"
LOGIN = f"viewer:{quote(PASSWORD, safe='')}"


class HttpCamera(ThreadingHTTPServer):
    """Answers request n with `script(connection, n)`, if it has the password. Ending the script hangs up."""

    def __init__(self, script, tls=None):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.script, self.answered, self.refused, self.closing = script, [], 0, threading.Event()
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.path = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}/gate.mjpg"
        self.url = self.path.replace("//", f"//{LOGIN}@") + f"?token={TOKEN}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Connection(BaseHTTPRequestHandler):
    started = False

    def do_GET(self):
        if self.headers["Authorization"] != "Basic " + base64.b64encode(f"viewer:{PASSWORD}".encode()).decode():
            self.server.refused += bool(self.headers["Authorization"])
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.end_headers()
            return
        self.server.answered.append(time.monotonic())
        with suppress(OSError):
            self.server.script(self, len(self.server.answered) - 1)

    def film(self, frames=None, size=(64, 48), rate=20, cut=False):
        """Send so many frames, or frames without end. With `cut`, send only half of each."""
        if not self.started:
            self.started = True
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
        jpeg = encoded(picture(size=size))
        head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n".encode()
        for _ in range(frames) if frames else count():
            self.wfile.write(head + (jpeg[: 3 * len(jpeg) // 4] if cut else jpeg + b"\r\n"))
            if self.server.closing.wait(1 / rate):
                return

    def stall(self):
        self.server.closing.wait()

    def file(self, content):
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


def endless(connection, number):
    connection.film()


class RtspServer(ExitStack):
    """Anyone may publish to it. Watching needs the password."""

    def __init__(self, folder):
        super().__init__()
        if not (program := shutil.which("mediamtx")):
            pytest.skip("no mediamtx on the PATH")
        (self.port,) = free_ports(1)
        users = [{"user": "any", "permissions": [{"action": "publish"}]}]
        users += [{"user": "viewer", "pass": PASSWORD, "permissions": [{"action": "read"}]}]
        settings = {"rtspAddress": f"127.0.0.1:{self.port}", "rtspTransports": ["tcp"], "readTimeout": "60s"}
        settings |= {"authInternalUsers": users, "paths": {"all_others": {}}}
        settings |= dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False)
        (folder / "mediamtx.yml").write_text(json.dumps(settings))
        self.enter_context(serving([program, folder / "mediamtx.yml"], self.port, folder / "mediamtx.log"))

    def url(self, name, login=LOGIN):
        return f"rtsp://{login}@127.0.0.1:{self.port}/{name}"

    @contextmanager
    def publishing(self, name, size=(64, 48)):
        """Send H.264 at 20 frames a second. Yield an event: while it is set, the camera is silent but connected."""
        stalled, done = threading.Event(), threading.Event()
        with av.open(f"rtsp://127.0.0.1:{self.port}/{name}", "w", "rtsp", {"rtsp_transport": "tcp"}) as output:
            options = {"tune": "zerolatency", "preset": "ultrafast", "g": "4"}
            track = output.add_stream("h264", rate=20, width=size[0], height=size[1], options=options)
            output.start_encoding()

            def send():
                start, frame = time.monotonic(), av.VideoFrame.from_image(picture(size=size))
                while not done.wait(0.05):
                    if not stalled.is_set():
                        frame.pts = int(20 * (time.monotonic() - start))
                        output.mux(track.encode(frame))

            thread = threading.Thread(target=send)
            thread.start()
            try:
                yield stalled
            finally:
                done.set()
                thread.join()
