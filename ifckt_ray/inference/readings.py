"""The one loop of `predict`: it counts the files and then the live streams, and yields each frame's reading."""

import math
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Literal, NamedTuple

from ifckt_ray.config.schema import FPS
from ifckt_ray.data.live import Watch, check_duration
from ifckt_ray.data.stream import Stream
from ifckt_ray.data.video import Shot
from ifckt_ray.inference.capacity import Capacity
from ifckt_ray.inference.engines import Engine
from ifckt_ray.inference.inputs import Input, find_inputs
from ifckt_ray.inference.pictures import MAP, Pictures
from ifckt_ray.inference.predict import CountedFrame, Estimator, FileEnd, FileEvents, FittedZones, Predictor, Task
from ifckt_ray.inference.receipt import CountedFile
from ifckt_ray.inference.rows import MODEL_DIGITS, Entry
from ifckt_ray.inference.zones import Zones, ZonesLike
from ifckt_ray.runs.outputs import mark_of
from ifckt_ray.utils import Location, UserError, bullets, log, number_of
from ifckt_ray.utils.signals import StopRequest
from ifckt_ray.utils.threads import chain_on_threads, map_on_threads

ROWS_AHEAD, PICTURES_AHEAD = 20_000, 100
"""How many counted frames of a video may wait in memory for the files before it: without pictures, and with them."""


@dataclass(frozen=True)
class PredictOptions:
    """The options of ``ifckt predict``."""

    csv: Location | None = None
    maps: Location | None = None
    overlays: Location | None = None
    report: Location | None = None
    roi: Location | None = None
    zones: ZonesLike = None
    fps: float = FPS
    duration: float | None = None
    runtime: Literal["ray", "local"] | None = None
    device: str | None = None
    replace: bool = False
    as_json: bool = False


class Heartbeat(NamedTuple):
    """It comes several times a second while streams are counted, also if no camera sends a frame."""

    troubles: dict[str, str]
    """For each live camera, why it sends no frames now, or an empty text if it does."""


Event = CountedFrame | FileEnd | Heartbeat
Cluster = Callable[[Sequence[Task], Predictor], FileEvents | None]
"""Counts files on other machines, in any order. It returns None to leave them to this process."""


