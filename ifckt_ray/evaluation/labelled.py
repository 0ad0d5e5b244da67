"""MAE and RMSE on a labelled split. True counts come from the labels, never from sums of maps."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from ifckt_ray.data.ingest.raw import RawData
from ifckt_ray.data.ingest.writer import open_data, write_data_set
from ifckt_ray.data.shards import LabelledImages
from ifckt_ray.inference.counter import Counter
from ifckt_ray.utils import Location, Update, UserError, log, progress


class Errors(NamedTuple):
    images: int
    mae: float
    """With `scenes`, the unweighted mean of the scenes' MAEs."""
    rmse: float
    """The paper calls this MSE."""
    scenes: dict[str, float] | None = None
    """The MAE of each scene, if the data set is scored by scene."""


def count_errors(predicted: np.ndarray, true: np.ndarray) -> Errors:
    errors = np.asarray(predicted, dtype=np.float64) - true
    return Errors(len(errors), float(np.abs(errors).mean()), float(np.sqrt(np.square(errors).mean())))


def evaluate(
    counter: Counter, data: Location, split: str | None = None, options: Mapping[str, str] | None = None
) -> Errors:
    """Return the counter's errors on `split`. The default is `test`, or the only split if there is just one."""
    by_scene: dict[str | None, list[tuple[float, int]]] = {}
    with _labelled_images(data, split, options) as images, progress() as show:
        for index in range(len(images)):
            predicted = counter.count(images.image(index), images.region(index))
            by_scene.setdefault(images.scene(index), []).append((predicted, images.count(index)))
            show(Update("Evaluating", index + 1, len(images)))
    errors = count_errors(*np.concatenate(list(by_scene.values())).T)
    scenes = {scene: count_errors(*np.array(counts).T).mae for scene, counts in by_scene.items() if scene}
    return errors._replace(mae=float(np.mean(list(scenes.values()))), scenes=scenes) if scenes else errors


@contextmanager
def _labelled_images(root: Location, split: str | None, options: Mapping[str, str] | None) -> Iterator[LabelledImages]:
    data = open_data(root, options=options)
    chosen = split or (next(iter(data.splits)) if len(data.splits) == 1 else "test")
    if chosen not in data.splits:
        raise UserError(f"{root} has no {chosen} split. Choose with --split: {', '.join(data.splits)}.")
    with TemporaryDirectory() as scratch:
        shards = Location.of(scratch) if isinstance(data, RawData) else root
        manifest = write_data_set(data.only([chosen]), shards) if isinstance(data, RawData) else data
        if not manifest.splits[chosen].labelled:
            raise UserError(f"{root} has no labels in its {chosen} split. To count without them, use predict.")
        extent = "within their regions" if manifest.splits[chosen].regions else "whole"
        log.info(" ".join([f"Counting the {chosen} images {extent}.", *map("=".join, manifest.options.items())]))
        yield LabelledImages.of(shards, manifest.splits[chosen])
