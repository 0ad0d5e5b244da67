"""A simulated term of twelve cameras: the memory of `predict`'s outputs, the rows after faults, and a week's page.

    python -m benchmarks.term WORK

`mosquitto` must be on the PATH, and WORK needs 3 GB. Made-up readings go to the real sinks of ``--db``, ``--metrics``
and ``--mqtt``; no frame is decoded or counted. One process writes nearly all of the term, and meanwhile the broker is
stopped and started. To save time, it commits many rows at once, and publishes only some. The last rows are written one
by one, as `predict` does, by processes that are killed. If WORK already has the history, only the page is made.
"""

import json
import multiprocessing
import os
import random
import resource
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

import psutil
import typer

from ifckt_ray.data.clock import iso
from ifckt_ray.inference.inputs import Input
from ifckt_ray.inference.predict import CountedFrame
from ifckt_ray.inference.readings import PredictOptions, Readings
from ifckt_ray.inference.rows import Reading, Status
from ifckt_ray.inference.sinks.database import DatabaseSink
from ifckt_ray.inference.sinks.metrics import MetricsSink
from ifckt_ray.inference.sinks.mqtt import MqttSink
from ifckt_ray.inference.site import Site
from ifckt_ray.utils import Location
from tests.dashboards import PASSWORD, Mosquitto, fetch
from tests.inference.toy_engine import ToyEngine
from tests.services import free_ports

CAMERAS, PERIOD, START = 12, 10, datetime(2025, 9, 1, tzinfo=UTC).timestamp()
ROWS_A_DAY = CAMERAS * 86400 // PERIOD
ROWS_A_COMMIT, PUBLISHED_ROUNDS = 2400, 200
"""In the long run: the rows of a commit, and that every so manyth frame of a camera is published."""
KILLS, ROWS_A_KILL = 20, 2400
PLACE = Location("rtsp://127.0.0.1:9/stream2")
INPUTS = [Input(PLACE.uri, PLACE, PLACE, None, True, f"hall-{number}") for number in range(CAMERAS)]
PROCESSES = multiprocessing.get_context("forkserver")


class HurriedSink(DatabaseSink):
    def commit(self) -> None:
        if len(self.history.waiting) >= ROWS_A_COMMIT:
            super().commit()


def people_in(row: int) -> float:
    return row * 7919 % 10007 / 97


@lru_cache(1)
def moment(frame: int) -> tuple[str, Status]:
    """Return the time of each camera's nth frame, and its status: the halls are dark for four hours a night."""
    at = datetime.fromtimestamp(START + PERIOD * frame, UTC)
    return iso(at), "dark" if at.hour < 4 else "ok"


def write(work: Path, options: PredictOptions, done: Any, last: int, is_hurried: bool) -> None:
    """Write the rows from `done` on. It is raised after each, where `predict` would print the row."""
    engine: Any = ToyEngine(Location.of(work / "toy"))
    readings = Readings([], options, engine, Site.read(Location.of(work / "site.yaml")))
    with (
        MetricsSink(readings) as metrics,
        (HurriedSink if is_hurried else DatabaseSink)(readings) as database,
        MqttSink(readings) as mqtt,
    ):
        for row in range(done.value, last):
            (frame, camera), people = divmod(row, CAMERAS), people_in(row)
            (at, status), zones = moment(frame), {"front": people / 3, "back": 2 * people / 3}
            event = CountedFrame(INPUTS[camera], Reading(people, PERIOD * frame, at, zones, None, "a" * 12, status))
            metrics.write(event)
            database.write(event)
            if not is_hurried or frame % PUBLISHED_ROUNDS == 0:
                mqtt.write(event)
            done.value = row + 1


def reach(process: Any, done: Any, row: float) -> None:
    while done.value < row:
        if not process.is_alive():
            raise RuntimeError("The writing process has ended early.")
        time.sleep(0.05)


