"""Live rows cannot be counted again, so nothing that happens to their table or their page loses them."""

import codecs
import csv
import errno
import io
import os
import re
from contextlib import closing

import pytest

from ifckt_ray import Counter
from ifckt_ray.data import live
from ifckt_ray.inference import mirror
from ifckt_ray.inference.rows import AFTER_ZONES
from ifckt_ray.inference.sinks import table
from ifckt_ray.utils import Location, UserError, storage
from tests.cameras import HttpCamera, endless
from tests.helpers import contents, picture

pytestmark = pytest.mark.long

FRAMES = 5


def rows_of(file):
    text = Location.of(file).read().decode("utf-8-sig", "replace")
    return list(csv.DictReader(io.StringIO(text, newline="")))


def times(rows):
    return [row["time"] for row in rows if row.get("time")]


def saved(rows, encoding="utf-8", **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode(encoding)


@pytest.fixture(scope="module")
def camera():
    with HttpCamera(endless) as camera:
        yield camera


@pytest.fixture
def watch(ifckt, finished, camera, tmp_path, monkeypatch):
    """Count a photo and `FRAMES` live frames. `before` has functions to call ahead of the frames with those numbers."""
    picture(tmp_path / "in/a.png")
    monkeypatch.setattr(table, "SETTLING_SECONDS", 0.01)
    monkeypatch.setattr(mirror, "LEAST_SECONDS_BETWEEN_UPLOADS", 0)
    monkeypatch.setattr(mirror, "SENDING_SHARE", 1e9)
    polls = live.Watch.polls

    def run(*options, before=None, name="gate"):
        def first_shots(*given):
            with closing(polls(*given)) as endless_polls:
                for number, shot in zip(range(FRAMES), filter(None, endless_polls), strict=False):
                    (before or {}).get(number, lambda: None)()
                    yield shot

        monkeypatch.setattr(live.Watch, "polls", first_shots)
        inputs = tmp_path / "in", f"{name}={camera.url}"
        return ifckt("predict", finished.output, *inputs, "--fps=20", "--json", *options)

    return run


@pytest.fixture(params=["local", "s3"])
def folder(request, tmp_path):
    return Location.of(request.getfixturevalue("s3") if request.param == "s3" else tmp_path)


def test_a_table_that_is_rotated_goes_on_as_a_new_one(watch, folder):
    def rotate():
        (folder / "old.csv").write(file.read())
        file.remove()

    file = folder / "a.csv"
    printed = times(watch("--csv", file, before={2: rotate}).json())
    assert (times(rows_of(folder.uri + "/old.csv")), times(rows_of(file.uri))) == (printed[:2], printed[2:])


def test_a_table_that_is_emptied_in_place_gets_its_header_again(watch, tmp_path):
    printed = times(watch("--csv", file := tmp_path / "a.csv", before={2: lambda: os.truncate(file, 0)}).json())
    assert times(rows_of(file)) == printed[2:]


def test_rows_that_arrive_while_an_editor_has_the_table_open_are_put_back(watch, folder):
    def save():
        photo, _deleted, kept = opened
        file.write(saved([row | {"note": "mine"} for row in (photo, kept)], "utf-8-sig"))

    file, opened = folder / "a.csv", []
    printed = times(watch("--csv", file, before={2: lambda: opened.extend(rows_of(file.uri)), 4: save}).json())
    rows = rows_of(file.uri)
    assert times(rows) == printed[1:] and [row["note"] for row in rows] == ["mine", "mine", "", "", ""]
    assert file.read().startswith(codecs.BOM_UTF8 + b"path,count,seconds,camera,time,model,status,raw_count,note\r\n")


def test_an_editor_that_saves_after_the_command_has_ended_loses_nothing(watch, ifckt, finished, tmp_path):
    file = tmp_path / "a.csv"
    printed, opened = watch("--csv", file).json(), file.read_bytes()
    printed += watch("--csv", file).json()
    file.write_bytes(opened)
    assert "They are put back" in ifckt("predict", finished.output, tmp_path / "in", "--csv", file).err
    assert times(rows_of(file)) == times(printed) and len(rows_of(file)) == 1 + 2 * FRAMES


def test_a_table_that_is_saved_over_by_something_else_is_written_again(watch, tmp_path):
    file = tmp_path / "a.csv"
    printed = watch("--csv", file, before={2: lambda: file.write_bytes(b"PK\x03\x04 a workbook")}).json()
    assert times(rows_of(file)) == times(printed)
    assert [aside.read_bytes() for aside in tmp_path.glob("a.csv.*")] == [b"PK\x03\x04 a workbook"]


def rounded(rows, point="."):
    return [row | {"count": f"{float(row['count']):.2f}".replace(".", point)} for row in rows]


RESAVES = {
    "a byte-order mark": lambda rows: saved(rows, "utf-8-sig"),
    "other line ends, and none at the end": lambda rows: saved(rows, lineterminator="\n").rstrip(),
    "quotes and rounding": lambda rows: saved(rounded(rows), quoting=csv.QUOTE_ALL),
    "semicolons and decimal commas": lambda rows: saved(rounded(rows, ","), delimiter=";"),
    "Unicode text": lambda rows: saved(rows, "utf-16", delimiter="\t"),
    "a note in Latin-1": lambda rows: saved([row | {"note": "fête"} for row in rows], "latin-1"),
    "an index": lambda rows: saved([{"": number} | row for number, row in enumerate(rows)]),
}


@pytest.mark.parametrize("resave", RESAVES)
def test_a_renamed_table_that_a_spreadsheet_has_saved_goes_on(watch, tmp_path, resave):
    printed = watch("--csv", tmp_path / "a.csv").json()
    (file := tmp_path / "b.csv").write_bytes(content := RESAVES[resave](rows_of(tmp_path / "a.csv")))
    printed += watch("--csv", file, "--report", tmp_path / "a.html").json()[1:]
    rows = rows_of(file)
    assert [row["time"] for row in rows] == ["", *times(printed)]
    assert [float(row["count"]) for row in rows] == pytest.approx([row["count"] for row in printed], abs=0.005)
    assert file.read_bytes().count(b"f\xeate") == content.count(b"f\xeate")
    assert f"{1 + 2 * FRAMES} frames" in (tmp_path / "a.html").read_text()


@pytest.mark.parametrize("replace", [[], ["--replace"]])
def test_other_settings_and_cameras_add_to_the_table(watch, tmp_path, replace):
    file, zones = tmp_path / "a.csv", tmp_path / "zones.yaml"
    zones.write_text("left: [[0, 0], [32, 0], [32, 48]]")
    watch("--csv", file, "--zones", zones)
    first = rows_of(file)
    zones.write_text("right: [[32, 0], [64, 0], [64, 48]]")
    outcome = watch("--csv", file, "--zones", zones, "--fps=10", *replace, name="hall")
    rows = rows_of(file)
    assert list(rows[0]) == ["path", "count", "seconds", "camera", "time", "left", "right", *AFTER_ZONES]
    assert rows[1 : 1 + FRAMES] == [row | {"right": ""} for row in first[1:]]
    assert times(rows[1 + FRAMES :]) == times(outcome.json()) and len(rows) == 1 + 2 * FRAMES


def test_not_even_replace_erases_live_rows_that_cannot_be_read(watch, tmp_path):
    watch("--csv", file := tmp_path / "a.csv")
    file.write_bytes(content := file.read_bytes().replace(b"path,count", b"Source,People").replace(b",", b", "))
    message = watch("--csv", file, "--replace").refusal()
    assert "--replace" not in message and "path and count" in message and file.read_bytes() == content


def test_a_total_that_the_user_added_stays_in_the_table_and_off_the_page(watch, tmp_path):
    watch("--csv", file := tmp_path / "a.csv")
    file.write_bytes(file.read_bytes() + b"Total,99\r\n")
    watch("--csv", file, "--report", tmp_path / "a.html")
    assert b"Total,99" in file.read_bytes() and f"{1 + 2 * FRAMES} frames" in (tmp_path / "a.html").read_text()


def test_no_other_output_replaces_a_live_table(watch, ifckt, finished, scenes, tmp_path):
    watch("--csv", file := tmp_path / "a.csv")
    whole = file.read_bytes()
    for command, *given in (("evaluate", scenes / "dusk", "--csv"), ("predict", tmp_path / "in", "--report")):
        message = ifckt(command, finished.output, *given, file, "--replace").refusal()
        assert "live cameras" in message and "--replace" not in message and file.read_bytes() == whole


def test_a_live_row_that_was_cut_in_the_middle_is_finished(watch, ifckt, finished, tmp_path):
    watch("--csv", file := tmp_path / "a.csv")
    whole = file.read_bytes()
    for cut in (5, 60, len(whole.splitlines()[-1])):
        file.write_bytes(whole[:-cut])
        assert ifckt("predict", finished.output, tmp_path / "in", "--fps=20", "--csv", file).status == 0
        assert file.read_bytes() == whole


def test_a_page_of_live_counts_is_kept_unless_the_new_one_has_them(watch, tmp_path):
    def frames():
        pages = sorted(tmp_path.glob("a*.html"))
        return {page.name: int(re.search(r"(\d+) frames", page.read_text())[1]) for page in pages}

    page, file = ("--report", tmp_path / "a.html"), ("--csv", tmp_path / "a.csv")
    for options in (page, (*page, "--replace"), (*page, *file), (*page, *file)):
        assert watch(*options).status == 0
    assert frames() == {"a.1.html": 1 + FRAMES, "a.2.html": 1 + FRAMES, "a.html": 1 + 2 * FRAMES}


@pytest.fixture
def outage(monkeypatch):
    """While `outage.on` is set, every request to S3 fails as it does at the end of its retries."""

    def filesystem(place):
        if place.remote and outage.on:
            raise UserError(f"{place}: the S3 endpoint does not answer.")
        return working(place)

    outage, working = lambda: setattr(outage, "on", True), Location._filesystem.fget
    outage.on = False
    monkeypatch.setattr(Location, "_filesystem", property(filesystem))
    return outage


@pytest.mark.parametrize("ending", ["an error", "a kill", "a rotation", "another machine's rows"])
def test_rows_that_s3_did_not_get_are_sent_by_the_next_command(
    watch, ifckt, finished, s3, outage, tmp_path, monkeypatch, ending
):
    file, state = Location.of(s3) / "a.csv", tmp_path / "state"
    monkeypatch.setenv("XDG_STATE_HOME", str(state))
    monkeypatch.setattr("ifckt_ray.runs.lease._has_ended", lambda holder: True)
    with monkeypatch.context() as patch:
        if ending == "a kill":
            patch.setattr(table.TableSink, "close", lambda self: None)
        outcome = watch("--csv", file, before={2: outage})
    if ending != "a kill":
        assert re.search(rf"Error: .*The rows are kept in {state}/.*/a\.csv\. The next", outcome.refusal())
    outage.on, expected = False, times(outcome._replace(status=0).json())
    assert times(rows_of(file.uri)) == expected[:2]
    if ending == "a rotation":
        file.remove()
        del expected[:2]
    if ending == "another machine's rows":
        with monkeypatch.context() as patch:
            patch.setenv("XDG_STATE_HOME", str(tmp_path / "elsewhere"))
            expected[2:2] = times(watch("--csv", file).json())
    assert ifckt("predict", finished.output, tmp_path / "in", "--csv", file).status == 0
    assert times(rows_of(file.uri)) == expected and not contents(state)


def test_a_live_page_that_s3_did_not_get_is_kept(watch, s3, outage):
    message = watch("--report", f"{s3}/a.html", before={2: outage}).refusal()
    assert f"{1 + FRAMES} frames" in Location.of(re.search(r"kept as (.*\.html)", message)[1]).read_text()


def test_rows_of_files_that_s3_did_not_get_are_not_counted_again(ifckt, finished, s3, outage, tmp_path, monkeypatch):
    monkeypatch.setattr("ifckt_ray.runs.lease._has_ended", lambda holder: True)
    for seed in range(3):
        picture(tmp_path / f"{seed}.png", seed=seed)
    command, estimate = ("predict", finished.output, tmp_path, "--csv", f"{s3}/a.csv"), Counter.estimate
    monkeypatch.setattr(Counter, "estimate", lambda *given: outage() or estimate(*given))
    assert "The rows are kept" in ifckt(*command).refusal()
    outage.on = False
    monkeypatch.setattr(Counter, "estimate", None)
    assert ifckt(*command).status == 0 and len(rows_of(f"{s3}/a.csv")) == 3


def test_a_full_disk_under_the_table_names_the_table(watch, tmp_path, monkeypatch):
    def full(*given):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def fill():
        monkeypatch.setattr(os, "fsync", full)
        monkeypatch.setattr(storage, "open", full, raising=False)

    message = watch("--csv", tmp_path / "a.csv", "--report", tmp_path / "a.html", before={2: fill}).refusal()
    error = message.rpartition("Error:")[2]
    assert f"{tmp_path}/a.csv" in error and "No space left" in error and "a.html" not in error
    assert (tmp_path / "a.csv").read_text().count("http://") == 2
