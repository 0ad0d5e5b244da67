"""``--metrics``: serve each camera's newest count and status for Prometheus."""

import re
import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

from ifckt_ray.inference.rows import STATUSES, Reading
from ifckt_ray.inference.sinks.present import PresentSink, sound_counts
from ifckt_ray.utils import UserError, log
from ifckt_ray.utils.storage import as_text

LOOPBACK = "127.0.0.1"
_ADDRESS = re.compile(r"(?:(?P<host>[\w.-]{0,253}|\[[\w:.%]+\]):)?(?P<port>\d{1,5})", re.ASCII)


class MetricsSink(PresentSink):
    options = ("metrics",)

    def open(self) -> None:
        from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server

        found = _ADDRESS.fullmatch(self.readings.options.metrics or "")
        if not found or not 0 < int(found["port"]) < 2**16:
            raise UserError("--metrics takes PORT or HOST:PORT, such as 9464, or 0.0.0.0:9464 for other machines.")
        host, port = found["host"] or LOOPBACK, int(found["port"])
        self._frames, self._last_frame = Counter[str](), dict.fromkeys(self.latest, 0.0)
        registry = CollectorRegistry()
        registry.register(self)
        ProcessCollector(registry=registry)
        try:
            server, _ = start_http_server(port, host.strip("[]"), registry)
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", "no such host")
            raise UserError(f"--metrics: cannot listen on {host}:{port}: {cause}. Choose another address.") from None
        self.held.callback(server.server_close)
        self.held.callback(server.shutdown)
        log.info(f"Metrics: http://{host}:{port}/metrics")

    def show(self, camera: str, reading: Reading) -> None:
        self.latest[camera] = reading
        if reading.status != "offline":
            self._frames[camera] += 1
            self._last_frame[camera] = time.time()

    def collect(self) -> Iterator[Any]:
        """The server's threads call this for each request. A camera whose status is not ok has no count."""
        from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

        place = ["camera", "zone"]
        people = GaugeMetricFamily("ifckt_people", "The newest count. The whole frame has no zone.", labels=place)
        capacity = GaugeMetricFamily("ifckt_capacity", "How many people the place may hold.", labels=place)
        status = GaugeMetricFamily("ifckt_status", "1 for the camera's present status.", labels=["camera", "status"])
        frames = CounterMetricFamily("ifckt_frames", "The frames counted since the start.", labels=["camera"])
        last = GaugeMetricFamily(
            "ifckt_last_frame_timestamp_seconds", "When the newest frame was counted; 0 before that.", labels=["camera"]
        )
        for camera, reading in self.latest.items():
            label = as_text(camera)
            for zone, count in sound_counts(reading).items():
                people.add_metric([label, zone], count)
            for one in STATUSES:
                status.add_metric([label, one], one == reading.status)
            frames.add_metric([label], self._frames[camera])
            last.add_metric([label], self._last_frame[camera])
        for labels, most in self.readings.site.capacities.items():
            capacity.add_metric(labels, most)
        yield from (people, capacity, status, frames, last)