def long_run(work: Path, options: PredictOptions, broker: Mosquitto, done: Any, last: int) -> None:
    (process := PROCESSES.Process(target=write, args=(work, options, done, last, True))).start()
    watched, before = psutil.Process(process.pid), (0, 0.0)
    for tenth in range(1, 10):
        reach(process, done, last * tenth / 10)
        served = fetch(options.metrics, "/metrics").count("\nifckt_status{")
        now = done.value, sum(watched.cpu_times()[:2])
        cost = 1e6 * (now[1] - before[1]) / (now[0] - before[0])
        print(f"{now[0]:,} rows: {watched.memory_info().rss / 1e6:.1f} MB, {cost:.1f} µs a row, {served} statuses")
        before = now
        if tenth == 4:
            broker.close()
        elif tenth == 6:
            broker.start()
            messages = broker.enter_context(broker.subscriber("ifckt/hall-0/state"))
    process.join()
    times = [json.loads(text)["time"] for _, text in messages]
    print(f"After the outage, one camera sent {len(times):,} counts. In order and once: {times == sorted(set(times))}")


def killed_runs(work: Path, options: PredictOptions, done: Any, rows: int) -> None:
    chance = random.Random(0)
    for left in range(KILLS, -1, -1):
        (process := PROCESSES.Process(target=write, args=(work, options, done, rows, False))).start()
        if left:
            reach(process, done, max(done.value + 1, rows - ROWS_A_KILL * (left + chance.random())))
            process.kill()
        process.join()


def check(history: Path, rows: int) -> None:
    """Compare every stored row with the one that was written."""
    row = f"(CAST(unix_time - {START} AS INTEGER) / {PERIOD} * {CAMERAS} + CAST(substr(camera, 6) AS INTEGER))"
    is_right = f"ifnull(count, raw_count) = {row} * 7919 % 10007 / 97.0 AND {row} BETWEEN 0 AND {rows - 1}"
    with closing(sqlite3.connect(history)) as connection:
        stored, right = connection.execute(f"SELECT count(*), sum({is_right}) FROM counts").fetchone()
        (distinct,) = connection.execute(
            "SELECT count(*) FROM (SELECT DISTINCT unix_time, camera FROM counts)"
        ).fetchone()
    print(f"{rows:,} rows written: {rows - distinct} lost, {stored - distinct} doubled, {stored - right} wrong")
    print(f"The history takes {history.stat().st_size / 1e9:.2f} GB")


def page(history: Path, days: float) -> float:
    """Return the CPU time of `ifckt report` for the first days of the history, with the start of its process."""
    until, before = datetime.fromtimestamp(START + 86400 * days, UTC), resource.getrusage(resource.RUSAGE_CHILDREN)
    period = "--since", datetime.fromtimestamp(START, UTC).isoformat(), "--until", until.isoformat()
    subprocess.run([sys.executable, "-m", "ifckt_ray", "report", str(history), *period], check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])


def main(work: Path, days: int = 107) -> None:
    work.mkdir(parents=True, exist_ok=True)
    history, rows = work / "counts.db", days * ROWS_A_DAY
    if not history.exists():
        os.environ["MQTT_PASSWORD"] = PASSWORD
        PROCESSES.set_forkserver_preload(["ifckt_ray.inference.sinks", "tests.dashboards"])
        halves = {"front": [[0, 0.5], [1, 0.5], [1, 1], [0, 1]], "back": [[0, 0], [1, 0], [1, 0.5], [0, 0.5]]}
        cameras = {one.camera: {"url": PLACE.uri, "capacity": 100, "zones": halves} for one in INPUTS}
        (work / "site.yaml").write_text(json.dumps({"cameras": cameras}))
        (work / "toy").write_text(json.dumps({"max_size": 256}))
        with Mosquitto(work) as broker:
            options = PredictOptions(db=Location.of(history), metrics=str(free_ports(1)[0]), mqtt=broker.url)
            done = PROCESSES.RawValue("q", 0)
            long_run(work, options, broker, done, rows - (KILLS + 1) * ROWS_A_KILL)
            killed_runs(work, options, done, rows)
        check(history, rows)
    hour, week = page(history, 1 / 24), page(history, 7)
    print(f"A week's page: {week:.1f} seconds of CPU time, {week / hour:.1f} times as long as an hour's")


if __name__ == "__main__":
    typer.run(main)
