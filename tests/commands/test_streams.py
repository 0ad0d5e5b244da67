"""Live cameras, from real local servers that stall, hang up, refuse the password and change their size."""

import csv
import json
import logging
import re
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import threading
import time
import traceback
from contextlib import ExitStack, closing
from datetime import datetime
from itertools import islice, pairwise
from types import SimpleNamespace

import av
import numpy as np
import pytest

from ifckt_ray import Counter, UserError, load_counter
from ifckt_ray.data import live
from ifckt_ray.data.connection import _Pace
from ifckt_ray.data.drawing import encoded
from ifckt_ray.data.ingest import recording
from ifckt_ray.data.stream import parse_streams
from ifckt_ray.inference.engines import ENGINES
from ifckt_ray.utils import Location
from tests.cameras import LOGIN, TOKEN, HttpCamera, RtspServer, endless
from tests.data.test_footage import video
from tests.helpers import contents, film, picture, run_program
from tests.services import free_ports

pytestmark = pytest.mark.long

HALVES = {"left": [[0, 0], [32, 0], [32, 48], [0, 48]], "right": [[32, 0], [64, 0], [64, 48], [32, 48]]}


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(live, "FIRST_WAIT", 0.1)


@pytest.fixture
def short_timeout(monkeypatch):
    monkeypatch.setattr("ifckt_ray.data.connection.TIMEOUT", 2)


@pytest.fixture(scope="module")
def rtsp(tmp_path_factory):
    with RtspServer(tmp_path_factory.mktemp("rtsp")) as server:
        yield server


@pytest.fixture(scope="module")
def counter(finished):
    return load_counter(finished.output)


def has_secret(*texts):
    return any(secret in str(text) for text in texts for secret in ("sw0rd", "fish", TOKEN))


def table(file):
    return list(csv.DictReader(Location.of(file).read_text().splitlines()))


def watching(url):
    return closing(live.Watch(parse_streams([url]), 20, 30).shots())


def until_size(shots, size):
    return next(shot for _, shot in shots if shot.image.size == size)


def test_two_cameras_give_rows_pictures_and_a_page_without_their_secrets(ifckt, finished, rtsp, tmp_path):
    (tmp_path / "zones.yaml").write_text(json.dumps({"hall": HALVES}))
    outputs = [f"--{name}={tmp_path}/{name}" for name in ("csv", "maps", "overlays", "report")]
    with HttpCamera(endless) as camera, rtsp.publishing("hall"):
        given = camera.url, f"hall={rtsp.url('hall')}?key={TOKEN}", "--zones", tmp_path / "zones.yaml"
        before = datetime.now().astimezone()
        outcome = ifckt("predict", finished.output, *given, *outputs, "--duration=3", "--fps=2", "--json", "--verbose")
    rows = outcome.json()
    assert {row["camera"] for row in rows} == {"hall", camera.path.removeprefix("http://")}
    assert 2 <= sum(row["path"] == camera.path for row in rows) <= 6 and max(row["seconds"] for row in rows) <= 3
    assert all(before < datetime.fromisoformat(row["time"]) < datetime.now().astimezone() for row in rows)
    assert all(sum(row["zones"].values()) == pytest.approx(row["count"]) for row in rows if row["camera"] == "hall")
    assert [float(row["count"]) for row in table(tmp_path / "csv")] == [row["count"] for row in rows]
    assert len(list(tmp_path.glob("maps/*/*/*.npy"))) == len(list(tmp_path.glob("overlays/*/*/*.jpg"))) == len(rows)
    assert not has_secret(outcome, contents(tmp_path))
    assert len(re.findall(r"Counting 2 cameras at --fps 2 needs about [\d.]+ cores", outcome.err)) == 1


def test_an_http_camera_that_hangs_up_stalls_and_changes_its_size_is_followed(short_timeout, caplog):
    def script(connection, number):
        connection.film(8, size=(64 + 16 * number, 48))
        if number == 0:
            connection.film(1, size=(32, 32), cut=True)
        elif number == 1:
            connection.stall()
        else:
            connection.film(size=(128, 72))

    with HttpCamera(script) as camera, watching(camera.url) as shots:
        sizes = []
        while (128, 72) not in sizes:
            sizes.append(next(shots)[1].image.size)
    assert list(dict.fromkeys(sizes)) == [(64, 48), (80, 48), (96, 48), (128, 72)]
    assert "hung up" in caplog.text and "sent nothing for 2 seconds" in caplog.text and not has_secret(caplog.text)


