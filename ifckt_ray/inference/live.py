"""Count the frames of live cameras as they arrive."""

from collections.abc import Callable, Generator
from contextlib import closing
from datetime import datetime

from ifckt_ray.data.live import Watch
from ifckt_ray.inference.inputs import Input, Inputs
from ifckt_ray.inference.predict import Counts, FittedZones, Predictor, Result
from ifckt_ray.utils import Location, UserError, log


def count_live(
    counter: Counts,
    inputs: Inputs,
    predictor: Predictor,
    watch: Watch,
    is_stopped: Callable[[], bool] = lambda: False,
) -> Generator[tuple[Input, Result], None, None]:
    """Yield each frame's result. A camera that cannot be counted is given up, and named in `watch.failures`."""
    start, cameras = datetime.now().strftime("%Y-%m-%d_%H-%M-%S"), {}
    for stream in inputs.streams:
        place = Location(stream.path)
        one = Input(stream.path, place, place, inputs.region, True, stream.camera, f"{stream.stem}/{start}")
        cameras[stream] = one, FittedZones(predictor.zones, one, log.warning)
    with closing(watch.shots(is_stopped)) as shots:
        for stream, shot in shots:
            one, zones = cameras[stream]
            try:
                result = predictor.count(counter, one, shot, zones.at(shot.image.size))
            except UserError as error:
                watch.give_up(stream, f"{stream.path}: {str(error).rstrip('.')}.")
            else:
                yield one, result
