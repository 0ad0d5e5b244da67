"""What Ray adds to each further trial of a `smoke` search, and how a search's memory grows with its trials.

    python -m benchmarks.trials WORK

Each search is a process of its own, one trial at a time. The times are those of its ``study.log``.
"""

import subprocess
import sys
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import NamedTuple

import optuna
import psutil
import typer
from optuna.storages.journal import JournalFileBackend, JournalStorage

from ifckt_ray.data.synthetic import DAY, DUSK, write_scenes
from ifckt_ray.utils import Location

SETTINGS = ("preset=smoke", "search.concurrent=1", "search.early_stopping=false", "score.unadapted=false")


class Measured(NamedTuple):
    seconds: float
    """The median time from the end of one trial to the end of the next."""
    gib: float
    """The peak of all processes together, with shared pages counted once."""


def search(work: Path, runtime: str, trials: int) -> Measured:
    output, peak = work / f"{runtime}-{trials}", 0
    paths = [f"source={work / 'day'}", f"target={work / 'dusk'}", f"output={output}"]
    command = [sys.executable, "-m", "ifckt_ray", "--quiet", "tune", *SETTINGS, *paths]
    with psutil.Popen([*command, f"runtime={runtime}", f"search.trials={trials}"], stdout=subprocess.DEVNULL) as driver:
        while driver.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(one.memory_full_info().pss for one in (driver, *driver.children(recursive=True))))
            time.sleep(3)
    study = optuna.load_study(study_name="ifckt", storage=JournalStorage(JournalFileBackend(f"{output}/study.log")))
    ends = [trial.datetime_complete.timestamp() for trial in study.trials if trial.datetime_complete]
    assert len(ends) == trials
    return Measured(median(later - earlier for earlier, later in pairwise(ends)), peak / 2**30)


def main(work: Path, trials: int = 3) -> None:
    """Search with `trials` and with ten times as many, without Ray and with it in turn. WORK must be new."""
    work.mkdir(parents=True)
    write_scenes(Location.of(work / "day"), DAY, {"train": 12}, seed=1)
    write_scenes(Location.of(work / "dusk"), DUSK, {"train": 8}, seed=2)
    for number in (trials, 10 * trials):
        local, on_ray = search(work, "local", number), search(work, "ray", number)
        print(
            f"{number} trials: {local.seconds:.1f} s a further trial and {local.gib:.2f} GiB locally; "
            f"{on_ray.seconds:.1f} s and {on_ray.gib:.2f} GiB on Ray",
            flush=True,
        )


if __name__ == "__main__":
    typer.run(main)