class Readings:
    """Finds and checks the inputs. A sink that stores rows or pictures sets what need not be counted again."""

    def __init__(self, given: Sequence[str], options: PredictOptions, engine: Engine) -> None:
        self.options, self.calibration = options, engine.spec.calibration
        self._is_light = engine.spec.light
        self.inputs = inputs = find_inputs(given, options.roi)
        zones = Location.of(options.zones) if isinstance(options.zones, str | os.PathLike) else None
        self.sources = list(filter(None, [options.roi, zones, *(one.file for one in inputs.files)]))
        """The files that are read, which no output may replace."""
        check_duration(options.duration, inputs.streams)
        own, maps = (options.csv, options.report, zones), options.maps
        inputs.warn_of_passed_over(lambda file: file in own or (file.name.endswith(MAP) and maps in file.above()))
        if not inputs.files and not inputs.streams:
            raise UserError(bullets("Nothing can be counted:", inputs.failures))
        pictures = Pictures(options.maps, options.overlays, settings=mark_of("predict", engine.sha256, options.roi))
        by_camera, model = Zones.read(options.zones, inputs.cameras()), engine.sha256[:MODEL_DIGITS] or None
        self.predictor = Predictor(options.fps, pictures, by_camera, bool(options.report), model).fitted(inputs.files)
        self.settings = mark_of("predict", pictures.settings, options.fps, by_camera)
        """Identifies what a file's rows depend on, besides the file."""
        self._watch = Watch(inputs.streams, options.fps, options.duration) if inputs.streams else None
        self.failures = list(inputs.failures)
        self.taken_over: list[UserError] = []
        """It gets an error if another command takes over the table. The outputs are then left to that command."""
        self.stored: dict[str, CountedFile] = {}
        """What an earlier command counted, by each file's real path. It is yielded again, without counting."""
        self.history: Callable[[], Iterable[Entry]] = list
        """Returns the stored rows that will not be yielded: those of earlier streams, and of files that are gone."""
        self.recount_if: list[Callable[[Input, float | None], bool]] = []
        """Each says whether a sink needs the picture of a stored frame, by its input and its seconds."""

    def events(
        self, load_counter: Callable[[], Estimator], cluster: Cluster | None = None, stop: StopRequest | None = None
    ) -> Generator[Event, None, None]:
        """Yield each file's frames and its end, then the streams' frames. With `stop`, Ctrl-C ends the streams."""
        for region in dict.fromkeys(filter(None, [self.inputs.region, *(one.region for one in self.inputs.files)])):
            log.info(f"Counting only within {region.origin}")
        counter = cache(load_counter)
        if tasks := list(map(self._task, self.inputs.files)):
            with closing((cluster and cluster(tasks, self.predictor)) or self._here(tasks, counter())) as counted:
                yield from self._with_stored(tasks, counted)
        if not self._watch:
            return
        if self.failures:  # a stream may never end
            log.warning(bullets("These could not be counted:", self.failures))
        if stop and self.options.duration is None:
            log.info("Counting until Ctrl-C.")
        with stop.on_signals("The rows so far are kept.") if stop else nullcontext():
            yield from self._live(self._watch, counter(), stop.asked if stop else lambda: False)

    def raise_failures(self) -> None:
        if self.failures:
            raise UserError(bullets("These could not be counted:", self.failures))

    def _task(self, one: Input) -> Task:
        if (file := self.stored.get(one.real.uri)) is None:
            return Task(one)
        done = frozenset(at for at in file.readings if not any(needs(one, at) for needs in self.recount_if))
        return Task(one, file.stamp, done, file.whole and len(done) == len(file.readings), file.warnings)

    def _here(self, tasks: Sequence[Task], counter: Estimator) -> FileEvents:
        """Count files in this process. The counter's threads take a file each, or share the frames of a few videos."""
        per_video = math.ceil(counter.threads / max(1, sum(task.input.is_video for task in tasks)))

        def count(task: Task, is_stopped: Callable[[], bool]) -> FileEvents:
            return self.predictor(counter, task, per_video if task.input.is_video else 1, is_stopped)

        ahead = PICTURES_AHEAD if self.predictor.sketches or self.predictor.pictures.folders() else ROWS_AHEAD
        return chain_on_threads(count, tasks, min(counter.threads, len(tasks)), ahead)

    def _with_stored(self, tasks: Sequence[Task], counted: FileEvents) -> Iterator[Event]:
        """Put each file's stored frames among its new ones, in order, unless the file has changed. Note failures."""
        stored = {}
        for task in (task for task in tasks if task.counted):
            readings = self.stored[task.input.real.uri].readings
            stored[task.input.real, task.stamp] = deque(
                one for at, one in sorted(readings.items()) if at in task.counted
            )
        if stored:
            rows = number_of(sum(map(len, stored.values())), "row")
            log.info(f"{self.options.csv} has {rows} of these inputs. Only new and changed files are counted.")
        warn_once = cache(log.warning)  # all photos of a camera may give the same warning
        for event in counted:
            waiting = stored.get((event.input.real, event.stamp))
            while waiting and (isinstance(event, FileEnd) or (waiting[0].seconds or 0) < (event.reading.seconds or 0)):
                yield CountedFrame(event.input, waiting.popleft(), event.stamp)
            if isinstance(event, FileEnd):
                self.failures += filter(None, [event.failure])
                for warning in event.warnings:
                    warn_once(warning)
            yield event

    def _live(self, watch: Watch, counter: Estimator, is_stopped: Callable[[], bool]) -> Iterator[Event]:
        start, cameras = datetime.now().strftime("%Y-%m-%d_%H-%M-%S"), {}
        for stream in self.inputs.streams:
            place = Location(stream.path)
            one = Input(stream.path, place, place, self.inputs.region, True, stream.camera, f"{stream.stem}/{start}")
            cameras[stream] = one, FittedZones(self.predictor.zones, one, log.warning)
        capacity = Capacity(watch, self.options.fps, counter.threads, self._is_light)

        def count(polled: tuple[Stream, Shot] | None) -> CountedFrame | None:
            if polled:
                (stream, shot), (one, zones) = polled, cameras[polled[0]]
                try:
                    with capacity.measuring():
                        return self.predictor.count(counter, one, shot, zones.at(shot.picture.size))
                except UserError as error:
                    watch.give_up(stream, f"{stream.path}: {str(error).rstrip('.')}.")
            return None

        with (
            closing(watch.polls(is_stopped)) as polls,
            closing(map_on_threads(count, polls, counter.threads)) as frames,
        ):
            for frame in frames:
                if frame:
                    yield frame
                capacity.say_if_due()
                yield Heartbeat(watch.troubles())
        capacity.say()
        self.failures += watch.failures
        yield Heartbeat(watch.troubles())