def test_an_rtsp_camera_that_stalls_hangs_up_and_changes_its_size_is_followed(short_timeout, rtsp, caplog):
    with watching(rtsp.url("gate")) as shots:
        with rtsp.publishing("gate") as stalled:
            first = until_size(shots, (64, 48))
            stalled.set()
            deadline = time.monotonic() + 20
            while "sent nothing" not in caplog.text:
                assert time.monotonic() < deadline, caplog.text
                time.sleep(0.1)
            stalled.clear()
            assert next(shot for _, shot in shots if shot.seconds > first.seconds + 2)
        with rtsp.publishing("gate", (128, 72)):
            later = until_size(shots, (128, 72))
    assert np.abs(np.asarray(later.image, int) - np.asarray(picture(size=(128, 72)))).mean() < 10


def test_zones_follow_a_change_of_size(counter, caplog):
    def script(connection, number):
        connection.film(10)
        connection.film(size=(128, 96))

    with HttpCamera(script) as camera, closing(counter.predict(camera.url, fps=20, zones=HALVES)) as rows:
        first = next(rows)
        later = next(row for row in islice(rows, 100) if row["count"] != first["count"])
    assert sum(later["zones"].values()) == pytest.approx(later["count"]) and "from 64 x 48 to 128 x 96" in caplog.text


def test_the_wait_doubles_while_a_camera_fails(counter):
    with HttpCamera(lambda link, number: link.send_error(503) if number < 4 else link.film()) as camera:
        assert len(list(counter.predict(camera.url, duration=0.5))) == 1
    assert all(after - before >= 0.1 * 2**n for n, (before, after) in enumerate(pairwise(camera.answered)))


@pytest.mark.parametrize("command", ["predict", "ingest"])
def test_a_refused_password_is_tried_once_and_never_shown(ifckt, finished, rtsp, tmp_path, command):
    with HttpCamera(endless) as camera, rtsp.publishing("locked"):
        urls = camera.url.replace(LOGIN, "viewer:sw0rdfish"), rtsp.url("locked", "viewer:sw0rdfish")
        given = [finished.output, *urls, "--csv"] if command == "predict" else urls
        message = ifckt(command, *given, tmp_path / "out", "--verbose").refusal()
    assert message.rpartition("Error:")[2].count("refused the user name, the password") == 2 and camera.refused == 1
    assert not has_secret(message, contents(tmp_path)) and not (tmp_path / "out/manifest.json").exists()


def test_a_camera_that_is_off_is_named_and_the_others_are_counted(ifckt, finished, monkeypatch):
    off = f"rtsp://{LOGIN}@127.0.0.1:{free_ports(1)[0]}/{TOKEN}"
    with HttpCamera(endless) as camera:
        outcome = ifckt("predict", finished.output, off, camera.url, "--duration", 0.5)
    assert "Connection refused" in outcome.refusal() and camera.path in outcome.out and not has_secret(outcome)
    monkeypatch.setattr(live, "PATIENCE", 0.5)
    assert "Check the URL" in ifckt("predict", finished.output, off).refusal()


def test_a_camera_that_never_answers_times_out(counter, short_timeout):
    with HttpCamera(endless) as camera, socket.create_server(("127.0.0.1", 0)) as silent:
        rows = counter.predict([camera.url, f"rtsp://127.0.0.1:{silent.getsockname()[1]}/a"], duration=0.1)
        assert next(rows)["path"] == camera.path
        with pytest.raises(UserError, match="sent nothing for 2 seconds"):
            next(rows)


