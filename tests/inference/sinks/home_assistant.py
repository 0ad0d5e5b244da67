"""Home Assistant's side of MQTT discovery, from the pages `mqtt`, `sensor.mqtt` and `binary_sensor.mqtt` of its manual.

The schema has those of the documented keys that a counter could use, and refuses any other.
"""

import json
import re
from typing import Annotated, Literal

from jinja2 import StrictUndefined, Template
from pydantic import BaseModel, Field, PositiveInt, model_validator

DISCOVERY_TOPIC = re.compile(r"homeassistant/(\w+)/(?:[a-zA-Z0-9_-]+/)?[a-zA-Z0-9_-]+/config")
Topic = Annotated[str, Field(pattern=r"^[^+#\x00-\x1f]+$")]


class Documented(BaseModel, extra="forbid", strict=True):
    pass


class Device(Documented):
    identifiers: Annotated[list[str], Field(min_length=1)]
    name: str
    manufacturer: str | None = None
    model: str | None = None


class Origin(Documented):
    name: str
    sw_version: str | None = None


class Availability(Documented):
    topic: Topic


class Entity(Documented):
    state_topic: Topic
    unique_id: str
    name: str
    device: Device
    origin: Origin | None = None
    availability: list[Availability] = []
    availability_topic: Topic | None = None
    availability_mode: Literal["all", "any", "latest"] = "latest"
    entity_category: Literal["diagnostic"] | None = None
    expire_after: PositiveInt | None = None
    icon: Annotated[str, Field(pattern=r"^mdi:[a-z-]+$")] | None = None
    value_template: str = "{{ value }}"

    @model_validator(mode="after")
    def has_one_kind_of_availability(self):
        assert not (self.availability and self.availability_topic)
        return self

    def state(self, last):
        """Its state, from the last message of each topic."""
        topics = [self.availability_topic] if self.availability_topic else [one.topic for one in self.availability]
        if not {"all": all}.get(self.availability_mode, any)(last.get(topic) == "online" for topic in topics):
            return "unavailable"
        if (value := last.get(self.state_topic)) is None:
            return "unknown"
        parsed = json.loads(value) if value.startswith("{") else None
        text = Template(self.value_template, undefined=StrictUndefined).render(value=value, value_json=parsed)
        return "unknown" if text == "None" else self.shown(text)


class Sensor(Entity):
    device_class: Literal["enum"] | None = None
    options: list[str] = []
    state_class: Literal["measurement", "total", "total_increasing"] | None = None
    unit_of_measurement: str | None = None

    @model_validator(mode="after")
    def has_options_only_as_an_enum(self):
        assert not self.options or (
            self.device_class == "enum" and not self.state_class and not self.unit_of_measurement
        )
        return self

    def shown(self, text):
        assert text in self.options or not self.options
        return text if self.options else float(text)


class BinarySensor(Entity):
    device_class: Literal["occupancy", "problem", "safety"] | None = None

    def shown(self, text):
        return {"ON": "on", "OFF": "off"}[text]


def states(messages):
    """The state of each entity after these messages, by its id."""
    last, entities = dict(messages), {}
    for topic, text in last.items():
        if topic.startswith("homeassistant/"):
            component = DISCOVERY_TOPIC.fullmatch(topic)[1]
            entity = {"sensor": Sensor, "binary_sensor": BinarySensor}[component].model_validate_json(text)
            assert entity.unique_id not in entities
            name = re.sub(r"\W+", "_", f"{entity.device.name} {entity.name}".lower())
            entities[entity.unique_id] = f"{component}.{name}", entity.state(last)
    return dict(entities.values())
