"""The manual's site, and events for its sinks without any camera."""

from datetime import UTC, datetime

import pytest

from ifckt_ray.data.clock import iso
from ifckt_ray.inference.engines import open_engine
from ifckt_ray.inference.inputs import Input
from ifckt_ray.inference.predict import CountedFrame
from ifckt_ray.inference.readings import PredictOptions, Readings
from ifckt_ray.inference.rows import Reading
from ifckt_ray.inference.site import Site
from ifckt_ray.utils import Location
from tests.dashboards import PASSWORD, example
from tests.inference.toy_onnx import toy_onnx


@pytest.fixture
def model(tmp_path, monkeypatch):
    for name in ("CAMERA_PASSWORD", "MQTT_PASSWORD"):
        monkeypatch.setenv(name, PASSWORD)
    toy_onnx(tmp_path / "hall-b.onnx", facts={"sha256": "b" * 64})
    return toy_onnx(tmp_path / "halls.onnx")


@pytest.fixture
def readings(model, tmp_path):
    """Makes the readings of a site, with these options. Nothing connects to its cameras."""

    def make(text=None, **options):
        (tmp_path / "site.yaml").write_text(text or example("# site.yaml").replace("192.0.2.", "127.0.0."), "utf-8")
        site = Site.read(Location.of(tmp_path / "site.yaml"))
        return Readings([], PredictOptions(**options), open_engine(Location.of(model)), site)

    return make


def frame(camera, people, status="ok", at=None, **zones):
    """A live frame, now or at so many seconds since 1970."""
    place, time = Location("rtsp://127.0.0.1/a"), datetime.now(UTC) if at is None else datetime.fromtimestamp(at, UTC)
    reading = Reading(people, 0.0, iso(time), zones, None, "ab" * 6, status)
    return CountedFrame(Input(place.uri, place, place, None, True, camera), reading)
