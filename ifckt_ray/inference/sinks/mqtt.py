"""``--mqtt``: publish each count, each camera's status, and Home Assistant's discovery messages.

The client's own thread connects and sends, so no count waits for the broker. Counts are not queued during an outage:
a subscriber would take them for the present. It gets each camera's newest one when the broker is back.
"""

import json
import re
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import parse_qsl, unquote, urlsplit

from ifckt_ray.inference.readings import Readings
from ifckt_ray.inference.rows import Reading
from ifckt_ray.inference.sinks.home_assistant import OFFLINE, ONLINE, Topics, discovery
from ifckt_ray.inference.sinks.present import PresentSink, sound_counts
from ifckt_ray.inference.site import WHOLE, with_environment
from ifckt_ray.utils import UserError, log

PORTS = {"mqtt": 1883, "mqtts": 8883}
KEEPALIVE = 30
"""The seconds between signs of life. After half as long again without one, the broker says that the command is gone."""
LONGEST_WAIT = 10
"""The most seconds between two attempts to connect."""
CLOSING_SECONDS = 3.0
_REFUSALS = ("Bad user name or password", "Not authorized")
_PREFIX = re.compile(r"[\w -]+(/[\w -]+)*")


@dataclass(frozen=True)
class Broker:
    scheme: str
    host: str
    port: int
    user: str | None = field(repr=False)
    password: str | None = field(repr=False)
    base: str
    discovery: str
    """Home Assistant's prefix. If it is empty, no discovery message is sent."""

    @classmethod
    def of(cls, given: str) -> Self:
        url = with_environment(given).strip()
        with suppress(ValueError):
            parts = urlsplit(url if "://" in url else f"mqtt://{url}")
            query = dict(parse_qsl(parts.query, keep_blank_values=True))
            base, prefix = unquote(parts.path).strip("/") or "ifckt", query.pop("discovery", "homeassistant")
            is_plain = _PREFIX.fullmatch(base) and _PREFIX.fullmatch(prefix or "none")
            if parts.scheme in PORTS and parts.hostname and is_plain and not (query or parts.fragment):
                parts.hostname.encode("idna")  # a mistake in it would otherwise end the client's thread
                user, password = (part and unquote(part) for part in (parts.username, parts.password))
                return cls(
                    parts.scheme, parts.hostname, parts.port or PORTS[parts.scheme], user, password, base, prefix
                )
        raise UserError(
            "The broker's URL is not of the form mqtt://USER:PASSWORD@HOST:PORT/TOPIC, or mqtts:// for TLS. Only the "
            "host is needed. For the password, write ${NAME}, and set that environment variable."
        )

    def __str__(self) -> str:
        return f"The MQTT broker at {self.host}:{self.port}"


