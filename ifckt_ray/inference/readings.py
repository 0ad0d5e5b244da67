"""The one loop of `predict`: it counts the files and then the live streams, and yields each frame's reading."""

import math
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache
from typing import Literal, NamedTuple

from ifckt_ray.config.schema import FPS
from ifckt_ray.data.clock import zone_named
from ifckt_ray.data.live import Watch, check_duration
from ifckt_ray.data.stream import Stream
from ifckt_ray.data.video import Shot
from ifckt_ray.inference.capacity import Capacity
from ifckt_ray.inference.engines import Engine
from ifckt_ray.inference.inputs import Input, find_inputs
from ifckt_ray.inference.outages import Freezes, Outages
from ifckt_ray.inference.pictures import MAP, Pictures
from ifckt_ray.inference.predict import CountedFrame, Estimator, FileEnd, FileEvents, FittedZones, Predictor, Task
from ifckt_ray.inference.receipt import CountedFile
from ifckt_ray.inference.rows import MODEL_DIGITS, Entry
from ifckt_ray.inference.site import Site
from ifckt_ray.inference.status import MEANINGS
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
    timezone: str | None = None
    runtime: Literal["ray", "local"] | None = None
    device: str | None = None
    replace: bool = False
    any_view: bool = False
    no_pictures: bool = False
    as_json: bool = False
    jsonl: bool = False
    db: Location | None = None
    metrics: str | None = None
    mqtt: str | None = field(default=None, repr=False)
    """It may hold a password."""


class Heartbeat(NamedTuple):
    """It comes several times a second while streams are counted, also if no camera sends a frame."""

    troubles: dict[str, str]
    """For each live camera, why it sends no frames now, or an empty text if it does."""


Event = CountedFrame | FileEnd | Heartbeat
Cluster = Callable[[Sequence[Task], Predictor], FileEvents | None]
"""Counts files on other machines, in any order. It returns None to leave them to this process."""
Loader = Callable[[Engine], Estimator]
Counters = dict[str, tuple[Predictor, Estimator]]
"""What counts each camera."""


