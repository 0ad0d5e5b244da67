"""The page, in headless Chromium."""

import re
import shutil

import numpy as np
import pytest
from PIL import Image

from tests.commands.label.driver import BLUE, DOT, MARKS, RED, SIZE, marked, near


def test_points_are_added_moved_and_removed_at_any_zoom(folder, open_page):
    tab = open_page(folder())
    before = tab.find(RED) - tab.find(BLUE)
    tab.click(RED)
    tab.press("Enter")

    tab.mouse.move(*(held := tab.find(BLUE)))
    tab.mouse.wheel(0, -300)
    tab.pixels()
    assert tab.find(BLUE) == pytest.approx(held, abs=2)
    tab.drag(held - 60, held - (160, 130))
    assert tab.find(BLUE) == pytest.approx(held - (100, 70), abs=2)
    blue = tab.find(BLUE)
    tab.mouse.click(*(blue + 80))
    tab.drag(blue + 80, blue)
    tab.press("Enter")

    assert tab.find(RED) - tab.find(BLUE) == pytest.approx(before, abs=1)
    red, blue = tab.click(RED), tab.click(BLUE)
    tab.mouse.click(*red, button="right")
    tab.mouse.click(*blue, button="right")
    tab.mouse.dblclick(*red)
    tab.mouse.click(*blue)
    tab.mouse.move(*(blue + 1))
    tab.press("Delete", "Enter")
    assert "Every frame is done" in tab.text("message")
    assert tab.save() == {"train/a.png": near(RED), "train/b.png": near(BLUE), "train/c.png": near(RED)}


def test_keys_zoom_pan_and_hide(folder, open_page):
    tab = open_page(folder(guesses=[(60, 40)]))
    middle, red = tab.find(DOT), tab.find(RED)
    tab.press("+")
    assert tab.find(RED) - middle == pytest.approx(1.5 * (red - middle), abs=2)
    tab.press("Shift+ArrowLeft")
    assert tab.find(DOT)[0] > middle[0] + 100
    tab.press("0", "h")
    assert tab.find(RED) == pytest.approx(red) and not (tab.pixels() == DOT).all(2).any()


def test_fingers_tap_and_pinch(folder, open_page):
    tab = open_page(folder())
    red, blue = tab.find(RED), tab.find(BLUE)
    tab.touch([red, red + 50], [red, red + 60])
    assert tab.find(BLUE) - red == pytest.approx(1.2 * (blue - red), abs=3)
    tab.page.touchscreen.tap(*tab.find(BLUE))
    tab.page.get_by_role("button", name="This frame is done").tap()
    assert tab.save() == {"train/a.png": near(BLUE)}


def test_only_done_frames_are_labelled_and_validation_starts_empty(folder, open_page, ifckt):
    out = folder(("a.png", "b.png", "c.png", "d.png"), val=2, guesses=[MARKS[RED]])
    tab = open_page(out)
    tab.button("Save points.csv")
    assert "nothing to save" in tab.text("message") and tab.text("count") == "1 head"
    tab.page.get_by_role("button", name="This frame is done").dblclick()
    tab.button("Yes, they are right")
    tab.button("Next frame")
    assert tab.text("name").startswith("val/") and tab.text("count") == "0 heads"
    tab.press("Enter", "y")
    tab.click(BLUE)
    assert tab.text("progress") == "2 of 4 frames done" and tab.page.locator("#unsaved").is_visible()
    train, val = (min((out / split).iterdir()).name for split in ("train", "val"))
    assert tab.save() == {f"train/{train}": [list(MARKS[RED])], f"val/{val}": []}
    assert tab.page.locator("#unsaved").is_hidden()
    read = ifckt("inspect", out, "--json")
    assert {name: (split["images"], split["heads"]) for name, split in read.json()["splits"].items()} == {
        "train": (2, 1),
        "val": (2, 0),
    }
    assert "1 of 2 val images have no label" in read.err and "label.html" not in read.err


def test_undo_and_redo_go_back_through_frames(folder, open_page):
    tab = open_page(folder(guesses=[MARKS[RED]]))
    tab.click(BLUE)
    tab.press("Enter")
    tab.button("Clear")
    tab.press("Control+z")
    assert (tab.text("name"), tab.text("count")) == ("train/b.png", "1 head")
    tab.press("Control+z", "Control+z")
    assert (tab.text("name"), tab.text("count"), tab.text("progress")) == (
        "train/a.png",
        "1 head",
        "0 of 3 frames done",
    )
    tab.press("Control+y", "Control+Shift+z")
    assert tab.save() == {"train/a.png": near(RED, BLUE)}


