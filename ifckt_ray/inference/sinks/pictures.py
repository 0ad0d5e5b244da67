"""``--maps`` and ``--overlays``: store each frame's files, and remove those of frames that an input has lost."""

from collections import defaultdict

from ifckt_ray.inference.predict import CountedFrame, FileEnd
from ifckt_ray.inference.readings import Event
from ifckt_ray.inference.sinks.base import Sink
from ifckt_ray.utils import Location


class PictureSink(Sink):
    options = "maps", "overlays"

    def open(self) -> None:
        readings = self.readings
        self._pictures, self._fps = readings.predictor.pictures, readings.options.fps
        self._drawn = self._pictures.check(readings.inputs.files, readings.options.replace)
        self._seconds = defaultdict[Location, list[float | None]](list)
        readings.recount_if.append(lambda one, at: not self._drawn[one.real].issuperset(self._pictures.files(one, at)))

    def write(self, event: Event) -> None:
        if isinstance(event, CountedFrame):
            for file, content in event.files:
                file.write(content)
            if event.stamp:
                self._seconds[event.input.real].append(event.reading.seconds)
        elif isinstance(event, FileEnd) and event.stamp:  # a file that cannot be reached keeps its pictures
            one = event.input
            self._pictures.remove_stale(one, self._drawn[one.real], self._seconds.pop(one.real, ()), self._fps)
