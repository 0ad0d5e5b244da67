"""Counting many files: finding them, and naming their density maps."""

import collections
import io
import os
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ifckt_ray.console import Update, progress
from ifckt_ray.data.images import is_clutter, is_image
from ifckt_ray.errors import UserError
from ifckt_ray.inference.counter import Counter
from ifckt_ray.runs.tables import to_csv
from ifckt_ray.storage import Location


@dataclass
class Predictions:
    counts: dict[str, float] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)


def find_images(inputs: Sequence[str]) -> list[str]:
    """The files given and the images in the folders given, each once, spelled as the user spelled them."""
    found: dict[Location, str] = {}
    for given in inputs:
        place = Location.of(given).reach()
        if place.is_file():
            found.setdefault(place, given)
            continue
        names = [name for name in place.files() if is_image(name) and not is_clutter(name)]
        if not names:
            raise UserError(f"{given} does not exist or holds no images. Check the path.")
        for name in names:
            found.setdefault(place / name, posixpath.join(given, name))
    return list(found.values())


def predict(
    counter: Counter, paths: Sequence[str], table: Location | None = None, maps: Location | None = None
) -> Predictions:
    """Count every image that can be read. Write the counts to the CSV file `table`, the maps under `maps`."""
    if table is not None:
        _check_table(table)
    if maps is not None:
        maps.check_writable()
    predictions = Predictions()
    with progress() as show:
        for done, (path, map_name) in enumerate(zip(paths, map_names(paths), strict=True), start=1):
            try:
                density = counter.density(path)
            except UserError as error:
                predictions.failures.append(str(error))
            else:
                predictions.counts[path] = float(density.sum(dtype=np.float64))
                if maps is not None:
                    content = io.BytesIO()
                    np.save(content, density)
                    (maps / map_name).write(content.getvalue())
            show(Update("Counting", done, len(paths)))
    if table is not None:
        table.write(to_csv(("path", "count"), predictions.counts.items()))
    return predictions


def _check_table(table: Location) -> None:
    """``--csv frames/*.jpg`` would otherwise overwrite the first frame."""
    table.parent.check_writable()
    if is_image(table.name) or table.name.lower() == "points.csv" or table.name.endswith(".safetensors"):
        raise UserError(f"--csv: {table} is the name of an input. Give a file such as counts.csv.")
    if not table.remote and os.path.isdir(table.uri):
        raise UserError(f"--csv: {table} is a folder. Give a file such as {table / 'counts.csv'}.")


def map_names(paths: Sequence[str]) -> list[str]:
    """Each image's path from the folder that all share, ending in ``.npy``. Names that clash keep their suffix."""
    whole = ["/" + Location.of(path).uri.replace("://", "/").lstrip("/") for path in paths]
    shared = posixpath.commonpath([posixpath.dirname(path) for path in whole])
    names = [posixpath.relpath(path, shared) for path in whole]
    stems = [posixpath.splitext(name)[0] for name in names]
    uses = collections.Counter(name.casefold() for name in stems + names)
    return [f"{stem if uses[stem.casefold()] == 1 else name}.npy" for stem, name in zip(stems, names, strict=True)]
