"""``--mqtt``, against a real Mosquitto."""

import json
import socket
import sqlite3
import subprocess
import sys

import pytest
import yaml
from jinja2 import Template

from ifckt_ray.inference.sinks import mqtt
from ifckt_ray.inference.sinks.mqtt import MqttSink
from tests.cameras import HttpCamera, endless
from tests.dashboards import Mosquitto, eventually, example, fetch, program
from tests.helpers import film
from tests.inference.sinks.conftest import frame
from tests.inference.sinks.home_assistant import states
from tests.services import free_ports


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path) as server:
        yield server


def shows(messages, wanted):
    return eventually(lambda: wanted.items() <= (found := states(list(messages))).items() and found)


def counts_in(messages, topic):
    return [json.loads(text)["count"] for one, text in list(messages) if one == topic]


def test_home_assistant_gets_sensors_that_are_available_only_while_the_count_is_sound(readings, broker):
    with broker.subscriber() as messages:
        with MqttSink(readings(mqtt=broker.url)) as sink:
            shows(messages, {"sensor.hall_a_status": "offline", "sensor.hall_a_people": "unavailable"})
            for event in frame("hall-a", 59.8, front=33), frame("hall-b", 7, "blurred"), frame("foyer", 3):
                sink.write(event)
            assert shows(messages, {"sensor.foyer_people": 3}) == {
                "sensor.hall_a_status": "ok",
                "sensor.hall_a_people": 60,
                "sensor.hall_a_occupancy": 50,
                "binary_sensor.hall_a_over_capacity": "off",
                "sensor.hall_a_front_people": 33,
                "sensor.hall_a_front_occupancy": 110,
                "binary_sensor.hall_a_front_over_capacity": "on",
                "sensor.hall_b_status": "blurred",
                "sensor.hall_b_people": "unavailable",
                "sensor.foyer_status": "ok",
                "sensor.foyer_people": 3,
            }
            sink.write(frame("hall-a", 0, "offline", front=0))
            shows(messages, {"sensor.hall_a_status": "offline", "sensor.hall_a_front_occupancy": "unavailable"})
        eventually(lambda: set(states(list(messages)).values()) == {"unavailable"})
    assert counts_in(messages, "ifckt/hall-b/state") == [None]
    null = next(
        place for place, (topic, text) in enumerate(messages) if topic.endswith("front/state") and '"offline"' in text
    )
    just_before = states(messages[: null + 1])  # the null comes before the camera is unavailable
    assert just_before["sensor.hall_a_people"] == just_before["binary_sensor.hall_a_over_capacity"] == "unknown"


def test_the_manuals_automation_names_a_sensor_that_turns_on(readings, broker):
    (automation,) = yaml.safe_load(example("automations.yaml"))
    (trigger,), (action,) = automation["triggers"], automation["actions"]
    with broker.subscriber() as messages, MqttSink(readings(mqtt=broker.url)) as sink:
        sink.write(frame("hall-a", 120, front=0))
        shows(messages, {trigger["entity_id"]: "off"})
        sink.write(frame("hall-a", 121, front=0))
        found = shows(messages, {trigger["entity_id"]: trigger["to"]})
    assert "holds 121" in Template(action["data"]["message"]).render(states=found.get)


def test_names_stay_one_level_of_a_topic_and_keep_their_own_sensors(readings, broker):
    zones = "{'a/b': &z [[0, 0], [1, 0], [1, 1]], 'a+b': *z, '{{ x }}': *z}"
    text = f"cameras:\n  'Hörsaal #1/2': {{url: 'rtsp://127.0.0.1/a', zones: {zones}}}"
    with broker.subscriber() as messages, MqttSink(readings(text, mqtt=f"{broker.url}/campus/north")) as sink:
        sink.write(frame("Hörsaal #1/2", 9, **{"a/b": 1, "a+b": 2, "{{ x }}": 3}))
        shows(messages, {"sensor.hörsaal_1_2_x_people": 3})
    assert counts_in(messages, "campus/north/Hörsaal %231%2F2/a%2Bb/state") == [2]
    assert len({topic for topic, _ in messages if topic.endswith("people/config")}) == 4


