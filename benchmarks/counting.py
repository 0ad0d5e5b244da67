"""How `predict` grows with the number of frames, through a night of a live stream, and in its report.

    python -m benchmarks.counting MODEL WORK

Give a tiny model, such as the smoke preset's, so that what surrounds the model is measured. Times are CPU seconds of
the process. WORK must be new.
"""

import math
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout, suppress
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import psutil
import typer
from PIL import Image
from playwright.sync_api import sync_playwright

from ifckt_ray import cli
from ifckt_ray.data.clock import iso
from ifckt_ray.data.drawing import encoded
from ifckt_ray.inference.page.render import CountsPage
from ifckt_ray.inference.predict import Sketch
from ifckt_ray.inference.rows import Reading
from ifckt_ray.inference.zones import Zone
from ifckt_ray.utils import Location
from tests.cameras import HttpCamera
from tests.helpers import film, picture

ZONES = "left: [[0, 0], [32, 0], [32, 48], [0, 48]]\nright: [[32, 0], [64, 0], [64, 48], [32, 48]]\n"
MONDAY = datetime(2024, 5, 6)


def predict_arguments(model: Path, given: object, outputs: Path) -> list[str]:
    outputs.mkdir(parents=True)
    (outputs / "zones.yaml").write_text(ZONES)
    files = [f"--csv={outputs}/a.csv", f"--report={outputs}/a.html", f"--zones={outputs}/zones.yaml"]
    return ["predict", str(model), str(given), *files, "--quiet"]


def cost(model: Path, work: Path, frames: int) -> tuple[float, float]:
    """Return the CPU seconds and the peak MiB of counting a video. A short one goes first, to pay for the start-up."""
    work.mkdir()
    for length in (10, frames):
        arguments = predict_arguments(
            model, film(work / f"{length}.mp4", range(0, 1000 * length, 1000)), work / str(length)
        )
        start = time.process_time()
        with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere), suppress(SystemExit):
            cli.main(arguments)
    seconds = time.process_time() - start
    assert (work / f"{frames}/a.csv").read_bytes().count(b"\n") == frames + 1
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def growth(model: Path, work: Path, frames: int) -> None:
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        few, many = (pool.submit(cost, model, work / str(length), length).result() for length in (frames, 10 * frames))
    for unit, before, after in zip(("CPU seconds", "MiB"), few, many, strict=True):
        print(f"{frames:,} and {10 * frames:,} frames: {before:.1f} and {after:.1f} {unit}, {after / before:.2f} times")


def night(model: Path, work: Path, frames: int) -> None:
    """Count a fast MJPEG camera that hangs up every 2,000 frames, until the table has so many rows."""
    with HttpCamera(lambda connection, number: connection.film(2000, rate=100)) as camera:
        command = [
            sys.executable,
            "-m",
            "ifckt_ray",
            *predict_arguments(model, camera.url, work / "night"),
            "--fps=1000",
        ]
        process, table = subprocess.Popen(command, stdout=subprocess.DEVNULL), work / "night/a.csv"
        try:
            for tenth in range(1, 11):
                while not table.exists() or table.read_bytes().count(b"\n") < frames * tenth / 10:
                    if process.poll() is not None:
                        raise typer.Exit(1)
                    time.sleep(1)
                watched = psutil.Process(process.pid)
                memory = watched.memory_info()  # leave out the libraries' pages, which the system may evict
                held = f"{(memory.rss - memory.shared) / 2**20:.1f} MiB, {watched.num_fds()} open files"
                print(f"{frames * tenth // 10:,} live frames: {held}, {len(camera.answered)} connections", flush=True)
        finally:
            process.send_signal(signal.SIGINT)
            process.wait()


def write_week(file: Path, step: int, cameras: int = 10) -> None:
    """Write the report of a week with a frame every `step` seconds. The first camera is off on Wednesday morning."""
    report = CountsPage([], 0.9)
    zones = [Zone("platform", ((0, 0), (600, 0), (400, 768), (0, 768)))]
    zones += [Zone("stairs", ((600, 0), (1024, 0), (1024, 768), (400, 768)))]
    rng = np.random.default_rng(0)
    for number in range(cameras):
        grain = np.asarray(picture(size=(560, 420), seed=number)) + rng.normal(0, 8, (420, 560, 3))
        jpeg = encoded(Image.fromarray(grain.clip(0, 255).astype(np.uint8)))
        sketch = Sketch(jpeg, (1024, 768), (rng.random((96, 128)) ** 99 / 2).astype(np.float32), zones)
        busiest = 0.0
        for second in range(0, 7 * 86400, step):
            if number == 0 and 54 <= second / 3600 < 60:
                continue
            rush = sum(math.exp(-((second / 3600 % 24 - hour) ** 2) / 2) for hour in (8.25, 17.5))
            people = float(rng.poisson(5 + (60 + 10 * number) * rush))
            by_zone = {"platform": 0.7 * people, "stairs": 0.3 * people}
            ends = 0.8 * people, 1.2 * people + 2
            reading = Reading(people, second, iso(MONDAY + timedelta(seconds=second)), by_zone, ends)
            report.add([(f"platform-{number}.mp4", f"platform-{number}", reading)])
            if people > busiest:
                report.see(f"platform-{number}.mp4", f"platform-{number}", reading, sketch)
                busiest = people
    Location.of(file).write(report.render({}))


def week(work: Path) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        for step in (300, 30):
            write_week(file := work / f"week-{step}.html", step)
            page = browser.new_page()
            session = page.context.new_cdp_session(page)
            session.send("Performance.enable", {"timeDomain": "threadTicks"})
            page.goto(file.as_uri())
            page.screenshot()
            used = {one["name"]: one["value"] for one in session.send("Performance.getMetrics")["metrics"]}
            size = f"{file.stat().st_size / 1e6:.1f} MB"
            print(f"{10 * 7 * 86400 // step:,} rows: {size}, shown in {used['ProcessTime']:.2f} CPU seconds")


def main(model: Path, work: Path, frames: int = 1000, night_frames: int = 8 * 3600) -> None:
    work.mkdir(parents=True)
    growth(model, work, frames)
    night(model, work, night_frames)
    week(work)


if __name__ == "__main__":
    typer.run(main)
