"""``--cameras``: a site's file gives the cameras, their models and zones, and takes passwords from the environment."""

import csv
import math
import threading
from contextlib import closing
from itertools import islice

import pytest
from PIL import Image

from ifckt_ray import Counter
from ifckt_ray.data import live
from ifckt_ray.data.manifest import Manifest
from ifckt_ray.inference import outages
from ifckt_ray.inference.predict import CountedFrame
from ifckt_ray.inference.readings import PredictOptions, Readings
from ifckt_ray.inference.site import Site
from ifckt_ray.utils import Location
from tests.cameras import PASSWORD, HttpCamera, endless
from tests.helpers import picture
from tests.inference.toy_onnx import toy_onnx

LEFT = "[[0, 0], [0.5, 0], [0.5, 1], [0, 1]]"
URL = "rtsp://viewer:sw0rd@127.0.0.1:9/a"


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Writes a site's file, in a folder with two models that is not the working one."""
    monkeypatch.setenv("CAMERA_PASSWORD", PASSWORD)
    for name in "ab":
        toy_onnx(tmp_path / f"{name}.onnx", facts={"sha256": name * 64}, max_size=256 if name == "a" else 32)

    def write(text):
        (tmp_path / "site.yaml").write_text(text)
        return tmp_path / "site.yaml"

    return write


def url_of(camera):
    return camera.path.replace("//", "//viewer:${CAMERA_PASSWORD}@")


def test_each_camera_has_its_own_model_zones_and_region(ifckt, site, tmp_path):
    mask = Image.new("L", (64, 48))
    mask.paste(255, (0, 0, 32, 48))
    mask.save(tmp_path / "left.png")
    picture(tmp_path / "small/photo.png")
    with HttpCamera(endless) as camera:
        file = site(f"""
            model: a.onnx
            cameras:
              Hall A:
                url: {url_of(camera)}
                zones: {{left: {LEFT}}}
              masked:
                url: {url_of(camera)}
                roi: left.png
              small:
                url: {url_of(camera)}
                model: b.onnx
        """)
        outcome = ifckt("predict", "--cameras", file, "--duration=0.1", "--json", "--csv", tmp_path / "a.csv")
        with_files = ifckt(
            "predict", tmp_path / "a.onnx", tmp_path / "small", "--cameras", file, "--duration=0.1", "--json"
        )
    hall, masked, small = (
        {row["camera"]: row for row in outcome.json()}[name] for name in ("Hall A", "masked", "small")
    )
    assert [row["model"] for row in (hall, masked, small)] == ["a" * 12, "a" * 12, "b" * 12]
    assert masked["count"] == pytest.approx(hall["zones"]["left"]) and "zones" not in masked
    assert small["count"] == pytest.approx(hall["count"] / 4, rel=0.05)  # this model sees half the width and height
    assert with_files.json()[0]["path"].endswith("photo.png") and with_files.json()[0]["model"] == "b" * 12
    table = (tmp_path / "a.csv").read_text()
    assert {row["camera"] for row in csv.DictReader(table.splitlines())} == {"Hall A", "masked", "small"}
    assert "sw0rd" not in outcome.out + outcome.err + table


def test_recordings_are_a_camera_in_the_sites_time_zone(ifckt, site, tmp_path):
    picture(tmp_path / "recorder/2024-07-01_08-15-00.png")
    file = site("model: a.onnx\ntimezone: Europe/Berlin\ncameras:\n  Hall A: {footage: recorder, model: b.onnx}")
    (row,) = ifckt("predict", "--cameras", file, "--json").json()
    assert (row["camera"], row["time"], row["model"]) == ("Hall A", "2024-07-01T08:15:00.000+02:00", "b" * 12)
    assert ifckt("predict", "--cameras", file, "--json", "--timezone=UTC").json()[0]["time"].endswith("+00:00")


def test_ingest_records_a_site_before_it_has_a_model(ifckt, site, tmp_path):
    with HttpCamera(endless) as camera:
        file = site(f"cameras:\n  hall: {{url: '{url_of(camera)}', model: later.onnx}}")
        assert ifckt("ingest", "--cameras", file, tmp_path / "day", "--duration=0.1").status == 0
    assert Manifest.find(Location.of(tmp_path / "day")).splits["train"].images == 1
    assert "only the destination" in ifckt("ingest", "--cameras", file, "frames", "day").refusal()
    assert "and then the destination" in ifckt("ingest", "day").refusal()


def test_ingest_waits_for_a_camera_that_is_down_at_the_start(ifckt, site, tmp_path, monkeypatch):
    def first_shot(watch, is_stopped, shots=live.Watch.shots):
        with closing(shots(watch, is_stopped)) as taken:
            yield from islice(taken, 1)

    monkeypatch.setattr(live, "PATIENCE", 0)
    monkeypatch.setattr(live.Watch, "shots", first_shot)
    with HttpCamera(lambda connection, number: connection.film() if number > 1 else None) as camera:
        file = site(f"cameras:\n  hall: '{url_of(camera)}'")
        assert ifckt("ingest", "--cameras", file, tmp_path / "day").status == 0


