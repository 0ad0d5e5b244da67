"""No work is lost, and a frame is a label only when the user says so."""

import shlex
import shutil

import pytest

from tests.commands.label.driver import BLUE, MARKS, RED, labels_in, near


def states(tab):
    """Each frame's mark and number of heads, in the list."""
    return [
        tuple(row)
        for row in tab.page.locator("nav button").evaluate_all(
            "rows => rows.map(row => [row.className, row.lastChild.textContent])"
        )
    ]


@pytest.fixture
def with_drafts(folder, open_page):
    """A saved page with a frame that is done, a reopened one, a begun one, a cleared one and an untouched one."""
    tab = open_page(folder([f"{name}.png" for name in "abcde"], guesses=[MARKS[RED]]))
    tab.press("Enter", "y", "Enter", "y", "ArrowLeft")
    tab.button("✓ Done. Reopen")
    tab.save()
    tab.press("ArrowRight")
    tab.click(BLUE)
    assert tab.page.locator("#unsaved").is_visible()
    tab.press("ArrowRight")
    tab.button("Clear")
    assert tab.save() == {"train/a.png": near(RED)} and "1 done frame and 3 drafts" in tab.text("message")
    return tab


def test_drafts_come_back_after_a_move_and_the_command_names_the_new_folder(with_drafts, open_page, finished, tmp_path):
    moved = shutil.move(with_drafts.folder, tmp_path / "Ann's  $labels é")
    tab = open_page(moved)
    assert "This page has moved" in tab.text("message")
    saved = (moved / "points.csv").read_text()
    assert "1 done frame and 3 drafts" in tab.load(saved) and tab.page.locator("#unsaved").is_hidden()
    assert states(tab) == [("done", "1"), ("begun", "1"), ("begun", "2"), ("begun", "\N{EN DASH}"), ("", "1")]
    assert tab.save() == {"train/a.png": near(RED)} and (moved / "points.csv").read_text() == saved
    command = ["ifckt", "adapt", finished.output, f"target_labels={moved}", f"output={finished.output}-labelled"]
    assert tab.page.locator("#notice code").last.inner_text() == shlex.join(command)


def test_drafts_are_no_labels_under_any_name(with_drafts, ifckt, finished):
    out = with_drafts.folder
    file = out / "points.csv"
    for name in ("points (1).csv", "drafts.tsv", "labels.csv", "val.txt", "train/c.txt", "train/c.csv", "points.csv"):
        file = file.rename(out / name)
        assert labels_in(out) == {"train/a.png": near(RED)}, name
    assert ifckt("evaluate", finished.output, out, "--json").json()["images"] == 1
    header, _, *drafts = file.read_text().splitlines(keepends=True)
    file.write_text("".join([header, *drafts]))
    assert labels_in(out) == {}
    file.rename(out / "counts.csv")
    assert ifckt("evaluate", finished.output, out).status == 2


def test_load_asks_before_it_replaces_other_work(folder, open_page):
    tab = open_page(folder())
    tab.click(BLUE)
    older = "image,x,y\ntrain/a.png,31,22\ntrain/b.png,31,22\n"
    tab.load(older, "Keep my work")
    assert "1 frame (train/a.png)" in tab.page.locator("#question").text_content()
    assert states(tab)[:2] == [("begun", "1"), ("done", "1")] and tab.page.locator("#unsaved").is_visible()
    tab.press("Enter")
    assert tab.save() == {"train/a.png": near(BLUE), "train/b.png": near(RED)}
    tab.load(older, "Replace my work")
    assert tab.save() == {"train/a.png": near(RED), "train/b.png": near(RED)}


@pytest.mark.parametrize("guesses", [[], [MARKS[RED]]])
def test_enter_pressed_again_and_again_finishes_no_unseen_frame(folder, open_page, guesses):
    tab = open_page(folder(guesses=guesses, val=0 if guesses else 2))
    tab.click(BLUE)
    tab.press(*["Enter"] * 7)
    assert tab.text("progress") == "1 of 3 frames done"
    box = tab.page.locator("#done").bounding_box()
    for _ in range(3):
        tab.touch([(box["x"] + 20, box["y"] + 10)])
    tab.page.locator("#ask").wait_for()
    assert tab.text("progress") == "1 of 3 frames done"
    tab.page.locator("#yes").tap()
    assert list(tab.save().values()) == ([near(RED, BLUE), near(RED)] if guesses else [near(BLUE), []])


def test_enter_pressed_twice_does_not_finish_the_draft_that_comes_next(folder, open_page):
    tab = open_page(folder())
    tab.load("Image,X,Y,Draft Image,Draft X,Draft Y\n,,,train/b.png,31,22\n")
    tab.click(BLUE)
    tab.press("Enter", "Enter", "Escape")
    assert (tab.text("name"), tab.text("count")) == ("train/b.png", "1 head")
    assert tab.save() == {"train/a.png": near(BLUE)}


def test_a_done_frame_that_loses_its_last_point_is_not_labelled_as_empty(folder, open_page):
    tab = open_page(folder())
    for _ in range(3):
        red = tab.click(RED)
        tab.press("Enter")
    tab.button("Clear")
    tab.press("ArrowLeft")
    tab.mouse.click(*red, button="right")
    assert tab.save() == {"train/a.png": near(RED)}