def test_after_an_outage_a_broker_that_forgot_all_gets_the_present_and_no_old_count(readings, broker, monkeypatch):
    monkeypatch.setattr(mqtt, "LONGEST_WAIT", 1)
    with MqttSink(readings(mqtt=broker.url)) as sink:
        eventually(lambda: sink._is_connected)
        broker.close()
        eventually(lambda: not sink._is_connected)
        for people in range(1000):
            sink.write(frame("foyer", people))
        with sink._lock:  # so that the subscriber is there first
            broker.start()
            messages = broker.enter_context(broker.subscriber())
        shows(messages, {"sensor.foyer_people": 999, "sensor.hall_a_status": "offline"})
    assert counts_in(messages, "ifckt/foyer/state") == [999]


def test_a_broker_that_is_down_or_silent_loses_no_row(ifckt, model, tmp_path, monkeypatch):
    monkeypatch.setattr(mqtt, "CLOSING_SECONDS", 0.1)
    command = "predict", model, film(tmp_path / "a.mov", [0, 1000, 2000]), "--json", "--mqtt"
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1]
        assert len(ifckt(*command, f"127.0.0.1:{port}").json()) == 3
    monkeypatch.setattr(mqtt, "CLOSING_SECONDS", 60)
    outcome = ifckt(*command, f"mqtt://me:sw0rd@127.0.0.1:{port}")
    assert len(outcome.json()) == 3 and "Connection refused" in outcome.err and "sw0rd" not in outcome.err


def test_a_wrong_password_or_url_is_named_and_not_shown(ifckt, model, broker, tmp_path, monkeypatch):
    monkeypatch.setattr(mqtt, "CLOSING_SECONDS", 60)
    command = "predict", model, film(tmp_path / "a.mov", [0]), "--mqtt"
    message = ifckt(*command, f"mqtt://ifckt:sw0rd@127.0.0.1:{broker.port}").refusal()
    assert "refused the user name or the password" in message and "sw0rd" not in message
    logins = "me:sw0rd/a@127.0.0.1", "me:1#sw0rd@127.0.0.1", "me:1/sw0rd@127.0.0.1", "me:sw0rd@", "127.0.0.1/a/+"
    for url in "", "http://me:sw0rd@127.0.0.1", *(f"mqtt://{login}" for login in logins):
        assert "is not of the form" in (message := ifckt(*command, url).refusal()) and "sw0rd" not in message


def test_tls_is_checked(ifckt, model, tmp_path, monkeypatch):
    monkeypatch.setattr(mqtt, "CLOSING_SECONDS", 60)
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=a -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run([program("openssl"), *request.split(), "-keyout", key, "-out", certificate], check=True)
    with Mosquitto(tmp_path, f"certfile {certificate}", f"keyfile {key}") as broker:
        command = "predict", model, film(tmp_path / "a.mov", [0]), "--mqtt", broker.url.replace("mqtt", "mqtts")
        assert "certificate verify failed" in ifckt(*command).err
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert "is connected" in ifckt(*command).err


@pytest.mark.long
def test_a_site_that_is_killed_becomes_unavailable_and_its_history_has_every_row_that_was_sent(model, broker, tmp_path):
    (port,), site = free_ports(1), tmp_path / "live.yaml"
    with HttpCamera(endless) as camera, broker.subscriber() as messages:
        lines = "model: halls.onnx", "fps: 10", "db: counts.db", f"metrics: {port}", f"mqtt: {broker.url}"
        site.write_text("\n".join([*lines, "cameras:", f"  hall: {camera.url}"]))
        command = [sys.executable, "-m", "ifckt_ray", "predict", "--cameras", site, "--jsonl"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            try:
                printed = [json.loads(process.stdout.readline()) for _ in range(3)]
                shows(messages, {"sensor.hall_people": round(printed[0]["count"])})
                assert f'ifckt_people{{camera="hall",zone=""}} {printed[0]["count"]}' in fetch(port, "/metrics")
            finally:
                process.kill()
        shows(messages, {"sensor.hall_people": "unavailable", "sensor.hall_status": "unavailable"})
    stored = [time for (time,) in sqlite3.connect(tmp_path / "counts.db").execute("SELECT time FROM counts")]
    sent = [json.loads(text) for topic, text in messages if topic == "ifckt/hall/state"]
    assert {row["time"] for row in printed + sent} <= set(stored) and len(stored) == len(set(stored))
