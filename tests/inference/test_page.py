"""`predict --report`."""

import json
import re
import sys
import time
from datetime import datetime, timedelta

import numpy as np
import pytest

from benchmarks.counting import write_week
from ifckt_ray import Counter
from ifckt_ray.data.drawing import encoded
from ifckt_ray.inference.page import gallery, timeline
from ifckt_ray.inference.page.clock import PageClock, time_at
from ifckt_ray.inference.page.render import CountsPage
from ifckt_ray.inference.page.timeline import Timeline
from ifckt_ray.inference.predict import Sketch
from ifckt_ray.inference.rows import Reading
from ifckt_ray.inference.sinks import page as page_sink
from ifckt_ray.inference.zones import Zone
from tests.cameras import LOGIN, HttpCamera, endless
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
    assert f"</script>door: {peak['zones']['</script>door']:.1f}" in section.locator("figcaption").first.inner_text()
    assert section.locator("polygon title").all_text_contents() == ["</script>door"] * 3
    assert "as the cameras gave them, with no zone" in page.inner_text("p")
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
    mean = r"2024-05-06 00:00:00 to 00:04:00, mean of 3 frames · Whole frame: [\d.]+ \([\d.]+ to [\d.]+\), at most"
    assert re.match(mean, page.inner_text(".readout"))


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
    counted, estimate = [], Counter.estimate
    monkeypatch.setattr(Counter, "estimate", lambda *given: counted.append(1) or estimate(*given))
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
        at = datetime(2024, 5, 6) + timedelta(seconds=n + 7200 * (n >= 1500))
        line.add(str(n), Reading(people[n], None, at.isoformat(), {}), PageClock().position(at.isoformat()))
    morning, noon = line.stretches()
    assert (line.width, len(morning), len(noon)) == (60, 25, 25) and line.peaks[None].path == str(people.argmax())
    assert [one.mean() for one in morning + noon] == pytest.approx(people.reshape(50, 60).mean(1))


def test_no_hour_comes_twice_when_the_clocks_go_back():
    clock = PageClock()
    times = [time_at(clock.position(f"2024-10-27T02:30:00+0{offset}:00")).isoformat() for offset in (2, 1)]
    assert times == ["2024-10-27T02:30:00", "2024-10-27T03:30:00"]


@pytest.fixture
def show(open_report, tmp_path):
    """Open the page of some (camera, time) pairs."""

    def show(*frames):
        page = CountsPage([], None)
        page.add(("a.mp4", camera, Reading(1, None, at, {})) for camera, at in frames)
        (tmp_path / "a.html").write_text(page.render({}))
        return open_report(tmp_path / "a.html", 1200)

    return show


def spans(page):
    return [json.loads(text)["span"] for text in page.locator("section script").all_text_contents()]


