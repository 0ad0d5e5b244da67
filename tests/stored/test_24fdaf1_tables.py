"""The tables and the pages that `predict` of 24fdaf1 wrote go on whole."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from ifckt_ray.inference.rows import AFTER_ZONES
from ifckt_ray.model.file import open_model
from ifckt_ray.runs.outputs import mark_of
from ifckt_ray.utils import Location
from tests.cameras import HttpCamera, endless
from tests.stored.make import ROOT

RELEASE = "24fdaf1"
NEW_CELLS = dict.fromkeys(AFTER_ZONES, "")


def rows_of(file):
    return list(csv.DictReader(Path(file).read_text().splitlines()))


def name_of(model):
    return open_model(Location.of(model)).sha256[:12]


@pytest.fixture(autouse=True)
def in_place(stored, monkeypatch):
    """As if the files had been written here. Receipts hold absolute paths, and a page's mark is a digest of one."""
    monkeypatch.chdir(stored)
    for name in ("files", "live"):
        receipt, page = Path(f".{name}.csv.receipt"), Path(f"{name}.html")
        settings = json.loads(receipt.read_text().splitlines()[0])["settings"]
        receipt.write_text(receipt.read_text().replace(f"{ROOT}/", f"{stored}/"))
        marks = (mark_of("predict --report", root / f"{name}.csv", settings) for root in (ROOT, stored))
        page.write_text(page.read_text().replace(*marks))


@pytest.fixture
def watch(ifckt):
    with HttpCamera(endless) as camera:
        options = "--csv", "live.csv", "--duration", 0.1, "--json"
        yield lambda model, *more: ifckt("predict", model, "footage/0.png", f"gate={camera.url}", *options, *more)


def test_a_table_of_files_keeps_the_rows_and_the_ranges_of_files_that_are_gone(ifckt):
    old, model = rows_of("files.csv"), "calibrated.safetensors"
    Path("footage/clip.mov").unlink()
    options = "--zones", "zones.yaml", "--csv", "files.csv", "--report", "files.html"
    assert ifckt("predict", model, "footage", *options).status == 0
    rows = rows_of("files.csv")
    assert list(rows[0]) == [*old[0], *AFTER_ZONES] and len(rows) == len(old)
    assert rows[:3] == [row | NEW_CELLS | {"model": name_of(model), "status": "ok"} for row in old[2:]]
    assert "5 frames" in Path("files.html").read_text() and not Path("files.1.html").exists()


def test_a_live_table_goes_on_and_its_rows_get_their_model(watch):
    old, page = rows_of("live.csv"), Path("live.html").read_bytes()
    _, new = watch("run", "--report", "live.html").json()
    rows = rows_of("live.csv")
    assert (
        rows[1:-1] == [row | NEW_CELLS | {"model": name_of("run")} for row in old[1:]]
        and rows[-1]["time"] == new["time"]
    )
    assert f"{len(old) + 1} frames" in Path("live.html").read_text() and Path("live.1.html").read_bytes() == page


def test_a_new_model_appends_and_each_row_says_which_counted_it(watch):
    watch("run")
    old, model = rows_of("live.csv"), "calibrated.safetensors"
    for _ in range(2):
        assert watch(model, "--report", "live.html").status == 0
    rows = rows_of("live.csv")
    assert list(rows[0]) == ["path", "count", "seconds", "low", "high", "camera", "time", *AFTER_ZONES]
    assert [row for row in rows if row["model"] == name_of("run")] == [row | {"low": "", "high": ""} for row in old]
    new = [(row["camera"], bool(row["high"])) for row in rows if row["model"] == name_of(model)]
    assert new == [("footage", True), ("gate", True), ("gate", True)]
    page = Path("live.html").read_text()
    assert f"{name_of(model)} from" in page and f"{len(old) + 2} frames" in page


def test_replace_replaces_only_the_rows_of_files(watch):
    old = rows_of("live.csv")
    watch("calibrated.safetensors", "--replace")
    photo, *kept, _ = rows_of("live.csv")
    assert photo["high"] and kept == [row | {"low": "", "high": ""} | NEW_CELLS for row in old[1:]]


def test_a_live_table_that_began_without_a_header_after_a_rotation_gets_one(watch):
    old = rows_of("live.csv")
    shutil.move("live.csv", "rotated.csv")
    Path("live.csv").write_text("".join(Path("rotated.csv").read_text().splitlines(keepends=True)[2:]))
    assert watch("calibrated.safetensors").status == 0
    assert rows_of("live.csv")[1:-1] == [row | {"low": "", "high": ""} | NEW_CELLS for row in old[1:]]


def test_a_column_that_the_user_named_status_keeps_its_cells(watch):
    header, *lines = Path("live.csv").read_text().splitlines()
    Path("live.csv").write_text("".join([f"{header},status\n", *(f"{line},checked\n" for line in lines)]))
    assert watch("run").status == 0
    rows = rows_of("live.csv")
    assert [row["my status"] for row in rows] == ["checked"] * len(lines) + [""] and rows[-1]["status"] == "ok"
