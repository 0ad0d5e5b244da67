"""``predict``: count many files, in this process or on a cluster, then live streams, and write rows as they arrive."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import chain
from typing import Literal

from ifckt_ray.config.schema import FPS
from ifckt_ray.data.live import Watch, check_duration
from ifckt_ray.inference.counter import Counter
from ifckt_ray.inference.engines import Engine, open_engine
from ifckt_ray.inference.inputs import Input, Inputs, find_inputs
from ifckt_ray.inference.live import count_live
from ifckt_ray.inference.pictures import MAP, Pictures
from ifckt_ray.inference.predict import End, Frame, Predictor, Result, Task, WarnOnce
from ifckt_ray.inference.receipt import Counts, Settings
from ifckt_ray.inference.rows import MODEL_DIGITS, Columns, Row, row
from ifckt_ray.inference.table import Table
from ifckt_ray.inference.zones import Zones
from ifckt_ray.report.counts import CountsPage, PageFile, frames_to_show
from ifckt_ray.runs.lease import lease
from ifckt_ray.runs.models import find_model
from ifckt_ray.runs.outputs import check_place, mark_of
from ifckt_ray.utils import Location, Update, UserError, bullets, log, number_of, progress
from ifckt_ray.utils.signals import StopRequest

LARGE_JOB = 1000
"""The number of images from which a job may use a cluster. A video counts as a quarter of this."""


@dataclass(frozen=True)
class Request:
    """The options of ``ifckt predict``."""

    csv: Location | None = None
    maps: Location | None = None
    overlays: Location | None = None
    report: Location | None = None
    roi: Location | None = None
    zones: Location | None = None
    fps: float = FPS
    duration: float | None = None
    runtime: Literal["ray", "local"] | None = None
    device: str | None = None
    replace: bool = False

    def names(self, file: Location) -> bool:
        """Return whether a file is one of these options' own files, and so is not expected to be counted."""
        is_map = file.name.endswith(MAP) and self.maps in file.above()
        return is_map or file in (self.csv, self.report, self.zones)


def predict(model: Location, given: Sequence[str], request: Request, emit: Callable[[Row], None]) -> list[str]:
    """Count the inputs, and pass each row to `emit`. Return a message for each input that could not be read."""
    engine, inputs = open_engine(model), find_inputs(given, request.roi)
    check_duration(request.duration, inputs.streams)
    inputs.warn_of_passed_over(request.names)
    if not inputs.files and not inputs.streams:
        raise UserError(bullets("Nothing can be counted:", inputs.failures))
    sources = [find_model(model), request.roi, request.zones, *(one.file for one in inputs.files)]
    with ExitStack() as held:
        job = _Job(engine, inputs, request, emit, held)
        job.open_outputs(list(filter(None, sources)))
        failures = job.count_files()
        if failures and inputs.streams:  # a stream may end only with a signal
            log.warning(bullets("These could not be counted:", failures))
        return failures + job.count_streams()


