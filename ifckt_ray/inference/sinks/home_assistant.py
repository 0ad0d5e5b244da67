"""The MQTT topics of a site, and the discovery messages by which Home Assistant makes sensors of them."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from ifckt_ray.inference.rows import STATUSES
from ifckt_ray.inference.site import WHOLE
from ifckt_ray.runs.formats import __version__
from ifckt_ray.utils.storage import as_text

ONLINE, OFFLINE = "online", "offline"
EXPIRY_SECONDS = 600
"""A count expires after this long without a message, or after three frames if they are further apart."""


@dataclass(frozen=True)
class Topics:
    base: str
    zones: Mapping[str, Sequence[str]]
    """The names of each camera's zones."""
    capacities: Mapping[tuple[str, str], float]

    @property
    def client(self) -> str:
        """Names this command. Commands with other sensors get another name, so one's end does not hide the others'."""
        return f"ifckt{_digest(self.base, sorted(self.zones.items()), sorted(self.capacities))}"

    @property
    def running(self) -> str:
        """Says whether the command runs. If it is killed, the broker itself says that it does not."""
        return f"{self.base}/running/{self.client}"

    def of(self, camera: str, last: str, zone: str = WHOLE) -> str:
        return "/".join([self.base, *(_level(name) for name in (camera, zone) if name), last])


def discovery(topics: Topics, prefix: str, fps: float) -> Iterator[tuple[str, str]]:
    """Yield the topic and the message of each sensor. A camera is a device."""
    for camera in topics.zones:
        device_id = f"ifckt_{_digest(topics.base, camera)}"
        device = {"identifiers": [device_id], "name": as_text(camera), "model": "People counter"}
        for component, key, sensor in _sensors(topics, camera, max(EXPIRY_SECONDS, round(3 / fps))):
            origin = {"name": "ifckt", "sw_version": __version__}
            message = sensor | {"unique_id": f"{device_id}_{key}", "device": device, "origin": origin}
            yield f"{prefix}/{component}/{device_id}/{key}/config", json.dumps(message)


def _sensors(topics: Topics, camera: str, expiry: int) -> Iterator[tuple[str, str, dict[str, Any]]]:
    status = {"name": "Status", "state_topic": topics.of(camera, "status"), "availability_topic": topics.running}
    yield "sensor", "status", status | {"device_class": "enum", "options": STATUSES, "entity_category": "diagnostic"}
    availability = [{"topic": topics.running}, {"topic": topics.of(camera, "availability")}]
    for zone in (WHOLE, *topics.zones[camera]):
        common = {"state_topic": topics.of(camera, "state", zone), "expire_after": expiry}
        common |= {"availability": availability, "availability_mode": "all"}
        measured = {"state_class": "measurement", "icon": "mdi:account-group"}
        kinds = [("sensor", "people", _whole("count"), measured | {"unit_of_measurement": "people"})]
        if (camera, zone) in topics.capacities:
            is_over = "{{ {true: 'ON', false: 'OFF'}.get(value_json.over_capacity) }}"
            kinds += [("sensor", "occupancy", _whole("occupancy"), measured | {"unit_of_measurement": "%"})]
            kinds += [("binary_sensor", "over_capacity", is_over, {"device_class": "problem"})]
        for component, kind, template, own in kinds:
            words = kind.replace("_", " ")
            name, key = (f"{zone} {words}", f"{_digest(zone)}_{kind}") if zone else (words.capitalize(), kind)
            yield component, key, {"name": name, "value_template": template, **common, **own}


def _whole(field: str) -> str:
    """Return a template that rounds a field, since Home Assistant stores every change. None stays None: unknown."""
    return f"{{{{ none if value_json.{field} is none else value_json.{field} | round | int }}}}"


def _level(name: str) -> str:
    """Return a name as one level of a topic. What MQTT reserves or forbids is written as in a URL."""
    return "".join(quote(sign, safe="") if sign in "/+#%" or not sign.isprintable() else sign for sign in as_text(name))


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]
