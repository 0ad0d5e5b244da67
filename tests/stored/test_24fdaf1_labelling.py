"""What the labelling page of 24fdaf1 saved, or left in the browser, opens in today's page."""

import shutil

import pytest

from tests.commands.label.conftest import open_page  # noqa: F401
from tests.commands.label.driver import labels_in

RELEASE = "24fdaf1"


def test_its_folder_gets_todays_page_which_loads_and_saves_every_label(stored, open_page, ifckt):  # noqa: F811
    out = stored / "labels"
    before, text = labels_in(out), (out / "points.csv").read_text()
    assert ifckt("label", stored / "run", stored / "dusk", out, "--frames", 12, "--val", 9).status == 0
    tab = open_page(out)
    assert "Loaded 12 done frames" in tab.load(text) and tab.save() == before and len(before) == 12


def test_its_saved_file_and_its_work_in_the_browser_are_taken_up(stored, open_page, ifckt):  # noqa: F811
    out = stored / "labels"
    (out / "points.csv").unlink()
    old = open_page(out)
    box = old.page.locator("canvas").bounding_box()
    middle = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    at_middle = [pytest.approx([96, 64], abs=0.5)]
    for keys in (["Enter"], []):  # a frame that is done, and one that is begun
        old.button("Clear")
        old.mouse.click(*middle)
        old.press(*keys)
    saved = old.save()
    assert saved == {"train/0001.png": at_middle} and old.page.locator("#unsaved").is_hidden()
    text = (out / "points.csv").read_text()
    old.page.close()

    assert ifckt("label", stored / "run", stored / "dusk", out, "--frames", 12, "--val", 9).status == 0
    new = open_page(out)
    assert (new.text("name"), new.text("count")) == ("train/0008.png", "1 head")
    assert new.page.locator("#unsaved").is_visible()  # the old file lacks the draft
    new.press("Enter")
    assert new.save() == saved | {"train/0008.png": at_middle}

    elsewhere = open_page(shutil.copytree(out, stored / "elsewhere"))
    assert "Loaded 1 done frame " in elsewhere.load(text) and elsewhere.save() == saved
    assert (elsewhere.folder / "points.csv").read_text() == text != (out / "points.csv").read_text()
