"""The page from the history is the page of the same rows."""

import re
from datetime import UTC, datetime

import numpy as np
import pytest

from ifckt_ray.inference.history import History
from ifckt_ray.inference.page import history, timeline
from ifckt_ray.inference.page.render import CountsPage
from ifckt_ray.utils import Location
from tests.cameras import HttpCamera, endless
from tests.helpers import film
from tests.inference.sinks.conftest import frame

START = datetime(2025, 10, 6, tzinfo=UTC).timestamp()


def stored(file, frames):
    written = History(Location.of(file))
    for one in frames:
        written.add(one)
    written.close()
    return file


def frames_on(page):
    return int(re.search(r"([\d,]+) frames?\.", page.read_text())[1].replace(",", ""))


@pytest.mark.parametrize("period", [0.5, 7, 100, 700])
def test_sums_of_intervals_give_the_page_that_the_rows_give(tmp_path, monkeypatch, period):
    for module in (timeline, history):
        monkeypatch.setattr(module, "MAX_BINS", 100)
    counts, frames = np.random.default_rng(0).integers(0, 4000, (700, 2)) / 16, []
    for number, (people, front) in enumerate(counts.tolist()):
        at, status = START + period * number, "dark" if 200 < number < 300 else "ok"
        hall = frame("hall", people, status, at, **{'"front"': front})
        changes = {"range": (people - 1, people + 2), "model": "new"} if number > 500 else {}
        frames += [hall._replace(reading=hall.reading._replace(**changes)), frame("foyer", front, at=at)]
    direct, summed = CountsPage([], None), CountsPage([], None)
    direct.add(one.entry for one in frames)
    direct.live_mark = None
    history.fill(summed, Location.of(stored(tmp_path / "a.db", frames)))
    assert summed.render({}).splitlines() == direct.render({}).splitlines()


def test_report_shows_a_week(ifckt, tmp_path):
    db = stored(tmp_path / "counts.db", [frame("hall", day, at=START + 86400 * day) for day in range(20)])
    assert ifckt("report", db).status == 0 and frames_on(page := tmp_path / "counts.html") == 7
    assert "<td>16.0</td>" in page.read_text()  # the mean of the last seven
    assert ifckt("report", db, "--since=2025-10-07T00:00Z").status == 0 and "<td>4.0</td>" in page.read_text()
    assert ifckt("report", db, "--since=2025-01-01", "--until=2026-01-01").status == 0 and frames_on(page) == 20
    assert "no row" in ifckt("report", db, "--until=2020-01-01").refusal() and frames_on(page) == 20
    assert "--since takes a day" in ifckt("report", db, "--since=Monday").refusal()
    (tmp_path / "mine.html").write_text("mine")
    assert "--replace" in ifckt("report", db, "--output", tmp_path / "mine.html").refusal()
    assert "is none" in ifckt("report", tmp_path, "--since=2025-01-01").refusal()


def test_the_page_of_predict_goes_on_after_a_restart_and_has_each_row_once(ifckt, model, tmp_path):
    video, page = film(tmp_path / f"{datetime.now():%Y-%m-%d_%H-%M-%S}.mov", [0, 1000]), tmp_path / "a.html"
    with HttpCamera(endless) as camera:
        command = "predict", model, video, f"hall={camera.url}", "--duration=0.1", "--db", tmp_path / "a.db"
        for live_rows in (1, 2):
            assert ifckt(*command, "--report", page).status == 0 and frames_on(page) == 2 + live_rows
    assert list(tmp_path.glob("*.html")) == [page]
