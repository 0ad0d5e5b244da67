"""Twelve live 720p H.264 cameras at a count a second each: the cores, the dropped frames and the memory of `predict`.

    python -m benchmarks.live MODEL.onnx FOLDER

`benchmarks.footage` makes FOLDER, and `mediamtx` must be on the PATH. It serves the cameras on 127.0.0.1, and they copy
a file's packets to it. The server and the cameras share the two cores with `predict`.
"""

import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import psutil
import typer

from benchmarks.footage import ENCODINGS, LIVE
from tests.cameras import RtspServer

SETTLING_SECONDS = 8
"""The cores are measured from this long after the start of `predict`, when all cameras are connected."""


def publish(video: Path, url: str, delay: float, done: threading.Event) -> None:
    with av.open(str(video)) as source, av.open(url, "w", "rtsp", {"rtsp_transport": "tcp"}) as output:
        track, start = output.add_stream_from_template(source.streams.video[0]), time.monotonic() + delay
        output.start_encoding()
        for packet in source.demux(video=0):
            if packet.dts is None or done.wait(start + float(packet.dts * packet.time_base) - time.monotonic()):
                break
            packet.stream = track
            output.mux(packet)


def watched(command: list[str], seconds: int) -> tuple[float, float]:
    """Return the cores that a command uses once it has settled, and its peak memory in MB."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        time.sleep(SETTLING_SECONDS)
        used = psutil.Process(process.pid).cpu_times
        before, start = sum(used()[:2]), time.monotonic()
        time.sleep(seconds - SETTLING_SECONDS)
        cores = (sum(used()[:2]) - before) / (time.monotonic() - start)
        peak = int(Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    if process.returncode:
        raise typer.Exit(1)
    return cores, peak


def main(model: Path, folder: Path, cameras: int = 12, seconds: int = 60) -> None:
    if not SETTLING_SECONDS < seconds <= (longest := ENCODINGS[LIVE].seconds - 2 * SETTLING_SECONDS):
        raise typer.BadParameter(f"--seconds must be from {SETTLING_SECONDS + 1} to {longest}.")
    os.environ.pop("OMP_NUM_THREADS", None)
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-2:])
    names, done = [f"camera{number}" for number in range(cameras)], threading.Event()
    with TemporaryDirectory() as work, RtspServer(Path(work)) as server, ThreadPoolExecutor(cameras) as publishers:
        for number, name in enumerate(names):  # real cameras do not send their key frames at the same moment
            delay = ENCODINGS[LIVE].key_seconds * number / cameras
            publishers.submit(publish, folder / LIVE, f"rtsp://127.0.0.1:{server.port}/{name}", delay, done)
        command = [sys.executable, "-m", "ifckt_ray", "predict", str(model), *map(server.url, names)]
        try:
            time.sleep(1)
            cores, peak = watched([*command, f"--duration={seconds}", f"--csv={work}/a.csv"], seconds)
        finally:
            done.set()
        rows = Path(work, "a.csv").read_text().splitlines()
    dropped = sum(max(0, seconds - sum(f"/{name}," in row for row in rows)) for name in names)
    print(
        f"{cameras} cameras: {cores:.2f} cores, {dropped} of {cameras * seconds} frames dropped, {peak:.0f} MB at most"
    )


if __name__ == "__main__":
    typer.run(main)