class Readings:
    """Finds and checks the inputs. A sink that stores rows or pictures sets what need not be counted again."""

    def __init__(
        self, given: Sequence[str], options: PredictOptions, engine: Engine | None, site: Site | None = None
    ) -> None:
        """`engine` counts every camera that has no model of its own in the `site`."""
        self.options, self.site = options, (site := site or Site())
        self.inputs = inputs = site.joined(find_inputs([*site.footage, *given], options.roi))
        zones = Location.of(options.zones) if isinstance(options.zones, str | os.PathLike) else None
        self.sources = list(filter(None, [options.roi, zones, *site.sources, *(one.file for one in inputs.files)]))
        """The files that are read, which no output may replace."""
        check_duration(options.duration, inputs.streams)
        history = [Location(f"{options.db}{ending}") for ending in ("", "-wal", "-shm") if options.db]
        own, maps = (options.csv, options.report, zones, *history, *site.sources), options.maps
        inputs.warn_of_passed_over(lambda file: file in own or (file.name.endswith(MAP) and maps in file.above()))
        if not inputs.files and not inputs.streams:
            raise UserError(bullets("Nothing can be counted:", inputs.failures))
        self._engines = site.engines_of(inputs.cameras().values(), engine)
        self.engine = engine = engine or next(iter(self._engines.values()))
        self.calibration = next(filter(None, (one.spec.calibration for one in self._engines.values())), None)
        filmed = site.engines.keys() & {one.camera for one in inputs.files}
        models = engine.sha256, *sorted((camera, site.engines[camera].sha256) for camera in filmed)
        pictures = Pictures(options.maps, options.overlays, settings=mark_of("predict", *models, options.roi))
        by_camera, model = site.with_zones(Zones.read(options.zones, inputs.cameras())), _name_of(engine)
        sketches = bool(options.report) and not options.no_pictures
        predictor = Predictor(options.fps, pictures, by_camera, sketches, model, options.any_view)
        self.predictor = replace(predictor, timezone=zone_named(options.timezone)).fitted(inputs.files)
        self.settings = mark_of("predict", pictures.settings, options.fps, by_camera, *["any view"] * options.any_view)
        """Identifies what a file's rows depend on, besides the file."""
        self._watch = (
            Watch(inputs.streams, options.fps, options.duration, waits=bool(site.streams)) if inputs.streams else None
        )
        self.failures = list(inputs.failures)
        self.taken_over: list[UserError] = []
        """It gets an error if another command takes over the table. The outputs are then left to that command."""
        self.stored: dict[str, CountedFile] = {}
        """What an earlier command counted, by each file's real path. It is yielded again, without counting."""
        self.left_out: set[Location] = set()
        """The real paths of files that are stored whole, and whose rows no output needs. They give no events."""
        self.history: Callable[[], Iterable[Entry]] = list
        """Returns the stored rows that will not be yielded: those of earlier streams, and of files that are gone."""
        self.recount_if: list[Callable[[Input, float | None], bool]] = []
        """Each says whether a sink needs the picture of a stored frame, by its input and its seconds."""

    def events(
        self, load_counter: Loader, cluster: Cluster | None = None, stop: StopRequest | None = None
    ) -> Generator[Event, None, None]:
        """Yield each file's frames and its end, then the streams' frames. With `stop`, Ctrl-C ends the streams."""
        regions = self.inputs.region, *self.site.regions.values(), *(one.region for one in self.inputs.files)
        for region in dict.fromkeys(filter(None, regions)):
            log.info(f"Counting only within {region.origin}")
        counters = cache(lambda: self._counters(load_counter))
        if tasks := [self._task(one) for one in self.inputs.files if one.real not in self.left_out]:
            with closing((cluster and cluster(tasks, self.predictor)) or self._here(tasks, counters())) as counted:
                yield from self._judged(self._with_stored(tasks, counted))
        if not self._watch:
            return
        if self.failures:  # a stream may never end
            log.warning(bullets("These could not be counted:", self.failures))
        if stop and self.options.duration is None:
            log.info("Counting until Ctrl-C.")
        with (
            stop.on_signals("The rows so far are kept.") if stop else nullcontext(),
            closing(self._live(self._watch, counters(), stop.asked if stop else lambda: False)) as live,
        ):
            yield from self._judged(live)

    def settings_of(self, camera: str) -> str:
        """Identify what the rows of one camera's files depend on, besides the files."""
        options, zones = self.options, self.predictor.zones.of(camera)
        return mark_of("predict", self._engines[camera].sha256, options.fps, zones, options.any_view)

    def raise_failures(self) -> None:
        if self.failures:
            raise UserError(bullets("These could not be counted:", self.failures))

    def _counters(self, load_counter: Loader) -> Counters:
        """Load each model once, however many cameras it counts."""
        engines = {id(engine): engine for engine in self._engines.values()}
        loaded = {
            key: (replace(self.predictor, model=_name_of(one)), load_counter(one)) for key, one in engines.items()
        }
        return {camera: loaded[id(engine)] for camera, engine in self._engines.items()}

    def _judged(self, events: Iterator[Event]) -> Iterator[Event]:
        """Mark frozen frames, and say once for each camera what any other status than ok means."""
        freezes, warn_once = Freezes(), cache(log.warning)
        for event in events:
            if isinstance(event, CountedFrame):
                if (marked := freezes.marked(event)) is not event:
                    files = self.predictor.pictures.withdrawn(event.input, marked.reading, event.files)
                    event = marked._replace(files=files)
                if event.reading.status in MEANINGS:
                    warn_once(f"Frames of {event.input.camera} get no count while {MEANINGS[event.reading.status]}")
            yield event

    def _task(self, one: Input) -> Task:
        if (file := self.stored.get(one.real.uri)) is None:
            return Task(one)
        done = frozenset(at for at in file.readings if not any(needs(one, at) for needs in self.recount_if))
        return Task(one, file.stamp, done, file.whole and len(done) == len(file.readings), file.warnings)

    def _here(self, tasks: Sequence[Task], counters: Counters) -> FileEvents:
        """Count files in this process. The counter's threads take a file each, or share the frames of a few videos."""
        threads = _threads(counters)
        per_video = math.ceil(threads / max(1, sum(task.input.is_video for task in tasks)))

        def count(task: Task, is_stopped: Callable[[], bool]) -> FileEvents:
            predictor, counter = counters[task.input.camera]
            return predictor(counter, task, per_video if task.input.is_video else 1, is_stopped)

        ahead = PICTURES_AHEAD if self.predictor.sketches or self.predictor.pictures.folders() else ROWS_AHEAD
        return chain_on_threads(count, tasks, min(threads, len(tasks)), ahead)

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
            store = self.options.csv or self.options.db
            log.info(f"{store} has {rows} of these inputs. Only new and changed files are counted.")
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

    def _live(self, watch: Watch, counters: Counters, is_stopped: Callable[[], bool]) -> Generator[Event, None, None]:
        start, cameras = datetime.now().strftime("%Y-%m-%d_%H-%M-%S"), {}
        for stream in self.inputs.streams:
            place, region = Location(stream.path), self.site.regions.get(stream.camera, self.inputs.region)
            one = Input(stream.path, place, place, region, True, stream.camera, f"{stream.stem}/{start}", is_named=True)
            cameras[stream] = one, FittedZones(self.predictor.zones, one, log.warning)
        threads, is_light = _threads(counters), all(engine.spec.light for engine in self._engines.values())
        capacity = Capacity(watch, self.options.fps, threads, is_light)
        outages = Outages({one.camera: (one, counters[one.camera][0]) for one, _ in cameras.values()})

        def count(polled: tuple[Stream, Shot] | None) -> CountedFrame | None:
            if polled:
                (stream, shot), (one, zones) = polled, cameras[polled[0]]
                predictor, counter = counters[stream.camera]
                try:
                    with capacity.measuring():
                        return predictor.count(counter, one, shot, zones.at(shot.picture.size))
                except UserError as error:
                    watch.give_up(stream, f"{stream.path}: {str(error).rstrip('.')}.")
            return None

        with (
            closing(watch.polls(is_stopped)) as polls,
            closing(map_on_threads(count, polls, threads)) as frames,
        ):
            for frame in frames:
                if frame:
                    yield frame
                capacity.say_if_due()
                yield from outages.rows(troubles := watch.troubles(), watch.failed() if self.site.streams else ())
                yield Heartbeat(troubles)
        capacity.say()
        self.failures += watch.failures
        yield Heartbeat(watch.troubles())


def _name_of(engine: Engine) -> str | None:
    return engine.sha256[:MODEL_DIGITS] or None


def _threads(counters: Counters) -> int:
    """Return how many frames are counted at once. A large model needs all cores for one."""
    return min(counter.threads for _, counter in counters.values())
