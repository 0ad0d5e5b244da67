"""Every click or tap on a new head adds it, and what is seen is what is acted on."""

import shutil

import numpy as np
import pytest
from PIL import Image
from scipy.io import loadmat

from ifckt_ray.data.region import Region
from ifckt_ray.utils import Location
from tests.commands.label.driver import BLUE, DOT, MARKS, RED, SIZE, near

# Note the heights of the canvas and of its drawing, as they are about to be shown. This runs after the page's observer.
_WATCH_SIZES = """() => {
    const canvas = document.querySelector("canvas");
    window.sizes = [];
    new ResizeObserver(() => sizes.push([canvas.clientHeight, canvas.height])).observe(canvas);
}"""


def test_each_click_on_1068_real_heads_adds_one(folder, open_page, real_data, tmp_path):
    part = real_data / "shanghaitech/part_A_final/test_data"
    heads = loadmat(part / "ground_truth/GT_IMG_11.mat")["image_info"][0, 0][0, 0][0]
    (tmp_path / "frames").mkdir()
    size = np.array(Image.open(shutil.copy(part / "images/IMG_11.jpg", tmp_path / "frames")).size)
    tab = open_page(folder(()), "requestAnimationFrame = () => 1")  # drawing after each click takes most of the time
    box = tab.page.locator("canvas").bounding_box()
    corner, room = np.array([box["x"], box["y"]]), np.array([box["width"], box["height"]])
    for x, y in corner + room / 2 + (heads - size / 2) * 0.98 * min(room / size):
        for kind in ("mousePressed", "mouseReleased"):  # without a move, which waits for the screen
            tab.devtools.send("Input.dispatchMouseEvent", {"type": kind, "x": x, "y": y, "button": "left"})
    assert tab.text("count") == "1,068 heads"
    tab.press("Enter")
    assert np.array(tab.save()["train/IMG_11.jpg"]) == pytest.approx(heads, abs=0.1)


def test_quick_and_sliding_clicks_beside_each_other_all_add(folder, open_page):
    tab = open_page(folder())
    red, blue = tab.find(RED), tab.find(BLUE)
    for number in range(10):  # the system counts quick clicks in about one place as a double or triple click
        tab.mouse.move(*(red + np.array([3 * number, 0])))
        tab.mouse.down(click_count=number + 1)
        tab.mouse.up(click_count=number + 1)
    tab.drag(blue, blue + np.array([3, 4]))
    tab.press("Enter")
    *row, slid = tab.save()["train/a.png"]
    assert len(row) == 10 and [row[0], slid] == near(RED, BLUE)


def test_quick_and_sliding_taps_all_add_and_erase_removes(folder, open_page):
    tab = open_page(folder())
    red, blue = tab.find(RED), tab.find(BLUE)
    for number in range(10):
        tab.touch([red + np.array([4 * number, 0])])
    assert tab.text("count") == "10 heads"
    tab.touch([blue], [blue + np.array([3, 4])])
    tab.touch([blue + 4], [blue + 9])  # it starts within reach of a point, and must not move that
    assert tab.text("count") == "12 heads"
    tab.page.get_by_role("button", name="Erase").tap()
    for spot in (blue + 12, blue + 80, *(red + np.array([4 * number, 0]) for number in range(1, 10))):
        tab.touch([spot])
    tab.press("Enter")
    tab.touch([blue])  # the next frame starts without Erase
    tab.press("Enter")
    assert tab.save() == {"train/a.png": near(RED, BLUE), "train/b.png": near(BLUE)}


