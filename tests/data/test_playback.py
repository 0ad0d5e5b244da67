"""A recorder's playback is read once, in the clock time that its URL asks for."""

import re
import socketserver
import struct
import threading
from contextlib import contextmanager
from fractions import Fraction

import av
import pytest

from ifckt_ray.data import stream
from ifckt_ray.data.clock import iso
from ifckt_ray.data.live import Watch
from ifckt_ray.data.playback import span_of
from tests.cameras import HttpCamera
from tests.data.test_footage import video
from tests.helpers import picture

TRACK = "Streaming/tracks/101?starttime=20240506T081500z&endtime=20240506T0815{:02}z"


class Recorder(socketserver.StreamRequestHandler):
    """Plays H.264 over RTSP at five frames a second, as fast as it can."""

    def handle(self):
        while request := b"".join(iter(lambda: self.rfile.readline().strip(b"\r\n"), b"")).decode():
            headers, body = "Session: 1\r\nTransport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n", ""
            if request.startswith("DESCRIBE"):
                body = (
                    f"v=0\r\na=range:npt=0-{self.server.stated}\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\n"
                )
            headers += f"CSeq: {re.search('CSeq: ([0-9]+)', request)[1]}\r\nContent-Length: {len(body)}\r\n"
            self.wfile.write(f"RTSP/1.0 200 OK\r\n{headers}\r\n{body}".encode())
            if request.startswith("PLAY"):
                self.play()
                if self.server.hangs_up:
                    return

    def play(self):
        self.server.plays += 1
        codec, sent = av.CodecContext.create("h264", "w"), 0
        codec.width, codec.height, codec.pix_fmt, codec.time_base = 64, 48, "yuv420p", Fraction(1, 5)
        codec.options = {"tune": "zerolatency"}
        for n in range(5 * self.server.seconds):
            frame = av.VideoFrame.from_image(picture())
            frame.pts = n
            units = re.split(b"\0?\0\0\1", bytes(codec.encode(frame)[0]))[1:]
            for unit in units:
                sent += 1
                packet = struct.pack(">BBHII", 128, 96 + 128 * (unit is units[-1]), sent, 18_000 * n, 7) + unit
                self.wfile.write(struct.pack(">cxH", b"$", len(packet)) + packet)


@contextmanager
def recorder(seconds, hangs_up=True, stated=""):
    with socketserver.TCPServer(("127.0.0.1", 0), Recorder) as server:
        server.seconds, server.hangs_up, server.stated, server.plays = seconds, hangs_up, stated, 0
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"rtsp://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
    assert server.plays == 1


def watched(url):
    watch = Watch(stream.parse_streams([url]), 1, 12)
    return [(shot.seconds, shot.time and iso(shot.time)[11:19]) for _, shot in watch.shots()], watch.failures


@pytest.mark.parametrize(("seconds", "hangs_up"), [(3, True), (3, False), (5, False)])
def test_a_playback_is_read_once_whether_it_hangs_up_falls_silent_or_plays_on(monkeypatch, seconds, hangs_up):
    monkeypatch.setattr("ifckt_ray.data.connection.TIMEOUT", 2)
    with recorder(seconds, hangs_up) as host:
        assert watched(f"{host}/{TRACK.format(3)}") == ([(n, f"08:15:0{n}") for n in range(3)], [])


def test_a_playback_that_breaks_off_is_named():
    with recorder(3) as host:
        shots, (failure,) = watched(f"{host}/{TRACK.format(9)}")
    assert len(shots) == 3 and "breaks off after 3 of its 9 seconds" in failure


def test_a_server_that_states_a_length_plays_a_recording():
    with recorder(3, stated=3) as host:
        assert watched(f"{host}/clip") == ([(0, None), (1, None), (2, None)], [])


def test_a_playback_over_http_needs_no_size():
    def script(connection, number):
        connection.send_response(200)
        connection.end_headers()
        connection.wfile.write(video("mp4", "mpeg4", movflags="frag_keyframe+empty_moov"))

    with HttpCamera(script) as camera:
        assert watched(f"{camera.url}&start=2024-05-06T08:15:00Z") == ([(n, f"08:15:0{n}") for n in range(6)], [])


@pytest.mark.parametrize(
    ("url", "start", "seconds"),
    [
        ("rtsp://h/cam/playback?channel=1&starttime=2024_05_06_08_15_00&endtime=2024_05_06_08_16_00", "", 60),
        ("rtsp://h/rtsp/playback?starttime=2024-05-06T08:15:00Z&endtime=2024-05-06T09:15:00Z&localtime=true", "", 3600),
        ("rtsp://h/mod.sdp?stime=20240506_081500.000&etime=20240506_081510.000", "", 10),
        ("rtsp://h/0/recording/20240506081500-20240506081530/play.smp", "", 30),
        ("rtsp://h/c1/b1714983300/e1714983303/replay/", "+00:00", 3),
        ("http://h/loadfile.cgi?startTime=2024-5-6%208:15:00&endTime=2024-5-6%208:15:20", "", 20),
        ("http://h/get?path=gate&start=2024-05-06T08%3A15%3A00%2B02%3A00", "+02:00", None),
        ("http://h/api/gate/start/1714983300/end/1714983305/clip.mp4", "+00:00", 5),
    ],
)
def test_each_makers_url_gives_its_start_and_length(url, start, seconds):
    span = span_of(url)
    assert (iso(span.start), span.seconds) == (f"2024-05-06T08:15:00.000{start}", seconds)


@pytest.mark.parametrize("rest", ["Streaming/Channels/101", "a?t=1714983300", "a?start=0", "a?expires=1714983300"])
def test_a_live_url_is_no_playback(rest):
    assert span_of(f"rtsp://admin:20240506081500@h/{rest}") is None
