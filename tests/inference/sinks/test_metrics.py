"""``--metrics``, read by a real Prometheus."""

import socket

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from ifckt_ray.inference.readings import Heartbeat
from ifckt_ray.inference.sinks.metrics import MetricsSink
from tests.dashboards import eventually, fetch, prometheus
from tests.helpers import picture
from tests.inference.sinks.conftest import frame
from tests.services import free_ports


def gauge(port, name):
    (family,) = (one for one in text_string_to_metric_families(fetch(port, "/metrics")) if one.name == name)
    return {tuple(sample.labels.values()): sample.value for sample in family.samples}


def statuses(port):
    return dict(labels for labels, value in gauge(port, "ifckt_status").items() if value)


def test_only_a_sound_count_is_served_and_only_on_loopback(readings):
    (port,) = free_ports(1)
    with MetricsSink(readings(metrics=str(port))) as sink:
        assert [one.laddr.ip for one in psutil.Process().net_connections() if one.laddr.port == port] == ["127.0.0.1"]
        assert gauge(port, "ifckt_people") == {} and set(statuses(port).values()) == {"offline"}
        for event in (
            frame("hall-a", 42, front=7),
            frame("hall-b", 42),
            frame("hall-b", 7, "blurred"),
            frame("foyer", 3),
        ):
            sink.write(event)
        sink.write(frame("foyer", 0, "offline"))
        sink.write(frame("foyer", 3))  # it had waited to be counted
        sink.write(Heartbeat({"hall-a": "it hung up a moment ago", "hall-b": "", "foyer": "it hung up"}))
        assert gauge(port, "ifckt_people") == {("hall-a", ""): 42, ("hall-a", "front"): 7}
        assert gauge(port, "ifckt_capacity") == {("hall-a", ""): 120, ("hall-a", "front"): 30}
        assert gauge(port, "ifckt_frames") == {("hall-a",): 1, ("hall-b",): 2, ("foyer",): 2}
        assert statuses(port) == {"hall-a": "ok", "hall-b": "blurred", "foyer": "offline"}
        sink.write(Heartbeat({"foyer": ""}))  # it has connected, but its next frame is not counted yet
        assert statuses(port)["foyer"] == "offline"
        sink.write(frame("foyer", 3))
        sink.write(Heartbeat({"foyer": ""}))
        assert statuses(port)["foyer"] == "ok"


def test_a_name_stays_text(readings):
    (port,), name = free_ports(1), 'Hörsaal "1"} \\ 2'
    with MetricsSink(readings(f"cameras:\n  '{name}': rtsp://127.0.0.1/a", metrics=f"127.0.0.1:{port}")) as sink:
        sink.write(frame(name, 3))
        assert gauge(port, "ifckt_people") == {(name, ""): 3}


@pytest.mark.long
def test_the_manuals_alerts_fire_in_prometheus(readings, tmp_path):
    def firing():
        alerts = (one["metric"] for one in ask('ALERTS{alertstate="firing"}'))
        return {(one["alertname"], one["camera"], one.get("zone") or one.get("status")) for one in alerts}

    (port,) = free_ports(1)
    with MetricsSink(readings(metrics=str(port))) as sink:
        for event in frame("hall-a", 100, front=31), frame("hall-b", 0, "dark"), frame("foyer", 3):
            sink.write(event)
        with prometheus(tmp_path, port) as ask:
            assert eventually(firing) == {("OverCapacity", "hall-a", "front")}
            assert ask('sum(ifckt_people{zone=""})')[0]["value"][1] == "103"
            sink.write(frame("hall-a", 500, "moved", front=500))
            eventually(lambda: firing() == {("CameraNotOk", "hall-a", "moved")})


def test_a_wrong_or_used_address_is_refused_before_anything_is_written(ifckt, model, tmp_path):
    picture(tmp_path / "a.png")
    command = "predict", model, tmp_path / "a.png", "--csv", tmp_path / "a.csv", "--db", tmp_path / "a.db", "--metrics"
    for address in ("", "0", "70000", "metrics", "http://127.0.0.1:9464"):
        assert "PORT or HOST:PORT" in ifckt(*command, address).refusal()
    with socket.create_server(("127.0.0.1", 0)) as other:
        assert "already in use" in ifckt(*command, other.getsockname()[1]).refusal()
    assert not list(tmp_path.glob("a.[cd]*"))