def test_times_in_utc_are_shown_in_a_zone_that_is_named(show, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        page = show(("a", "2024-05-06T08:00:00+00:00"), ("b", "2024-05-06T10:30:00+02:00"))
    time.tzset()
    assert re.match(r"2024-05-06 17:00:00 to 2024-05-06 17:30:00\. .* Times are in UTC\+09:00\.", page.inner_text("p"))


def test_cameras_share_an_axis_unless_their_footage_is_days_apart(show):
    whole_day = [("cam10", f"2024-05-06T{hour:02}:00:00") for hour in range(24)]
    page = show(
        *whole_day, ("cam2", "2024-05-06T08:00:00"), ("cam2", "2024-05-06T08:01:00"), ("old", "2020-01-01T08:00")
    )
    short, long, old = spans(page)
    assert page.locator("h2").all_inner_texts() == ["cam2", "cam10", "old"] and short == long != old
    assert [section.locator(".gap").count() for section in page.locator("section").all()] == [2, 0, 0]


def test_images_without_a_time_are_charted_in_natural_order(ifckt, finished, open_report, tmp_path):
    for number in (1, 2, 10):
        picture(tmp_path / f"in/{number}.png", (64 + 32 * number, 48), seed=number)
    rows = ifckt("predict", finished.output, tmp_path / "in", "--report", tmp_path / "a.html", "--json").json()
    counts = [round(row["count"], 1) for row in sorted(rows, key=lambda row: len(row["path"]))]
    data = json.loads(open_report(tmp_path / "a.html", 1200).text_content("section script"))
    assert data["series"] == [[None, counts]] and len(set(counts)) == 3


def test_a_damaged_video_is_named_also_when_its_rows_come_from_the_table(predict, site, open_report, tmp_path):
    whole = film(tmp_path / "whole.mkv", range(0, 30_000, 1000)).read_bytes()
    (site / "cut.mkv").write_bytes(whole[: len(whole) // 2])
    (site / "raw.mjpeg").write_bytes(encoded(picture()) * 3)
    for _ in range(2):
        predict("--csv", tmp_path / "a.csv").refusal()
        cut, raw = open_report(tmp_path / "a.html", 360).locator(".problems li").all_inner_texts()
        assert "cut.mkv: it breaks off" in cut and "raw.mjpeg is a raw stream" in raw


def test_a_live_page_is_written_while_cameras_are_down_and_names_them(
    ifckt, finished, open_report, tmp_path, monkeypatch
):
    def remember(sink, text):
        written.append(text)
        write(sink, text)

    written, write, file = [], page_sink.PageSink._store, tmp_path / "a.html"
    monkeypatch.setattr(page_sink, "REFRESH_SECONDS", 0.3)
    monkeypatch.setattr(page_sink, "LEAST_REFRESH_SECONDS", 0.3)
    monkeypatch.setattr(page_sink.PageSink, "_store", remember)
    dying = HttpCamera(lambda link, number: link.send_error(503) if number else link.film(8))
    with dying, HttpCamera(endless) as working:
        locked = f"locked={working.url.replace(LOGIN, 'viewer:wrong')}"
        ifckt("predict", finished.output, f"dying={dying.url}", locked, "--duration=2", "--fps=10", "--report", file)
        assert sum("503" in text or "5XX" in text for text in written[:-1]) >= 2
        cameras = f"dying={dying.url}", locked, f"working={working.url}"
        dying.answered.clear()
        ifckt("predict", finished.output, *cameras, "--duration=2", "--fps=10", "--report", file)
    page = open_report(file, 360)
    down, refused = page.locator(".problems li").all_inner_texts()
    assert re.match("dying: .*Its last frame is of", down) and re.match("locked: .*refused the user name", refused)
    assert page.locator("tr").last.inner_text().split() == ["locked", "No", "frames"] and "wrong" not in page.content()
    (start, end), other = spans(page)
    gaps = json.loads(page.locator("section script").first.text_content())["gaps"]
    assert [start, end] == other and gaps[-1][1] - gaps[-1][0] > 1 and "location.reload" not in page.content()


def test_an_open_page_reloads_until_the_command_has_ended(browser, tmp_path):
    counts, file, page = CountsPage([], None, live_fps=1), tmp_path / "a.html", browser.new_page()
    file.write_text(counts.render({"gate": "It is off."}, is_running=True))
    page.clock.install()
    page.goto(f"{file.as_uri()}#camera-1")
    counts.add([("rtsp://gate", "gate", Reading(3, 0, datetime.now().astimezone().isoformat(), {}))])
    file.write_text(counts.render({"gate": ""}))
    with page.expect_navigation():
        page.clock.fast_forward(20_000)
    assert page.locator("h2").all_inner_texts() == ["gate"] and "reload" not in page.inner_text("body")
    page.close()


def test_the_work_and_the_size_of_a_page_grow_linearly_with_its_zones():
    def work(number):
        zones = [Zone(f"zone {n}", ((0, 0), (n + 1, 0), (0, 40))) for n in range(number)]
        sketch = Sketch(encoded(picture(size=(560, 8))), (560, 8), np.zeros((1, 70), np.float32), zones)
        reading = Reading(1, 0.0, None, {zone.name: 1 for zone in zones})
        entries, page, calls = [("a", "a", reading._replace(seconds=n)) for n in range(5)], CountsPage([], None), []
        sys.setprofile(lambda frame, event, result: calls.append(event))
        try:
            gallery.frames_to_show(entries)
            page.add(entries)
            page.see(*entries[0], sketch)
            size = len(page.render({}))
        finally:
            sys.setprofile(None)
        return np.array([len(calls), size])

    work(1)  # imports matplotlib, and compiles the template
    few, more, most = map(work, (10, 40, 70))
    assert (most - more <= 1.05 * (more - few)).all()
