"""``predict``: count many files, in this process or on a cluster, and write their table as the counts arrive."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Literal

from ifckt_ray.config.schema import FPS
from ifckt_ray.data.video import is_video
from ifckt_ray.inference.counter import Counter, best_device
from ifckt_ray.inference.inputs import Input, Inputs, find_inputs
from ifckt_ray.inference.pictures import Pictures
from ifckt_ray.inference.predict import End, Frame, Predictor, Row, Task, row
from ifckt_ray.inference.table import Counts, Table
from ifckt_ray.model.file import StoredModel, open_model
from ifckt_ray.runs.lease import lease
from ifckt_ray.runs.models import find_model
from ifckt_ray.runs.outputs import check_place, mark_of
from ifckt_ray.utils import Location, Update, UserError, bullets, log, number_of, progress

LARGE_JOB = 1000
"""The number of images from which a job may use a cluster. A video counts as a quarter of this."""


@dataclass(frozen=True)
class Request:
    """The options of ``ifckt predict``."""

    csv: Location | None = None
    maps: Location | None = None
    overlays: Location | None = None
    roi: Location | None = None
    fps: float = FPS
    runtime: Literal["ray", "local"] | None = None
    replace: bool = False


def predict(model: Location, given: Sequence[str], request: Request) -> tuple[list[Row], list[str]]:
    """Count the inputs. Return the predictions, and a message for each input that could not be read."""
    stored, inputs = open_model(model), find_inputs(given, request.roi)
    if not inputs.files:
        raise UserError(bullets("Nothing can be counted:", inputs.failures))
    pictures = Pictures(request.maps, request.overlays, settings=mark_of("predict", stored.sha256, request.roi))
    drawn, lost = pictures.check(inputs.files, request.replace), list[UserError]()
    calibration = stored.network.spec.calibration
    with ExitStack() as held:
        counts = Counts()
        if table := request.csv:
            check_place(table, filter(None, [find_model(model), request.roi, *(one.file for one in inputs.files)]))
            held.enter_context(lease(table.parent, lost.append, table.name))
            counts = Table(
                table, mark_of("predict", pictures.settings, request.fps), inputs, request.replace, calibration
            )
        held.callback(lambda: None if lost else counts.close())
        for region in dict.fromkeys(one.region for one in inputs.files if one.region):
            log.info(f"Counting only within {region.origin}")
        tasks = [_task(number, one, counts, pictures, drawn) for number, one in enumerate(inputs.files)]
        if kept := sum(len(task.counted) for task in tasks):
            log.info(f"{table} has {number_of(kept, 'row')} of these inputs. Only new and changed files are counted.")
        events = held.enter_context(closing(_count(stored, tasks, Predictor(request.fps, pictures), request.runtime)))
        ends = _collect(events, inputs, counts, lost)
    predictions = [
        row(one.path, people, seconds, calibration)
        for one, end in zip(inputs.files, ends, strict=True)
        if (counted := counts.files.get(one.real.uri)) and counted.stamp == end.stamp
        for seconds, people in sorted(counted.people.items())
    ]
    return predictions, inputs.failures + [end.failure for end in ends if end.failure]


def _task(number: int, one: Input, counts: Counts, pictures: Pictures, drawn: set[Location]) -> Task:
    """Build an input's task. A frame is already done if it has its row, and its map and overlay still exist."""
    if (earlier := counts.files.get(one.real.uri)) is None:
        return Task(number, one)
    done = frozenset(seconds for seconds in earlier.people if drawn.issuperset(pictures.files(one, seconds)))
    return Task(number, one, earlier.stamp, done, earlier.whole and len(done) == len(earlier.people))


def _collect(events: Iterator[Frame | End], inputs: Inputs, counts: Counts, lost: list[UserError]) -> list[End]:
    """Store each frame's row and files as they arrive. Return each input's `End` event, in input order."""
    ends: list[End] = []
    frames, has_videos = 0, any(is_video(one.file.name) for one in inputs.files)
    with progress() as show:
        for event in events:
            if lost:
                raise lost[0]
            one = inputs.files[event.number]
            if isinstance(event, Frame):
                for file, content in event.files.items():
                    file.write(content)
                counts.add(one, event.stamp, event.seconds, event.people)
                frames += 1
                if has_videos:  # how many frames they hold is known only at their end
                    place = (
                        f"{one.file.name} at {event.seconds or 0:.0f} s, file {event.number + 1}/{len(inputs.files)}"
                    )
                    show(Update("Counting frames", frames, None, place))
                continue
            ends.append(event)
            if not event.failure:
                counts.finish(one)
            if not has_videos:
                show(Update("Counting frames", len(ends), len(inputs.files)))
        if has_videos:
            show(Update("Counting frames", frames, frames))
    return sorted(ends, key=lambda end: end.number)


def _count(
    model: StoredModel, tasks: list[Task], predictor: Predictor, runtime: str | None
) -> Generator[Frame | End, None, None]:
    if runtime == "ray" or (runtime is None and _should_use_cluster(tasks, predictor.pictures)):
        from ifckt_ray.runtime.ray.counting import count_on_ray

        yield from count_on_ray(model.network, tasks, predictor)
        return
    counter = Counter(model.network.to(best_device()))
    for task in tasks:
        yield from predictor(counter, task)


def _should_use_cluster(tasks: Sequence[Task], pictures: Pictures) -> bool:
    """Return whether the job is large, every node can reach its files, and a cluster is running."""
    files = [task.input.file for task in tasks]
    size = sum(LARGE_JOB // 4 if is_video(file.name) else 1 for file in files)
    if size < LARGE_JOB or not all(place.remote for place in (*files, *pictures.folders().values())):
        return False
    if not find_spec("ray"):
        return False
    from ifckt_ray.runtime.ray.cluster import running_address

    return running_address() is not None
