"""Batches for a GPU, with an engine on the CPU in its place. `tests/engine/test_gpu.py` has the real one."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ifckt_ray.inference.batching import Batcher
from ifckt_ray.inference.counter import Counter
from ifckt_ray.inference.engines import open_engine
from ifckt_ray.inference.engines.pytorch import TorchEngine
from ifckt_ray.utils import Location
from tests.helpers import film, picture


class Doubler:
    """An engine whose first batch ends only when all tiles wait, and which has room for `room` tiles."""

    batch_size = 4

    def __init__(self, room):
        self.room, self.batches, self.go = room, [], threading.Event()

    def densities(self, batch):
        assert self.go.wait(60)
        if len(batch) > self.room or batch.shape[1] > 9:
            raise MemoryError
        self.batches.append(batch.shape[:2])
        return 2 * batch


def counted(engine, heights):
    batcher = Batcher(engine)
    with ThreadPoolExecutor(len(heights)) as pool:
        found = []
        for number, height in enumerate(heights):
            found.append(pool.submit(batcher.density, np.full((height, 1), number)))
            while len(batcher._waiting) <= number:
                time.sleep(0.001)
        engine.go.set()
    return [one.exception() or int(one.result()[0, 0]) for one in found]


def test_tiles_of_one_shape_that_wait_are_counted_together():
    engine = Doubler(room=4)
    assert counted(engine, [1, 2, 3, 2, 2, 2, 2, 3]) == list(range(0, 16, 2))
    assert engine.batches == [(1, 1), (4, 2), (2, 3), (1, 2)]


def test_batches_shrink_until_they_fit_and_only_a_tile_that_never_fits_fails():
    engine = Doubler(room=2)
    *others, last = counted(engine, [1, 2, 2, 2, 2, 10])
    assert others == [0, 2, 4, 6, 8] and isinstance(last, MemoryError) and engine.batches == [(1, 1), (2, 2), (2, 2)]


def test_a_video_and_photos_counted_in_batches_keep_their_counts_and_their_order(finished, tmp_path, monkeypatch):
    film(tmp_path / "gate.mp4", range(0, 12_000, 1000))
    for seed in range(5):
        picture(tmp_path / f"{seed}.png", size=(64, 48 + 16 * (seed % 2)), seed=seed)
    engine = open_engine(Location.of(finished.output)).to("cpu")
    one_by_one, sizes, densities = list(Counter(engine).predict(tmp_path)), [], engine.densities

    def once_others_wait(batch):
        while not sizes and len(counter._count_tile.__self__._waiting) < 4:
            time.sleep(0.001)
        sizes.append(len(batch))
        return densities(batch)

    monkeypatch.setattr(TorchEngine, "batch_size", 4)
    monkeypatch.setattr(engine, "densities", once_others_wait)
    counter = Counter(engine)
    rows = list(counter.predict(tmp_path))
    assert rows == [row | {"count": pytest.approx(row["count"], rel=1e-4)} for row in one_by_one]
    assert sum(sizes) == 17 and 1 < max(sizes) <= 4