def test_a_camera_that_is_down_at_the_start_is_offline_and_is_waited_for(site, monkeypatch):
    for module, name, seconds in (live, "PATIENCE", 0), (live, "LONGEST_WAIT", 0.1), (outages, "OFFLINE_SECONDS", 0):
        monkeypatch.setattr(module, name, seconds)
    monkeypatch.setattr(outages, "STARTING_SECONDS", math.inf)
    is_on = threading.Event()
    with HttpCamera(lambda connection, number: connection.film() if is_on.is_set() else None) as camera:
        file = site(f"cameras:\n  hall: {{url: '{url_of(camera)}', model: a.onnx}}")
        readings = Readings([], PredictOptions(), None, Site.read(Location.of(file)))
        with closing(readings.events(lambda engine: Counter(engine.to("cpu")))) as events:
            statuses = (event.reading.status for event in events if isinstance(event, CountedFrame))
            assert next(statuses) == "offline"
            is_on.set()
            assert next(statuses) == "ok"


@pytest.mark.parametrize(
    ("written", "url", "path"),
    [
        ("rtsp://me:${SECRET}@host/a", "rtsp://me:p%40ss%2F%23%25:%24@host/a", "rtsp://host/a"),
        (
            "http://host/a?channel=2&pwd=${SECRET}",
            "http://host/a?channel=2&pwd=p%40ss%2F%23%25:%24",
            "http://host/a?channel=2",
        ),
        ("rtsp://${PLACE}/live/${WORD}", "rtsp://host:8554/live/otter", "rtsp://host:8554/live/***"),
        ("${WHOLE}", "rtsp://me:a%40b@host/a", "rtsp://host/a"),
        ("rtsp://me:a$b@host/a", "rtsp://me:a$b@host/a", "rtsp://host/a"),
    ],
)
def test_a_variable_is_escaped_where_a_url_needs_it_and_is_not_shown(site, monkeypatch, written, url, path):
    variables = {"SECRET": "p@ss/#%:$", "PLACE": "host:8554", "WORD": "otter", "WHOLE": "rtsp://me:a%40b@host/a"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    (stream,) = Site.read(Location.of(site(f"cameras:\n  hall: {written}"))).streams
    assert (stream.url, stream.path) == (url, path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"hall: {URL}", "needs a line `cameras:`"),
        (f"cameras: [{URL}]", "needs a line `cameras:`"),
        (f"cameras:\n  {URL}:\n    capacity: 3", "each camera needs a name"),
        (f"cameras:\n  hall: {URL}\n  hall: {URL}", "hall is given twice"),
        (f"cameras:\n  hall a: {URL}\n  Hall-A: {URL}\nmodel: a.onnx", "named alike"),
        (f"cameras:\n  hall: {URL}", "names no model for hall"),
        (f"cameras:\n  hall: {URL}\nmodel: {URL}", "rtsp:// is not supported"),
        (f"cameras:\n  hall: {{url: '{URL}', model: c.onnx}}", "c.onnx: no model there"),
        (f"cameras:\n  hall: {{url: '{URL}', capacty: 3}}", "cameras.hall.capacty: unknown key; the keys are url"),
        (f"cameras:\n  hall: {{'{URL}': 3}}", "unknown key"),
        ("cameras:\n  hall: {footage: nowhere, model: a.onnx}", "nowhere does not exist"),
        ("cameras:\n  hall:\nmodel: a.onnx", "neither a url nor footage for hall"),
        (f"cameras:\n  hall: {{url: '{URL}', capacity: '{URL}'}}", "cameras.hall.capacity: should be a valid number"),
        (f"cameras:\n  hall: {{url: '{URL}', capacity: 0}}", "should be greater than 0"),
        (f"cameras:\n  hall: {{url: '{URL}', zones: {LEFT}}}", "Its zones must be"),
        (
            f"cameras:\n  hall: {{url: '{URL}', zones: {{left: {LEFT}}}, zone_capacities: {{lft: 3}}}}",
            "zones are: left",
        ),
        ("cameras:\n  hall: viewer:sw0rd@127.0.0.1/a", "must start with rtsp://"),
        ("cameras:\n  hall: rtsp://viewer:${NOT_SET}@127.0.0.1/a", "variable NOT_SET is not set"),
    ],
)
def test_a_mistake_is_named_without_the_password(ifckt, site, text, cause):
    message = ifckt("predict", "--cameras", site(text)).refusal()
    assert cause in message and "sw0rd" not in message


def test_without_a_site_a_model_and_an_input_are_needed(ifckt):
    assert "--cameras FILE" in ifckt("predict").refusal() and "INPUT" in ifckt("predict", "a.onnx").refusal()