def test_work_outlives_a_reload_and_stays_with_its_folder(folder, open_page, tmp_path):
    out = folder()
    tab, twin, other = map(open_page, (out, out, shutil.copytree(out, tmp_path / "the same frames é")))
    tab.click(RED)
    tab.press("Enter")
    tab.click(BLUE)
    twin.page.get_by_text("1 of 3 frames done").wait_for()
    for one in (tab, other):
        one.page.reload()
    assert (other.text("progress"), other.text("count")) == ("0 of 3 frames done", "0 heads")
    other.press("Enter", "y")
    assert other.save() == {"train/a.png": []}
    assert tab.text("name") == "train/b.png"
    tab.press("Enter")
    assert tab.save() == {"train/a.png": near(RED), "train/b.png": near(BLUE)}


def test_a_browser_without_storage_says_so_and_still_saves(folder, open_page):
    tab = open_page(folder(), "Storage.prototype.setItem = () => { throw new Error('full') }")
    assert "cannot keep your work" in tab.text("message")
    tab.press("Escape")
    tab.click(RED)
    tab.press("Enter")
    assert tab.save() == {"train/a.png": near(RED)}


def test_turned_photos_odd_names_and_twin_names_come_back_to_the_pixel(folder, open_page, tmp_path):
    script = "<img src=x onerror=alert(1)><script>alert(2)</script>.png"
    names = ["north/1.png", "south/1.png", script, '=1+1, "a"; b\'s é #%20.png', "deep.tif"]
    exif = Image.Exif()
    exif[0x0112] = 6
    (tmp_path / "frames").mkdir()
    marked().rotate(90, expand=True).save(tmp_path / "frames/phone.jpg", exif=exif, quality=95)
    tab, expected = open_page(folder(names)), {}
    for colour in (RED, BLUE) * 3:
        tab.mouse.click(*tab.find(colour, "Enter" if expected else None))  # as soon as the next frame is drawn
        expected[tab.text("name")] = near(colour)
    tab.press("Enter")
    assert expected.keys() == {f"train/{name}" for name in (*names, "phone.jpg")}
    assert tab.save() == expected
    text = (tab.folder / "points.csv").read_text()
    assert all(re.match('"?train/', row) for row in text.splitlines()[1:])
    assert "Loaded 6 done frames" in tab.load(text) and tab.save() == expected


def test_a_saved_file_is_loaded_whole_or_not_at_all(folder, open_page):
    tab = open_page(folder(guesses=[(5, 5)]))
    clean = "image,x,y\ntrain/a.png,10.5,20\ntrain/a.png,30,5.25\ntrain/c.png,,\n"
    for text, problem in [
        (clean + "train/z.png,1,2", "Line 5: this page has no frame “train/z.png”"),
        (clean + "train/a.png,left,2", "Line 5: x and y"),
        (clean + "train/a.png,3,", "Line 5: x and y"),
        (clean + "train/a.png,3,5,4,5", "Line 5: there are more cells"),
        ("image,x,y,draft_image\ntrain/a.png,1,2\n,,,train/a.png", "Line 3: “train/a.png” is both done and a draft"),
        ("a,b\n1,2", "no header row"),
        ("image,x,y\n", "labels no frame"),
    ]:
        assert problem in tab.load(text) and tab.text("progress") == "0 of 3 frames done"
    spreadsheet = "\ufeffHeads\r\n" + re.sub(r"(\d)\.", r"\1,", clean.replace(",", ";")).replace("\n", "\r\n")
    for text in (clean.replace("30", "3E+01"), spreadsheet):
        assert "Loaded 2 done frames" in tab.load(text)
        assert tab.save() == {"train/a.png": [[10.5, 20], [30, 5.25]], "train/c.png": []}
        tab.press("Control+z")
        assert (tab.text("progress"), tab.text("count")) == ("0 of 3 frames done", "1 head")


def test_one_of_2000_points_is_moved_and_the_rest_are_kept(folder, open_page):
    crowd = np.random.default_rng(0).uniform((0, 65), SIZE, (1999, 2)).round(1).tolist()
    tab = open_page(folder(guesses=[MARKS[RED], *crowd]))
    assert tab.text("count") == "2,000 heads" and tab.page.locator("body *").count() < 200
    tab.drag(tab.find(RED), tab.find(BLUE))
    tab.page.reload()
    tab.press("Enter")
    assert tab.save() == {"train/a.png": near(BLUE) + crowd}


def test_the_outside_of_a_region_is_shaded_and_a_narrow_window_holds_the_page(folder, open_page, tmp_path):
    (tmp_path / "frames").mkdir()
    mask = Image.new("L", SIZE)
    mask.paste(255, (0, 0, 70, 80))
    mask.save(tmp_path / "frames/roi.png")
    tab = open_page(folder())
    tab.page.set_viewport_size({"width": 360, "height": 700})
    tab.pixels()
    row = (pixels := tab.pixels())[len(pixels) // 2, :, 0]
    assert row[20] == pytest.approx(128, abs=3) and row[-20] < 60 and "shaded" in tab.text("task")
    assert tab.page.evaluate("[document.body.scrollWidth, document.body.scrollHeight]") == [360, 700]