class _Job:
    def __init__(
        self, model: Engine, inputs: Inputs, request: Request, emit: Callable[[Row], None], held: ExitStack
    ) -> None:
        """`held` finishes the outputs, however the command ends."""
        self._model, self._inputs, self._request, self._emit, self._held = model, inputs, request, emit, held
        self._calibration = model.spec.calibration
        zones = Zones.read(request.zones.uri if request.zones else None, inputs.cameras())
        pictures = Pictures(request.maps, request.overlays, settings=mark_of("predict", model.sha256, request.roi))
        self._name = model.sha256[:MODEL_DIGITS]
        predictor = Predictor(request.fps, pictures, zones, sketches=bool(request.report), model=self._name)
        self._predictor = predictor.fitted(inputs.files)
        self._watch = Watch(inputs.streams, request.fps, request.duration) if inputs.streams else None
        self._drawn = pictures.check(inputs.files, request.replace)
        self._counts, self._lost = Counts(), list[UserError]()
        self._table: Table | None = None
        self._report: PageFile | None = None

    def open_outputs(self, sources: Sequence[Location]) -> None:
        """Check that the table and the page may be written."""
        request, zones = self._request, self._predictor.zones
        settings = mark_of("predict", self._predictor.pictures.settings, request.fps, zones)
        if request.csv and request.report and request.report.real() == request.csv.real():
            raise UserError(f"--csv and --report are both {request.report}. Give each its own file.")
        for file in filter(None, (request.csv, request.report)):
            check_place(file, sources, keeps_live_rows=file == request.csv)
        if table := request.csv:
            self._held.enter_context(lease(table.parent, self._lost.append, table.name))
        if request.report:
            places = [place.real() for place in self._inputs.given] + [stream.path for stream in self._inputs.streams]
            marks = [mark_of("predict --report", self._predictor.pictures.settings, places)]
            marks += [mark_of("predict --report", table.real(), settings)] if table else []
            level, live_fps = self._calibration and self._calibration.level, request.fps if self._watch else None
            self._report = PageFile(request.report, CountsPage(marks, level, live_fps), request.replace)
        if table:
            stored = Settings(settings, self._name, self._calibration)
            columns = Columns(bool(self._calibration), zones.names())
            self._counts = self._table = Table(table, stored, self._inputs, request.replace, columns)
            self._close_at_end(self._table.close)

    def count_files(self) -> list[str]:
        """Count the files, and emit their rows in the order of the inputs. Return the failures."""
        files, counts = self._inputs.files, self._counts
        for region in dict.fromkeys(filter(None, [self._inputs.region, *(one.region for one in files)])):
            log.info(f"Counting only within {region.origin}")
        for file in self._inputs.passed_over:  # one that was a video is no longer one
            counts.drop(file.parent.real() / file.name)
        again = frames_to_show(counts.entries() if self._report else ())
        tasks = [self._task(number, one, again) for number, one in enumerate(files)]
        if kept := sum(len(task.counted) for task in tasks):
            rows = number_of(kept, "row")
            log.info(f"{self._request.csv} has {rows} of these inputs. Only new and changed files are counted.")
        with closing(_count(self._model, tasks, self._predictor, self._request)) as events:
            ends = self._collect(events) if tasks else []
        failures = self._inputs.failures + [end.failure for end in ends if end.failure]
        if report := self._report:
            warnings = [text for one in (*ends, *counts.files.values()) for text in one.warnings]
            report.page.problems = list(dict.fromkeys(failures + warnings))
            report.page.add(chain(counts.entries(), self._table.kept() if self._table else ()))
            self._close_at_end(lambda: report.close(self._troubles()))
        for one, end in zip(files, ends, strict=True):
            if (counted := counts.files.get(one.real.uri)) and counted.stamp == end.stamp:
                for _, _, reading in counted.entries():
                    self._emit(row(one.path, one.camera, reading))
        return failures

    def count_streams(self) -> list[str]:
        """Count the streams until the duration is over, or until Ctrl-C. Return the failures."""
        if not self._watch:
            return []
        if self._request.duration is None:
            log.info("Counting until Ctrl-C.")
        counter, stop = Counter(self._model.to(self._request.device)), StopRequest()

        def is_stopped() -> bool:
            """The watch asks this several times a second, also while no camera sends a frame."""
            self._refresh()
            return stop.asked()

        results = count_live(counter, self._inputs, self._predictor, self._watch, is_stopped)
        with stop.on_signals("The rows so far are kept."), closing(results):
            for one, result in results:
                entry = one.path, one.camera, result.reading
                self._check_lease()
                if self._table:  # first, since this row cannot be counted again
                    self._table.add_live(entry)
                if self._report:
                    self._report.page.add([entry])
                self._store_pictures(one, result)
                self._emit(row(*entry))
        return self._watch.failures

    def _refresh(self) -> None:
        self._check_lease()
        if self._table:
            self._table.refresh()
        if self._report:
            self._report.refresh(self._troubles())

    def _troubles(self) -> dict[str, str]:
        return self._watch.troubles() if self._watch else {}

    def _close_at_end(self, close: Callable[[], None]) -> None:
        """Finish an output when the command ends. If it ends with an error, that stays the one that it reports."""

        def on_exit(kind: object, first: BaseException | None, traceback: object) -> None:
            try:
                if not self._lost:
                    close()
            except UserError as error:
                if not isinstance(first, Exception):
                    raise
                (log.debug if str(error) == str(first) else log.warning)(str(error))

        self._held.push(on_exit)

    def _task(self, number: int, one: Input, again: set[tuple[str, float | None]]) -> Task:
        """Build an input's task. A frame is done if it has its row, map and overlay, and is not wanted `again`."""
        if (earlier := self._counts.files.get(one.real.uri)) is None:
            return Task(number, one)
        done = frozenset(
            seconds
            for seconds in earlier.readings
            if self._drawn[one.real].issuperset(self._predictor.pictures.files(one, seconds))
            and (earlier.path, seconds) not in again
        )
        return Task(number, one, earlier.stamp, done, earlier.whole and len(done) == len(earlier.readings))

    def _collect(self, events: Iterator[Frame | End]) -> list[End]:
        """Store each frame's row and files as they arrive. Return each input's `End` event, in input order."""
        ends, files = list[End](), self._inputs.files
        frames, has_videos, warn_once = 0, any(one.is_video for one in files), WarnOnce()
        with progress() as show:
            for event in events:
                one = files[event.number]
                self._check_lease()
                if isinstance(event, Frame):
                    self._store_pictures(one, event.result)
                    self._counts.add(one, event.stamp, event.result.reading)
                    frames += 1
                    if has_videos:  # how many frames they hold is known only at their end
                        place = f"{one.file.name} at {event.result.reading.seconds or 0:.0f} s"
                        show(Update("Counting frames", frames, None, f"{place}, file {event.number + 1}/{len(files)}"))
                    continue
                ends.append(event)
                warn_once(event.warnings)
                self._finish(one, event)
                if not has_videos:
                    show(Update("Counting frames", len(ends), len(files)))
            if has_videos:
                show(Update("Counting frames", frames, frames))
        return sorted(ends, key=lambda end: end.number)

    def _finish(self, one: Input, end: End) -> None:
        """Remove the rows, maps and overlays of frames that a file has lost. One that cannot be reached keeps them."""
        if end.stamp:
            self._counts.drop(one.real, unless=end.stamp)
            counted = self._counts.files.get(one.real.uri)
            times = counted.readings if counted else ()
            self._predictor.pictures.remove_stale(one, self._drawn[one.real], times, self._request.fps)
        if not end.failure:
            self._counts.finish(one, end.warnings)

    def _store_pictures(self, one: Input, result: Result) -> None:
        for file, content in result.files.items():
            file.write(content)
        if self._report and result.sketch:
            self._report.page.see(one.path, one.camera, result.reading, result.sketch)

    def _check_lease(self) -> None:
        if self._lost:
            raise self._lost[0]


def _count(
    model: Engine, tasks: list[Task], predictor: Predictor, request: Request
) -> Generator[Frame | End, None, None]:
    if request.runtime == "ray" or (request.runtime is None and _should_use_cluster(tasks, predictor.pictures)):
        from ifckt_ray.runtime.ray.counting import count_on_ray

        yield from count_on_ray(model, tasks, predictor, request.device)
        return
    counter = Counter(model.to(request.device))
    for task in tasks:
        yield from predictor(counter, task)


def _should_use_cluster(tasks: Sequence[Task], pictures: Pictures) -> bool:
    """Return whether the job is large, every node can reach its files, and a cluster is running."""
    size = sum(LARGE_JOB // 4 if task.input.is_video else 1 for task in tasks)
    places = *(task.input.file for task in tasks), *pictures.folders().values()
    if size < LARGE_JOB or not all(place.remote for place in places):
        return False
    if not find_spec("ray"):
        return False
    from ifckt_ray.runtime.ray.cluster import running_address

    return running_address() is not None
