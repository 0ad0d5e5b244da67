"""``predict``: count many files, in this process or on a cluster, and write their table."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from typing import Literal

from ifckt_ray.console import Show, Update, progress, say
from ifckt_ray.data.video import is_video
from ifckt_ray.errors import UserError
from ifckt_ray.inference.counter import load_counter
from ifckt_ray.inference.inputs import Input
from ifckt_ray.inference.predict import Counted, Prediction, Predictor
from ifckt_ray.runs.folder import find_model
from ifckt_ray.runs.tables import to_csv
from ifckt_ray.storage import Location

LARGE_JOB = 1000
"""Images, of which a video is taken to be a quarter."""
_HEADER = b"path,count"


def predict(
    model: str,
    inputs: Sequence[Input],
    predictor: Predictor,
    table: Location | None,
    runtime: Literal["ray", "local"] | None,
) -> tuple[list[Prediction], list[str]]:
    """The counts of all that can be read, and why the rest cannot."""
    file, outputs = find_model(Location.of(model)), [place for place in (predictor.maps, predictor.overlays) if place]
    for folder in outputs:
        folder.check_writable()
    if table is not None:
        _check_table(table)
    for region in dict.fromkeys(one.region for one in inputs if one.region):
        say(f"Counting only within {region.origin}")
    with progress() as show:
        if runtime == "ray" or (runtime is None and _suits_a_cluster(inputs, outputs)):
            from ifckt_ray.on_ray.counting import count_on_ray

            counted = count_on_ray(file, inputs, predictor, show)
        else:
            counted = list(_count_here(file, inputs, predictor, show))
    predictions = [prediction for one in counted for prediction in one.predictions]
    if table is not None:
        columns = 3 if any(prediction.seconds is not None for prediction in predictions) else 2
        table.write(to_csv(("path", "count", "seconds")[:columns], (row[:columns] for row in predictions)))
    return predictions, [one.failure for one in counted if one.failure]


def _count_here(model: Location, inputs: Sequence[Input], predictor: Predictor, show: Show) -> Iterator[Counted]:
    def on_frame(done: int, seconds: float) -> None:
        show(Update("Counting", done, len(inputs), f"{inputs[done].file.name}, at {seconds:.0f} s"))

    counter = load_counter(str(model))
    for done, one in enumerate(inputs):
        yield predictor(counter, one, partial(on_frame, done))
        show(Update("Counting", done + 1, len(inputs)))


def _suits_a_cluster(inputs: Sequence[Input], outputs: Sequence[Location]) -> bool:
    """The job is large, every node can reach its files, and a cluster is running."""
    size = sum(LARGE_JOB // 4 if is_video(one.file.name) else 1 for one in inputs)
    if size < LARGE_JOB or not all(place.remote for place in (*(one.file for one in inputs), *outputs)):
        return False
    if not find_spec("ray"):
        return False
    from ifckt_ray.on_ray.cluster import running_address

    return running_address() is not None


def _check_table(table: Location) -> None:
    """``--csv frames/*.jpg`` would otherwise overwrite the first frame, and ``--csv counts.csv`` someone's labels."""
    table.parent.check_writable()
    if table.is_file() and table.read(limit=len(_HEADER)) not in (b"", _HEADER):
        raise UserError(f"--csv: {table} exists, and predict did not write it. Give a file such as predicted.csv.")
    if not table.remote and os.path.isdir(table.uri):
        raise UserError(f"--csv: {table} is a folder. Give a file such as {table / 'predicted.csv'}.")
