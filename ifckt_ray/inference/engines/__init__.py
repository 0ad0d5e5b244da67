"""Engines turn pixels into density, with NumPy arrays on both sides. Nothing above them needs torch."""

import pkgutil
from collections.abc import Callable, Collection
from pathlib import PurePath
from typing import Protocol, Self

import numpy as np

from ifckt_ray.model.counting_spec import CountingSpec
from ifckt_ray.runs.models import find_model
from ifckt_ray.utils import Location, log
from ifckt_ray.utils.install import missing_packages

ENGINES = {
    ".safetensors": "ifckt_ray.inference.engines.pytorch:load",
    ".onnx": "ifckt_ray.inference.engines.onnx:load",
}
"""For each suffix of a model file, the function that loads it as an `Engine`. It is imported when it is needed."""


class Engine(Protocol):
    """A model that can run. Until `to` is called, it can be pickled, so that Ray can send it to other machines."""

    spec: CountingSpec
    sha256: str
    """The digest of all that decides a count."""
    seen: Collection[str]
    """The fingerprints of the images whose labels trained, chose or calibrated the model."""

    @property
    def batch_size(self) -> int:
        """How many tiles are best counted in one call of `densities`: 1 on a CPU, and more on a GPU."""

    def to(self, device: str | None, warn: Callable[[str], None] = log.warning, threads: int | None = None) -> Self:
        """Move to the named device, or raise `UserError`. Without a name, choose the fastest device that works.

        `threads` is how many threads of a CPU work on one tile. By default, there is one for each core.
        """

    def density(self, pixels: np.ndarray) -> np.ndarray:
        """Return the people in each cell of `spec.stride` pixels of a tile, which is RGB, uint8, [height, width, 3].

        Several threads may call this at once. The pixels may be read-only.
        """

    def densities(self, batch: np.ndarray) -> np.ndarray:
        """Return the `density` of each tile in a batch [B, height, width, 3]. It is called only if `batch_size` > 1."""

    def resize(self, pixels: np.ndarray, height: int, width: int) -> np.ndarray:
        """Resize an image as the model expects. This is called only to enlarge, and not for a light model."""


def open_engine(model: Location) -> Engine:
    """Load a model file, or the winner of a run or a search. A file of an unknown suffix is read as safetensors."""
    file = find_model(model)
    with missing_packages(str(file), "The light install counts only with the .onnx file that `ifckt export` writes."):
        load = pkgutil.resolve_name(ENGINES.get(PurePath(file.name).suffix.lower(), ENGINES[".safetensors"]))
    return load(file)
