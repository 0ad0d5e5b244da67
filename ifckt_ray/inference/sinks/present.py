"""What the outputs for dashboards share: they show each camera as it is now."""

from abc import abstractmethod
from datetime import datetime

from ifckt_ray.data.clock import iso
from ifckt_ray.inference.predict import CountedFrame
from ifckt_ray.inference.readings import Event, Heartbeat, Readings
from ifckt_ray.inference.rows import Reading
from ifckt_ray.inference.sinks.base import Sink
from ifckt_ray.inference.site import WHOLE


class PresentSink(Sink):
    """Follows the live cameras. The frames of files are the past, so it takes them only if there is no live camera."""

    def __init__(self, readings: Readings) -> None:
        super().__init__(readings)
        cameras = [one.camera for one in readings.inputs.streams] or [one.camera for one in readings.inputs.files]
        self.zones = {camera: [zone.name for zone in readings.predictor.zones.of(camera)] for camera in cameras}
        self.latest = {camera: self.offline(camera) for camera in self.zones}
        """Each camera's newest reading. A camera is offline until its first frame."""
        self._down: set[str] = set()
        """The cameras that have had their `offline` row, and have not connected since."""

    @abstractmethod
    def show(self, camera: str, reading: Reading) -> None:
        """Make a reading the camera's `latest`."""

    def write(self, event: Event) -> None:
        if isinstance(event, CountedFrame) and not (event.stamp and self.readings.inputs.streams):
            if event.reading.status == "offline":
                self._down.add(event.input.camera)
            self.show(event.input.camera, event.reading)
        elif isinstance(event, Heartbeat):
            self._down = {camera for camera in self._down if event.troubles.get(camera)}
            for camera in self._down:
                if self.latest[camera].status != "offline":  # its last frame waited, and was counted after that row
                    self.show(camera, self.offline(camera))

    def offline(self, camera: str) -> Reading:
        now = iso(datetime.now().astimezone())
        return Reading(0.0, None, now, dict.fromkeys(self.zones[camera], 0.0), status="offline")


def sound_counts(reading: Reading) -> dict[str, float]:
    """Return the count of the whole frame and of each zone, or none if the status is not ok."""
    return {WHOLE: reading.people, **reading.zones} if reading.is_sound else {}
