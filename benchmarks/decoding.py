"""From a 1080p H.264 file to CSV rows at one frame a second, against FFmpeg decoding the file alone.

    python -m benchmarks.decoding MODEL.onnx FOLDER

`benchmarks.footage` makes FOLDER. Each side is a process of its own, and its start is timed too. The sides take turns,
on one core and then on two. FFmpeg decodes on as many threads as it has cores, and converts nothing.
"""

import os
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer

from benchmarks.footage import FILES

FFMPEG = """
import sys, av
with av.open(sys.argv[1]) as video:
    video.streams.video[0].thread_type = "AUTO"
    for frame in video.decode(video=0):
        pass
"""


def timed(*arguments: object) -> tuple[float, float]:
    """Return the seconds that a Python program takes on the clock, and in CPU time."""

    def clocks() -> np.ndarray:
        return np.array([time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])])

    start = clocks()
    subprocess.run([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, check=True)
    return tuple(clocks() - start)


def counted(model: Path, video: Path) -> tuple[float, float]:
    with TemporaryDirectory() as folder:
        seconds = timed("-m", "ifckt_ray", "predict", model, video, "--csv", table := Path(folder, "a.csv"), "--quiet")
        assert table.read_bytes().count(b"\n") == 1 + FILES[video.name].seconds
    return seconds


def main(model: Path, folder: Path, turns: int = 2) -> None:
    os.environ.pop("OMP_NUM_THREADS", None)
    cores = sorted(os.sched_getaffinity(0))
    for number in (1, 2):
        os.sched_setaffinity(0, cores[-number:])
        for name in FILES:
            pairs = [(timed("-c", FFMPEG, folder / name), counted(model, folder / name)) for _ in range(turns)]
            (ffmpeg, ffmpeg_cpu), (ours, our_cpu) = np.median(pairs, axis=0)
            print(
                f"{name} on {number} of the cores: FFmpeg {ffmpeg:.1f} s, predict {ours:.1f} s, {ours / ffmpeg:.2f} "
                f"times. In CPU time {ffmpeg_cpu:.1f} s and {our_cpu:.1f} s, {our_cpu / ffmpeg_cpu:.2f} times",
                flush=True,
            )


if __name__ == "__main__":
    typer.run(main)
