"""Adds up the time and the disk that each part of a rehearsal takes, and what it skips."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch

Amount = np.ndarray
"""[2]: seconds, and bytes on disk."""
CLOCK: Callable[[], float] = time.perf_counter
"""A benchmark on a loaded machine sets this to the CPU's time."""


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.parts: dict[str, Amount] = defaultdict(lambda: np.zeros(2))
        self._folder, self._own_seconds = folder, 0.0
        self._open: list[tuple[str, float]] = []
        self._booked = self._now()

    @contextmanager
    def part(self, name: str, workers: float = 1) -> Iterator[None]:
        """Book the block under `name`, except for the parts within it. So many `workers` will share its time."""
        self._book()
        self._open.append((name, workers))
        try:
            yield
        finally:
            self._book()
            self._open.pop()

    @contextmanager
    def measure(self) -> Iterator[Amount]:
        """Yield an array that holds the block's amount once it has ended."""
        amount, before = np.zeros(2), self._now()
        yield amount
        amount += self._now() - before

    def add(self, amount: Amount) -> None:
        """Book skipped work in the current part."""
        name, workers = self._open[-1]
        self.parts[name] += amount / (workers, 1)

    def _book(self) -> None:
        before, self._booked = self._booked, self._now()
        if self._open:
            self.add(self._booked - before)

    def _now(self) -> Amount:
        """Read the clock, which stands still while the folder is measured."""
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        started = CLOCK()
        size = sum(file.stat().st_size for file in self._folder.rglob("*") if file.is_file())
        now = np.array([started - self._own_seconds, size])
        self._own_seconds += CLOCK() - started
        return now


def typical(samples: list[Amount]) -> Amount:
    """Return the mean without the first sample, which also pays for loading and for choosing kernels."""
    return np.mean(samples[1:] or samples, axis=0)
