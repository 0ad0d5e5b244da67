"""Measures the first seconds of a live `predict`, and says how many cores its cameras and its rate need."""

import math
import sys
import time
from typing import NamedTuple

from ifckt_ray.data.live import Watch
from ifckt_ray.utils import log, number_of
from ifckt_ray.utils.threads import usable_cores

MEASURED_SECONDS = 4.0
"""How long after the first count the need is stated. It spans two of most cameras' key frames."""
FULL = 0.9
"""The share of the cores above which frames are likely to be dropped."""


class Need(NamedTuple):
    cameras: int
    fps: float
    decoding: float
    """The cores that reading and decoding all cameras takes."""
    count_seconds: float
    """The CPU time of one count, with its outputs."""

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

    def __init__(self, watch: Watch, fps: float, is_light: bool) -> None:
        self._watch, self._fps, self._is_light = watch, fps, is_light
        self._spent = [self._spent_on_counts()]
        """The CPU time before the first count, and after each one."""
        self._due: float | None = None
        self._is_said = False

    def note_count(self) -> None:
        if not self._is_said:
            self._spent.append(self._spent_on_counts())
            self._due = self._due or time.monotonic() + MEASURED_SECONDS

    def say_if_due(self) -> None:
        if self._due and time.monotonic() >= self._due:
            self.say()

    def say(self) -> None:
        """State the need, unless that is done, or no live camera has been counted."""
        cameras, decoding = self._watch.decoding_load()
        if self._is_said or not cameras or not self._due:
            return
        self._is_said = True
        spent = self._spent[1:] if len(self._spent) > 2 else self._spent  # the first count also sets things up
        need, cores = Need(cameras, self._fps, decoding, (spent[-1] - spent[0]) / (len(spent) - 1)), usable_cores()
        if need.fits(cores):
            log.info(need.describe(cores))
        else:
            cures = ", or ".join(need.cures(cores, self._is_light, in_torch="torch" in sys.modules))
            log.warning(f"{need.describe(cores)} So frames may be dropped. To keep up, {cures}.")

    def _spent_on_counts(self) -> float:
        """An engine has threads of its own, so take the time of the whole process, less that of the cameras."""
        return time.process_time() - self._watch.cpu_seconds()


def _rounded_down(rate: float) -> float:
    unit = 10.0 ** math.floor(math.log10(rate))
    return unit * math.floor(rate / unit)


def _rounded(cores: float) -> str:
    return f"{max(cores, 0.01):.{2 if cores < 1 else 1 if cores < 10 else 0}f}"