def test_ffmpegs_own_log_and_pythons_traceback_hold_no_secret(counter, caplog, capfd, monkeypatch):
    monkeypatch.setattr(live, "PATIENCE", 0.5)
    caplog.set_level(1, "libav")
    av.logging.set_level(av.logging.TRACE)
    try:
        with HttpCamera(lambda link, number: link.send_error(404)) as camera, pytest.raises(UserError) as raised:
            list(counter.predict(camera.url))
    finally:
        av.logging.set_level(None)
    assert "404" in str(raised.value)
    assert not has_secret(caplog.text, capfd.readouterr(), traceback.format_exception(raised.value))


@pytest.mark.parametrize(
    "arguments",
    [
        "predict {model} rtsp://viewer:sw0rd/fish@127.0.0.1/a",
        "predict {model} rtsp://viewer:12#fish@127.0.0.1/a",
        "predict {model} rtsp:/viewer:sw0rd@127.0.0.1/a",
        "predict {model} viewer:sw0rd@127.0.0.1/a",
        "predict {model} rtmp://viewer:sw0rd@127.0.0.1/a",
        "predict {model} a.jpg --duration {url}",
        "predict {url} {model}",
        "ingest {url}",
        "ingest out {url}",
        "ingest frames {url} out",
        "inspect frames {url}",
        "inspect {url}",
        "label {model} {url} out",
        "adapt source={url} target={url} output=out",
        "adapt {url}?a=b",
        "adapt source=a output=out {url}",
        "tune workers={url}",
        "--{url}",
        "{url}",
    ],
)
def test_a_mistaken_command_does_not_quote_the_secret(ifckt, finished, tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    outcome = ifckt(*arguments.format(model=finished.output, url=f"rtsp://{LOGIN}@127.0.0.1/{TOKEN}").split())
    assert not has_secret(outcome.refusal(), outcome.out, contents(tmp_path))


def test_a_slow_counter_drops_frames_and_stays_current(ifckt, finished, monkeypatch):
    estimate = Counter.estimate
    monkeypatch.setattr(Counter, "estimate", lambda *given: time.sleep(0.5) or estimate(*given))
    with HttpCamera(endless) as camera:
        outcome = ifckt("predict", finished.output, camera.url, "--fps", 20, "--duration", 2, "--json")
    assert len(outcome.json()) <= 6 and outcome.json()[-1]["seconds"] > 1.5 and "were dropped" in outcome.err


def test_a_light_model_counts_several_cameras_at_once(ifckt, rtsp, tmp_path, monkeypatch):
    monkeypatch.setitem(ENGINES, ".toy", "tests.inference.toy_engine:ToyEngine")
    monkeypatch.setattr("ifckt_ray.inference.counter.usable_cores", lambda: 4)
    (tmp_path / "model.toy").write_text(json.dumps({"max_size": 64, "scale": 0.5, "light": True}))
    counting, met, estimate = set(), threading.Event(), Counter.estimate

    def with_the_other(counter, picture, roi, camera):
        counting.add(camera)
        if len(counting) == 2:
            met.set()
        assert met.wait(60)
        return estimate(counter, picture, roi, camera)

    monkeypatch.setattr(Counter, "estimate", with_the_other)
    with HttpCamera(endless) as camera, rtsp.publishing("square"):
        given = f"a={camera.url}", f"b={rtsp.url('square')}"
        rows = ifckt("predict", tmp_path / "model.toy", *given, "--fps=0.2", "--duration=0.5", "--json").json()
    assert sorted(row["camera"] for row in rows) == ["a", "b"]
    assert rows[0]["count"] == pytest.approx(rows[1]["count"], rel=0.05)


def test_a_slow_decoder_drops_packets_up_to_a_key_frame(monkeypatch):
    def admitted(arrivals):
        """Packet n has the time stamp n, and every fourth is a key frame."""
        monkeypatch.setattr("ifckt_ray.data.connection.time", SimpleNamespace(monotonic=iter(arrivals).__next__))
        pace = _Pace(in_bursts=False)
        return [
            n for n in range(len(arrivals)) if pace.admits(SimpleNamespace(dts=n, time_base=1, is_keyframe=not n % 4))
        ]

    assert admitted([0, 2, 5, 5, 5, 5, 6]) == [0, 1, 4, 5, 6]
    assert admitted([0, 9, 10, 11, 12, 13, 14]) == [0, 4, 5, 6]  # the camera's clock has paused


def test_ctrl_c_leaves_a_whole_table_json_and_page(finished, tmp_path):
    file, page = tmp_path / "a.csv", tmp_path / "a.html"
    with HttpCamera(endless) as camera, ExitStack() as held:
        command = ["predict", finished.output, camera.url, "--fps=10", "--csv", file, "--report", page, "--json"]
        process = subprocess.Popen([sys.executable, "-m", "ifckt_ray", *command], stdout=subprocess.PIPE, text=True)
        held.callback(process.kill)
        while not (file.exists() and len(table(file)) > 3):  # so the rows are written as they arrive
            assert process.poll() is None
            time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        printed = json.loads(process.communicate(timeout=60)[0])
    assert process.returncode == 130 and [row["time"] for row in table(file)] == [row["time"] for row in printed]
    assert f"{len(printed)} frames" in page.read_text()


@pytest.mark.parametrize("storage", ["local", "s3"])
def test_a_second_watch_adds_to_the_table_and_the_page(ifckt, finished, tmp_path, request, storage):
    folder = request.getfixturevalue("s3") if storage == "s3" else tmp_path
    file, page, rows = f"{folder}/a.csv", f"{folder}/a.html", []
    with HttpCamera(endless) as camera:
        command = "predict", finished.output, tmp_path / "in", f"+gate,1={camera.url}", "--duration=0.5", "--fps=8"
        for name in ("a.png", "b.png"):
            picture(tmp_path / "in" / name)
            rows += [
                row["time"]
                for row in ifckt(*command, "--csv", file, "--report", page, "--json").json()
                if "time" in row
            ]
    assert [row["time"] for row in table(file)] == ["", "", *rows]
    assert f"{len(rows) + 2} frames" in Location.of(page).read_text()
    assert ifckt("predict", finished.output, tmp_path / "in", "--csv", file).status == 0
    assert [row["time"] for row in table(file)] == ["", "", *rows]


def test_a_snapshot_url_is_asked_again_and_a_video_file_is_read_once(counter, tmp_path, caplog):
    with HttpCamera(lambda link, number: link.file(encoded(picture(size=(320, 240))))) as camera:
        rows = list(counter.predict(camera.url.replace(".mjpg", ".jpg"), fps=4, duration=1.5))
    assert 2 <= len(rows) <= 6 and not [record for record in caplog.records if record.levelno >= logging.WARNING]
    file = film(tmp_path / "a.mkv", range(0, 9000, 500))
    with HttpCamera(lambda link, number: link.file(file.read_bytes())) as camera:
        there, here = (list(counter.predict(given)) for given in (camera.url, file))
    assert [(row["seconds"], row["count"]) for row in there] == [(row["seconds"], row["count"]) for row in here]


def test_a_video_files_url_has_its_own_seconds_and_clock_and_is_named_if_it_is_cut(counter, tmp_path):
    whole = film(tmp_path / "a.mkv", range(0, 30_000, 1000)).read_bytes()
    with HttpCamera(lambda link, number: link.file(whole)) as camera:
        url = re.sub(r"\w+\.mjpg", "20240506_081530.mkv", camera.url)
        assert [row["time"][11:19] for row in counter.predict(url, duration=2)] == ["08:15:30", "08:15:31"]
    cut = HttpCamera(lambda link, number: link.file(whole[: len(whole) // 2]))
    with cut as camera, pytest.raises(UserError, match=r"breaks off after \d+ of its"):
        list(counter.predict(camera.url))


def test_an_mp4_without_a_size_is_live(counter):
    def script(connection, number):
        connection.send_response(200)
        connection.end_headers()
        connection.wfile.write(video("mp4", "mpeg4", movflags="frag_keyframe+empty_moov"))

    with HttpCamera(script) as camera, closing(counter.predict(camera.url, fps=5)) as rows:
        assert all("time" in row for row in islice(rows, 3)) and len(camera.answered) > 1


def test_https_checks_the_certificate(counter, tmp_path, monkeypatch):
    if not shutil.which("openssl"):
        pytest.skip("no openssl on the PATH")
    key, certificate = tmp_path / "key.pem", tmp_path / "camera.pem"
    options = "req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1"
    run_program("openssl", *options.split(), "-keyout", key, "-out", certificate)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with HttpCamera(endless, tls) as camera:
        with monkeypatch.context() as patch, pytest.raises(UserError, match="SSL_CERT_FILE"):
            patch.setattr(live, "PATIENCE", 1.5)
            list(counter.predict(camera.url, duration=0.1))
        assert not camera.answered
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert len(list(counter.predict(camera.url, duration=0.1))) == 1


def test_ingest_records_cameras_as_a_data_set(ifckt, finished, rtsp, tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "SHARD_IMAGES", 5)
    with HttpCamera(endless) as camera, rtsp.publishing("yard"):
        command = "ingest", f"gate={camera.url}", f"yard={rtsp.url('yard')}", tmp_path / "data", "--fps=5"
        outcome = ifckt(*command, "--duration=2", "--json")
        recorded = contents(tmp_path)
        assert "--replace" in ifckt(*command).refusal() and contents(tmp_path) == recorded
    assert 6 <= outcome.json()["splits"]["train"]["images"] <= 20 and not has_secret(outcome, recorded)
    inspected = ifckt("inspect", tmp_path / "data", "--json").json()
    assert len(inspected.pop("cameras")) == 2 and inspected == outcome.json()
    assert ifckt("label", finished.output, tmp_path / "data", tmp_path / "labels", "--frames", 4).status == 0
    assert {file.parent.name for file in tmp_path.glob("labels/*/*/*.jpg")} == {"gate", "yard"}


def test_ctrl_c_keeps_what_ingest_has_recorded(ifckt, tmp_path, monkeypatch):
    add = recording._Writer.add

    def interrupt_the_third(writer, sample):
        add(writer, sample)
        if len(writer._samples) == 3:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(recording._Writer, "add", interrupt_the_third)
    with HttpCamera(endless) as camera:
        assert ifckt("ingest", camera.url, tmp_path, "--fps=20").status == 130
    assert ifckt("inspect", tmp_path, "--json").json()["splits"]["train"]["images"] == 3


def test_a_duration_needs_a_stream_and_a_length(ifckt, finished, tmp_path):
    picture(tmp_path / "a.png")
    assert "only to live streams" in ifckt("predict", finished.output, tmp_path, "--duration=5").refusal()
    assert "above 0" in ifckt("ingest", "rtsp://127.0.0.1/a", tmp_path / "out", "--duration=0").refusal()


@pytest.mark.parametrize(
    ("url", "camera"),
    [
        ("rtsp://u:p@ss@cam:554/Streaming/Channels/101", "cam:554/Streaming/Channels/101"),
        ("RTSP://cam/cam/realmonitor?channel=2&subtype=0&pin=123", "cam/cam/realmonitor?channel=2&subtype=0"),
        ("http://cam/video.cgi?user=a@b.org&pwd=fish", "cam/video.cgi"),
        ("rtsp://cam/user=admin&password=fish&channel=1.sdp", "cam/***"),
        ("rtsp://cam/h264Preview_02_main?p=123", "cam/h264Preview_02_main"),
        ("rtsps://cam:7441/5nPr7RCmueGTKMP7?enableSrtp", "cam:7441/***"),
        ("https://cam/token/fish/index.m3u8#fish", "cam/token/***/index.m3u8"),
        ("https://cam/0c7e9f1a-3b7d-4a11-9c55-aa01b2c3d4e5/live", "cam/***/live"),
        ("platform 2=rtsp://u:p@cam/", "platform 2"),
    ],
)
def test_a_camera_is_named_by_the_harmless_parts_of_its_url(url, camera):
    (one,) = parse_streams([url, url])
    assert one.camera == camera and "fish" not in repr(one)


def test_cameras_that_differ_only_in_a_secret_stay_apart():
    assert [one.camera for one in parse_streams(["http://cam/a?key=1", "http://cam/a?key=2"])] == ["cam/a", "cam/a-2"]