class MqttSink(PresentSink):
    options = ("mqtt",)

    def __init__(self, readings: Readings) -> None:
        super().__init__(readings)
        self._broker = Broker.of(readings.options.mqtt or "")
        self._topics = Topics(self._broker.base, self.zones, readings.site.capacities)
        self._has_tried, self._lock = threading.Event(), threading.RLock()
        """The lock guards `latest` and the attributes below."""
        self._is_connected = self._was_connected = self._is_closing = False
        self._unsent: set[str] = set()
        self._trouble: str | None = None
        self._refusal: str | None = None

    def open(self) -> None:
        from paho.mqtt.client import Client
        from paho.mqtt.enums import CallbackAPIVersion

        # With the same name after a restart, the broker ends the old session first. Its will cannot come later.
        broker, client = self._broker, Client(CallbackAPIVersion.VERSION2, self._topics.client)
        if broker.user is not None:
            client.username_pw_set(broker.user, broker.password)
        if broker.scheme == "mqtts":
            client.tls_set()
        client.will_set(self._topics.running, OFFLINE, qos=1, retain=True)
        client.reconnect_delay_set(1, LONGEST_WAIT)
        client.on_connect, client.on_disconnect, client.on_connect_fail = self._connected, self._lost, self._failed
        self._client = client
        client.connect_async(broker.host, broker.port, KEEPALIVE)
        client.loop_start()

    def show(self, camera: str, reading: Reading) -> None:
        with self._lock:
            is_news, self.latest[camera] = reading.status != self.latest[camera].status, reading
            if not self._is_connected:
                self._unsent.add(camera)
                return
            self._send_counts(camera)  # first, so that a camera never becomes available with an old count
            if is_news:
                self._send_status(camera)

    def close(self) -> None:
        self._has_tried.wait(CLOSING_SECONDS)  # a short command may end before the broker has answered
        with self._lock:
            self._is_closing = True
            for camera in self.latest:
                self.latest[camera] = self.offline(camera)
                self._send_status(camera)
            last = self._client.publish(self._topics.running, OFFLINE, qos=1, retain=True)
        with suppress(RuntimeError):  # there is no connection
            last.wait_for_publish(CLOSING_SECONDS)
        self._client.disconnect()
        self._client.loop_stop()
        if self._refusal and not self._was_connected:
            raise UserError(f"{self._refusal} It got no count. Correct them in its URL.")

    def _connected(self, client: Any, data: object, flags: object, answer: Any, properties: object) -> None:
        """Send all that the broker retains, since it may have restarted and lost it."""
        with self._lock:
            if str(answer) in _REFUSALS:
                self._refusal = f"{self._broker} refused the user name or the password."
            if answer.is_failure:
                self._note(self._refusal or f"{self._broker} refused the connection: {answer}.")
            elif not self._is_closing:
                log.info(f"{self._broker} is connected.")
                self._is_connected, self._was_connected, self._trouble, self._refusal = True, True, None, None
                if prefix := self._broker.discovery:
                    for topic, message in discovery(self._topics, prefix, self.readings.options.fps):
                        client.publish(topic, message, retain=True)
                for camera in self.latest:
                    if camera in self._unsent:
                        self._send_counts(camera)
                    self._send_status(camera)
                self._unsent.clear()
                client.publish(self._topics.running, ONLINE, retain=True)
        self._has_tried.set()

    def _lost(self, *details: object) -> None:
        with self._lock:
            if self._is_connected:
                self._note(f"{self._broker} hung up.")
            elif not self._trouble:
                self._note(f"{self._broker} did not answer. If that port needs TLS, give mqtts://.")
            self._is_connected = False

    def _failed(self, *details: object) -> None:
        error = sys.exception()  # the client calls this while it handles the error
        with self._lock:
            self._note(f"{self._broker} cannot be reached: {getattr(error, 'strerror', None) or error}.")

    def _note(self, trouble: str) -> None:
        if trouble != self._trouble and not self._is_closing:
            log.warning(f"{trouble} Counting goes on, and the broker is tried again.")
        self._trouble = trouble
        self._has_tried.set()

    def _send_counts(self, camera: str) -> None:
        """A count is not retained, or a subscriber could get an old one from a command that is gone."""
        reading = self.latest[camera]
        counts = sound_counts(reading)
        for zone in (WHOLE, *self.zones[camera]):
            count, capacity = counts.get(zone), self._topics.capacities.get((camera, zone))
            state: dict[str, Any] = {"camera": camera, "zone": zone or None, "count": count, "status": reading.status}
            state |= {"time": reading.time, "model": reading.model}
            if reading.range and reading.is_sound and zone == WHOLE:
                state |= {"low": reading.range[0], "high": reading.range[1]}
            if capacity:
                occupancy, is_over = (None, None) if count is None else (100 * count / capacity, count > capacity)
                state |= {"capacity": capacity, "occupancy": occupancy, "over_capacity": is_over}
            self._client.publish(self._topics.of(camera, "state", zone), json.dumps(state))

    def _send_status(self, camera: str) -> None:
        reading = self.latest[camera]
        for last, text in (("status", reading.status), ("availability", ONLINE if reading.is_sound else OFFLINE)):
            self._client.publish(self._topics.of(camera, last), text, retain=True)