@pytest.mark.parametrize("keys", [(), ("+",)])
def test_two_fingers_pan_and_one_moves_a_point(folder, open_page, keys):
    tab = open_page(folder(guesses=[(60, 40)]))
    tab.press(*keys)
    red, blue, dot = tab.find(RED), tab.find(BLUE), tab.find(DOT)
    tab.touch(*([dot + step * np.array([10, 4]), dot + 60 + step * np.array([10, 4])] for step in range(6)))
    moved = np.array([tab.find(RED) - red, tab.find(BLUE) - blue, tab.find(DOT) - dot])
    assert moved == pytest.approx(np.tile([50, 20], (3, 1)), abs=1) and tab.text("count") == "1 head"
    tab.touch([tab.find(DOT)], [tab.find(BLUE)])
    tab.press("Enter")
    assert tab.save() == {"train/a.png": near(BLUE)}


@pytest.mark.parametrize("width", [1000, 360])
def test_the_picture_keeps_its_place_from_frame_to_frame_and_is_never_shown_stretched(folder, open_page, width):
    tab = open_page(folder(("a.png", f"{'a long name ' * 15}.png", "c.png"), val=1))
    tab.page.set_viewport_size({"width": width, "height": 640})
    tab.pixels()
    tab.page.evaluate(_WATCH_SIZES)
    for _ in range(3):
        tab.click(RED)
        tab.press("Enter")
    tab.page.set_viewport_size({"width": width, "height": 600})
    tab.page.wait_for_function("() => sizes.length > 1")
    height = tab.page.evaluate("sizes[0][0]")
    assert tab.page.evaluate("sizes") == [[height, height], [height - 40, height - 40]]


def test_delete_and_undo_act_on_what_is_in_view(folder, open_page):
    tab = open_page(folder(guesses=[(4, 4), (116, 76)]))
    red, blue = tab.find(RED), tab.find(BLUE)
    tab.mouse.move(*(red + (blue - red) / (59, 33) * (np.array([4, 4]) - MARKS[RED])))
    tab.press("+", "+", "Delete")
    assert tab.text("count") == "2 heads"
    tab.press("0", "h", "Delete", "h")
    assert tab.text("count") == "2 heads"
    tab.press("Delete", "Delete")
    assert tab.text("count") == "1 head"
    tab.press("+", "+", "Control+z")
    assert tab.text("count") == "2 heads" and tab.find(BLUE) == pytest.approx(blue)


def test_no_point_is_in_the_shade_or_outside_the_picture(folder, open_page, tmp_path):
    (tmp_path / "frames").mkdir()
    mask = Image.new("L", SIZE)
    mask.paste(255, (0, 0, 70, 80))
    mask.save(tmp_path / "frames/roi.png")
    tab = open_page(folder(guesses=[(20, 60), (100, 10)]))
    assert tab.text("count") == "1 head"
    red = tab.click(RED)
    tab.mouse.click(*(shaded := red + np.array([300, 200])))
    assert "shade" in tab.text("message") and tab.text("count") == "2 heads"
    tab.press("Escape")
    tab.drag(red, shaded)
    tab.press("Enter")
    rows = ["b.png,5,5", "b.png,70,5", "c.png,6,6", "c.png,500,6", "c.png,6,-3"]
    told = tab.load("image,x,y\n" + "".join(f"train/{row}\n" for row in rows))
    assert "Left out: 3 points" in told and "outside the picture: 1 frame" in told
    assert tab.save() == {"train/a.png": [[20, 60], *near(RED)], "train/b.png": [[5, 5]]}


def test_the_page_counts_the_points_that_training_keeps(folder, open_page, tmp_path):
    rng = np.random.default_rng(0)
    (tmp_path / "frames").mkdir()
    Image.fromarray(rng.random((20, 30)) < 0.5).save(tmp_path / "frames/roi.png")
    points = np.concatenate([rng.uniform((0, 0), SIZE, (300, 2)).round(1), [(0, 0), SIZE]])
    tab = open_page(folder(["a.png"], guesses=points))
    tab.press("Enter", "y")
    kept = points[Region.read(Location.of(tmp_path / "frames/roi.png")).holds(points, SIZE)]
    assert tab.text("count") == f"{len(kept)} heads" and tab.save() == {"train/a.png": kept.tolist()}
