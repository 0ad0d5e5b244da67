"""Measures the first seconds of a live `predict`, and says how many cores its cameras and its rate need."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median_low
from typing import NamedTuple

from ifckt_ray.data.live import Watch
from ifckt_ray.utils import log, number_of
from ifckt_ray.utils.threads import usable_cores

MEASURED_SECONDS = 4.0
"""How long after the first count the need is stated. It spans two of most cameras' key frames."""
FULL = 0.9
"""The share of the cores above which frames are likely to be dropped."""
MANY_DROPPED = 0.25


class Need(NamedTuple):
    cameras: int
    fps: float
    decoding: float
    """The cores that reading and decoding all cameras takes."""
    count_seconds: float
    """The CPU time of one count."""

    @property
    def counting(self) -> float:
        return self.cameras * self.fps * self.count_seconds

    def fits(self, cores: float) -> bool:
        return self.decoding + self.counting <= FULL * cores

    def describe(self, cores: float) -> str:
        return (
            f"Counting {number_of(self.cameras, 'camera')} at --fps {self.fps:g} needs about "
            f"{_rounded(self.decoding + self.counting)} cores: {_rounded(self.decoding)} to decode, and "
            f"{_rounded(self.counting)} to count. This machine has {cores:.3g}."
        )

    def cures(self, cores: float, is_light: bool, in_torch: bool) -> list[str]:
        """List what would help. A faster model is named only if counting is a good part of the need."""
        room = FULL * cores - self.decoding  # decoding may get cheaper at a lower rate too, but need not
        lower = f"--fps {_rounded_down(self.fps * room / self.counting):g}" if room > 0 else "a lower --fps"
        cures = [f"give {lower}"]
        if self.decoding > self.counting / 4:
            cures.append("give the URL of each camera's sub-stream, which has fewer pixels")
        if self.counting > self.decoding / 4 and not is_light:
            cures.append("count with a faster model: `ifckt adapt RUN preset=edge output=FOLDER`, exported as ONNX")
        elif self.counting > self.decoding / 4 and in_torch:
            cures.append("count without torch, with the ONNX file that `ifckt export` writes")
        return cures


class Capacity:
    """It only reads clocks while the cameras are counted, so it delays nothing."""

    def __init__(self, watch: Watch, fps: float, threads: int, is_light: bool) -> None:
        """`threads` is how many frames are counted at once."""
        self._watch, self._fps, self._threads, self._is_light = watch, fps, threads, is_light
        self._count_seconds: list[float] = []
        self._due, self._is_said = math.inf, False

    @contextmanager
    def measuring(self) -> Iterator[None]:
        """Enclose the counting of one frame, on the thread that does it."""
        start = self._cpu_seconds()
        yield
        if not self._is_said:
            self._count_seconds.append(max(1e-6, self._cpu_seconds() - start))
            self._due = min(self._due, time.monotonic() + MEASURED_SECONDS)

    def say_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self.say()

    def say(self) -> None:
        """State the need, unless that is done, or no live camera has been counted."""
        if self._is_said or not self._count_seconds or not (load := self._watch.load()):
            return
        self._is_said = True
        typical = median_low(self._count_seconds)  # the first count also sets things up
        need, cores = Need(load.cameras, self._fps, load.cores, typical), usable_cores()
        if not need.fits(cores):
            cures = ", or ".join(need.cures(cores, self._is_light, in_torch="torch" in sys.modules))
            log.warning(f"{need.describe(cores)} So frames may be dropped. To keep up, {cures}.")
        elif load.dropped > MANY_DROPPED and time.monotonic() >= self._due:
            log.warning(
                f"{need.describe(cores)} Yet {load.dropped:.0%} of the frames so far were dropped. "
                "End other programs that keep the machine busy, or give a lower --fps."
            )
        else:
            log.info(need.describe(cores))

    def _cpu_seconds(self) -> float:
        """One frame at a time is counted on the engine's own threads, so then take the process without the cameras."""
        return time.thread_time() if self._threads > 1 else time.process_time() - self._watch.cpu_seconds()


def _rounded_down(rate: float) -> float:
    unit = 10.0 ** math.floor(math.log10(rate))
    return unit * math.floor(rate / unit)


def _rounded(cores: float) -> str:
    return f"{max(cores, 0.01):.{2 if cores < 1 else 1 if cores < 10 else 0}f}"
