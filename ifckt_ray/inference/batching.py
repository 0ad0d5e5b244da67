"""Gathers the tiles that several threads want counted into batches, since a GPU counts those much faster."""

import threading
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np

from ifckt_ray.inference.engines import Engine
from ifckt_ray.utils.memory import lacks_memory


class _Request(NamedTuple):
    pixels: np.ndarray
    density: Future[np.ndarray]


class Batcher:
    """No tile waits for a batch to fill. A batch is what has arrived while the engine counted the one before."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._batch_size = engine, engine.batch_size
        self._changed = threading.Condition()
        """Guards the attributes below."""
        self._waiting: list[_Request] = []
        self._is_counting = False

    def density(self, pixels: np.ndarray) -> np.ndarray:
        """Return what `Engine.density` does. The threads that call this take turns to count for all."""
        own = _Request(pixels, Future())
        with self._changed:
            self._waiting.append(own)
        while batch := self._next_batch(own):
            try:
                self._count(batch)
            finally:
                with self._changed:
                    self._waiting = [one for one in self._waiting if not one.density.done()]
                    self._is_counting = False
                    self._changed.notify_all()
        return own.density.result()

    def _next_batch(self, own: _Request) -> list[_Request]:
        """Wait for the engine, and return the oldest tiles of one shape. Return none once `own` has been counted."""
        with self._changed:
            self._changed.wait_for(lambda: own.density.done() or not self._is_counting)
            if own.density.done():
                return []
            self._is_counting, shape = True, self._waiting[0].pixels.shape
            return [one for one in self._waiting if one.pixels.shape == shape][: self._batch_size]

    def _count(self, batch: list[_Request]) -> None:
        try:
            densities = self._engine.densities(np.stack([one.pixels for one in batch]))
        except Exception as error:
            if lacks_memory(error) and len(batch) > 1:
                self._batch_size = len(batch) // 2  # the tiles still wait, and are counted in smaller batches
                return
            for one in batch:
                one.density.set_exception(error)
        else:
            for one, density in zip(batch, densities, strict=True):
                one.density.set_result(density)
