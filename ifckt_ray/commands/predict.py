"""``predict``: count many files, in this process or on a cluster, then live streams, and pass each row to the sinks."""

import errno
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from importlib.util import find_spec

from ifckt_ray.inference.counter import counter_for_all_cores
from ifckt_ray.inference.engines import open_engine
from ifckt_ray.inference.pictures import Pictures
from ifckt_ray.inference.predict import FileEvents, Predictor, Task
from ifckt_ray.inference.readings import PredictOptions, Readings
from ifckt_ray.inference.sinks import SINKS
from ifckt_ray.inference.site import Site
from ifckt_ray.runs.models import find_model
from ifckt_ray.utils import Location, UserError
from ifckt_ray.utils.errors import PassingError
from ifckt_ray.utils.signals import StopRequest

LARGE_JOB = 1000
"""The number of images from which a job may use a cluster. A video counts as a quarter of this."""


def predict(model: Location | None, given: Sequence[str], options: PredictOptions, site: Site | None = None) -> None:
    """Count the inputs. Those that cannot be read raise one `UserError`, after the outputs are finished."""
    site = site or Site()
    model = model or site.model
    readings = Readings(given, options, open_engine(model) if model else None, site)
    readings.sources += [find_model(model)] if model else []

    def cluster(tasks: Sequence[Task], predictor: Predictor) -> FileEvents | None:
        if any(task.input.camera in site.engines for task in tasks):
            if options.runtime == "ray":
                raise UserError("A cluster counts all files with one model. Leave out --runtime ray, or --cameras.")
            return None
        if options.runtime == "ray" or (options.runtime is None and _should_use_cluster(tasks, predictor.pictures)):
            from ifckt_ray.runtime.ray.counting import count_on_ray

            return count_on_ray(readings.engine, tasks, predictor, options.device)
        return None

    sinks = [kind(readings) for kind in SINKS if kind.is_wanted(options)]
    with _full_disk_may_pass() if site.streams else nullcontext(), ExitStack() as held:
        for sink in sinks:
            held.enter_context(sink)
        events = readings.events(lambda one: counter_for_all_cores(one, options.device), cluster, StopRequest())
        for event in held.enter_context(closing(events)):
            for sink in sinks:
                sink.write(event)
    readings.raise_failures()


@contextmanager
def _full_disk_may_pass() -> Iterator[None]:
    """A site runs as a service, which should start again whichever output met the full disk."""
    try:
        yield
    except UserError as error:
        cause: BaseException | None = error
        while cause and getattr(cause, "errno", None) not in (errno.ENOSPC, errno.EDQUOT):
            cause = cause.__context__
        if cause:
            raise PassingError(str(error)) from None
        raise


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
