"""`predict --report`."""

import json
import re
from datetime import datetime, timedelta

import numpy as np
import pytest

from benchmarks.counting import write_week
from ifckt_ray import Counter
from ifckt_ray.inference.rows import Reading
from ifckt_ray.report.counts import gallery, timeline
from ifckt_ray.report.counts.timeline import Timeline
from tests.helpers import film, picture

NASTY = "<img src=x onerror=alert(1)>"


@pytest.fixture
def site(tmp_path):
    """A camera with a gap from 08:03 to 08:30, a video without a clock time, and photos without one."""
    for minute in (0, 1, 2, 3, 30, 31):
        picture(tmp_path / f"site/{NASTY}/20240506_08{minute:02}00.png", seed=minute)
    film(tmp_path / "site/gate.mov", range(0, 4000, 1000))
    picture(tmp_path / "site/photos/a.png")
    (tmp_path / "zones.yaml").write_text(json.dumps({"</script>door": [[0, 0], [32, 0], [32, 48]]}))
    return tmp_path / "site"


@pytest.fixture
def predict(ifckt, finished, site, tmp_path):
    options = f"--zones={tmp_path}/zones.yaml", f"--report={tmp_path}/a.html", "--json"
    return lambda *more: ifckt("predict", finished.output, site, *options, *more)


@pytest.fixture
def open_report(browser):
    """Open a page at a width. It may not ask for another file, log an error, or scroll sideways."""
    context, problems = browser.new_context(), []
    context.on("weberror", lambda event: problems.append(event.error.message))
    context.on("console", lambda message: message.type == "error" and problems.append(message.text))
    context.on("request", lambda request: request.is_navigation_request() or problems.append(request.url))

    def open_at(file, width):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(file.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield open_at
    context.close()
    assert not [problem for problem in problems if not problem.startswith("data:")]


@pytest.mark.parametrize("width", [1200, 360])
def test_the_page_shows_counts_peaks_and_gaps_and_names_stay_text(predict, open_report, tmp_path, width):
    rows = [row for row in predict().json() if row["camera"] == NASTY]
    page, peak = open_report(tmp_path / "a.html", width), max(rows, key=lambda row: row["count"])
    assert page.locator("h2").all_inner_texts() == [NASTY, "gate", "photos"]
    section = page.locator("section").first
    assert (
        f"{peak['count']:.1f}\n{peak['time'][:19].replace('T', ' ')}"
        in section.locator("figcaption").first.inner_text()
    )
    assert section.locator("img").evaluate_all("all => all.map(one => one.naturalWidth)") == [560] * 3
    assert section.locator(".line").first.get_attribute("d").count("M") == 2 and page.locator(".gap").count() == 1
    assert "2024-05-06 08:03:00 to 2024-05-06 08:30:00: 27 minutes" in section.locator("details").text_content()
    section.locator(".chart").press("ArrowRight")
    door = rows[0]["zones"]["</script>door"]
    expected = f"2024-05-06 08:00:00 · Whole frame: {rows[0]['count']:.1f} · </script>door: {door:.1f}"
    assert section.locator(".readout").inner_text() == expected
    section.locator(".chart").hover()
    assert "No frames" in section.locator(".readout").inner_text()


def test_a_week_of_a_calibrated_camera_has_ranges_and_one_gap(open_report, tmp_path):
    write_week(tmp_path / "a.html", step=120, cameras=1)
    page = open_report(tmp_path / "a.html", 360)
    assert page.locator(".range").get_attribute("d").count("Z") == 2 and page.locator(".gap").count() == 1
    assert "the mean of 5 minutes" in page.inner_text("section") and (tmp_path / "a.html").stat().st_size < 600_000
    page.locator(".chart").press("ArrowRight")
    assert re.search(r"Whole frame: [\d.]+ \([\d.]+ to [\d.]+\), at most", page.inner_text(".readout"))


def test_a_camera_without_a_range_has_none_in_its_rows_table_and_chart(predict, open_report, tmp_path, monkeypatch):
    def with_range(counter, image, roi, camera):
        return estimate(counter, image, roi)._replace(range=(0.5, 77.0) if camera == "gate" else None)

    estimate = Counter.estimate
    monkeypatch.setattr(Counter, "estimate", with_range)
    rows = predict("--csv", tmp_path / "a.csv").json()
    assert {(row["camera"], row.get("high")) for row in rows} == {(NASTY, None), ("gate", 77), ("photos", None)}
    assert predict("--csv", tmp_path / "a.csv").json() == rows
    sections = open_report(tmp_path / "a.html", 1200).locator("section").all()
    assert [section.locator(".range").count() for section in sections] == [0, 1, 0]
    assert ["(0.5 to 77.0)" in section.inner_text() for section in sections] == [False, True, False]


def test_a_page_from_a_finished_table_counts_only_the_frames_that_it_shows(predict, tmp_path, monkeypatch):
    rows, page = predict("--csv", tmp_path / "a.csv").json(), (tmp_path / "a.html").read_text()
    counted, density = [], Counter.density
    monkeypatch.setattr(Counter, "density", lambda *given: counted.append(1) or density(*given))
    monkeypatch.setattr(gallery, "HEAT_SAMPLE", 1)
    assert predict("--csv", tmp_path / "a.csv").json() == rows and len(counted) <= 7 < len(rows)
    again = (tmp_path / "a.html").read_text()
    assert again.count("<img") == page.count("<img") == 9 and "of the 6 frames" in again
    assert re.findall(r' d="(.*?)"', again) == re.findall(r' d="(.*?)"', page)


def test_a_page_replaces_only_its_own(predict, ifckt, finished, site, tmp_path):
    assert predict().status == predict().status == 0
    assert "--replace" in ifckt("predict", finished.output, site / "photos", "--report", tmp_path / "a.html").refusal()
    assert "its own file" in predict("--csv", tmp_path / "a.html", "--replace").refusal()
    (tmp_path / "a.html").write_text("mine")
    assert "--replace" in predict().refusal() and (tmp_path / "a.html").read_text() == "mine"


def test_bins_are_few_and_keep_the_mean_and_the_peak_in_any_order(monkeypatch):
    monkeypatch.setattr(timeline, "MAX_BINS", 50)
    rng, line = np.random.default_rng(0), Timeline("clock")
    people = rng.random(3000)
    for n in rng.permutation(3000).tolist():
        time = datetime(2024, 5, 6) + timedelta(seconds=n + 7200 * (n >= 1500))
        line.add(str(n), Reading(people[n], None, time.isoformat(), {}))
    morning, noon = line.stretches()
    assert (line.width, len(morning), len(noon)) == (60, 25, 25) and line.peaks[None].path == str(people.argmax())
    assert [one.mean() for one in morning + noon] == pytest.approx(people.reshape(50, 60).mean(1))


def test_no_hour_comes_twice_when_the_clocks_go_back():
    clock = timeline.WallClock()
    times = [clock(Reading(1, None, f"2024-10-27T02:30:00+0{offset}:00", {})).time for offset in (2, 1)]
    assert times == ["2024-10-27T02:30:00", "2024-10-27T03:30:00"]
