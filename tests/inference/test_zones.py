"""Cameras, zones, and the files that `predict` passes over."""

import csv
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from ifckt_ray import Counter, UserError, load_counter
from ifckt_ray.inference.inputs import find_inputs
from ifckt_ray.inference.rows import AFTER_ZONES
from ifckt_ray.inference.zones import Zone, Zones
from tests.helpers import film, picture

HALVES = "left: [[0, 0], [32, 0], [32, 48], [0, 48]]\n=right: [[32, 0], [64, 0], [64, 48], [32, 48]]\n"


@pytest.fixture
def site(tmp_path):
    picture(tmp_path / "site/north/20240506_081500.png")
    picture(tmp_path / "site/south/a.png", seed=1)
    film(tmp_path / "site/gate.mov", [0, 1000])
    return tmp_path / "site"


@pytest.fixture
def predict(ifckt, finished, site, tmp_path):
    def run(zones, *options):
        (tmp_path / "zones.yaml").write_text(zones)
        return ifckt("predict", finished.output, site, "--zones", tmp_path / "zones.yaml", *options)

    return run


@given(st.integers(2, 99), st.integers(2, 99), st.data())
def test_zones_that_tile_a_frame_add_up_to_its_count(width, height, data):
    density = np.random.default_rng(0).random((-(-height // 8), -(-width // 8)), np.float32)
    x, y, top = (data.draw(st.integers(0, 2 * length)) / 2 for length in (width, height, width))
    rim = [(0, 0), (top, 0), (width, 0), (width, height), (0, height), (0, 0)]
    fan = [Zone("slice", (*rim[n : n + 2], (x, y))) for n in range(5)]
    assert sum(zone.people(density, (width, height)) for zone in fan) == pytest.approx(density.sum(), rel=1e-5)


def test_a_zone_takes_its_share_of_each_cell():
    density = np.array([[1, 2], [4, 8]], np.float32)
    assert Zone("a", ((4, 0), (16, 0), (16, 10), (4, 10))).people(density, (16, 16)) == 1 / 2 + 2 + 4 / 8 + 8 / 4


def test_zones_are_in_the_pixels_of_the_frame_before_the_size_cap(finished, tmp_path):
    counter, image = load_counter(finished.output), picture(tmp_path / "a.png", (1024, 512))
    (row,) = counter.predict(tmp_path, zones={"corner": np.array([[0, 0], [256, 0], [256, 128], [0, 128]])})
    assert row["zones"]["corner"] == pytest.approx(counter.density(image)[:4, :8].sum(), rel=1e-5)


def test_json_csv_and_python_carry_camera_time_and_zones(predict, finished, site, tmp_path, monkeypatch):
    zones = HALVES + "gate.mov:\n  left: [[0, 0], [8, 0], [8, 48], [0, 48]]\n  door: [[0, 0], [8, 0], [8, 8]]"
    rows = predict(zones, "--json", "--csv", tmp_path / "a.csv").json()
    assert rows == list(load_counter(finished.output).predict(site, zones=tmp_path / "zones.yaml"))
    gate, _, north, south = rows
    assert [row["camera"] for row in rows] == ["gate", "gate", "north", "south"]
    assert north["time"] == "2024-05-06T08:15:00.000" and "time" not in south
    assert sum(north["zones"].values()) == pytest.approx(north["count"])
    assert list(gate["zones"]) == ["left", "=right", "door"] and gate["zones"]["left"] < north["zones"]["left"]
    table = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    assert list(table[0]) == ["path", "count", "seconds", "camera", "time", "left", "'=right", "door", *AFTER_ZONES]
    assert (float(table[2]["left"]), table[2]["door"], table[2]["time"]) == (north["zones"]["left"], "", north["time"])
    monkeypatch.setattr(Counter, "estimate", None)
    assert predict(zones, "--json", "--csv", tmp_path / "a.csv").json() == rows
    assert "--replace" in predict(HALVES, "--csv", tmp_path / "a.csv").refusal()


def test_overlays_draw_the_zones(predict, site, tmp_path):
    picture(site / "south/a.png", (640, 480))
    predict("south: {door: [[100, 100], [300, 100], [300, 300], [100, 300]]}", "--overlays", tmp_path / "out")
    drawn = np.asarray(Image.open(tmp_path / "out/south/a.overlay.jpg").convert("L"))
    assert drawn[99:102, 110:290].max(0).min() > 220 and drawn[97:104, 110:290].min(0).max() < 40


def test_an_overlays_count_stands_below_the_picture(ifckt, finished, tmp_path):
    Image.new("RGB", (640, 480), "grey").save(tmp_path / "a.png")
    assert ifckt("predict", finished.output, tmp_path / "a.png", "--overlays", tmp_path / "out").status == 0
    darkest = np.asarray(Image.open(tmp_path / "out/a.overlay.jpg")).min(2)  # only white text is bright in all three
    assert darkest[:480].max() < 200 < darkest[480:].max()


@pytest.mark.parametrize(
    ("zones", "named"),
    [
        ("far: [[100, 0], [200, 0], [200, 40]]", "zone far has a corner at [100, 0], outside the 64 x 48"),
        ("south: {tall: [[0, 0], [40, 0], [40, 60]]}", "zone tall"),
        ("west: {a: [[0, 0], [9, 0], [9, 9]]}", "west, which is not one of the cameras: gate, north, south"),
        ("rtsp://u:sw0rd@127.0.0.1/a: {a: [[0, 0], [9, 0], [9, 9]]}", "for rtsp://127.0.0.1/a,"),
        ("box: [0, 0, 9, 9]", "zone box must be a list"),
        ("odd: [[0, 0], [9, .nan], [9, 9]]", "zone odd must be a list"),
        ("shares: [[0, 0], [0.5, 0], [0.5, 1.3]]", "zone shares has a corner outside the frame"),
        ("mixed: [[0, 0], [0.5, 0], [0.5, 48]]", "both x and y in pixels"),
        ("closed: [[0, 0], [9, 0], [0, 9], [9, 9], [0, 0]]", "crosses itself"),
        ("doubled: [[0, 0], [9, 0], [9, 0], [0, 9], [9, 9]]", "crosses itself"),
        ("five: [[0, 0], [20, 0], [40, 5], [0, 40], [40, 40]]", "crosses itself"),
        ("waist: [[0, 0], [8, 0], [4, 4], [0, 8], [8, 8], [4, 4]]", "crosses itself"),
        ("twice: [[0, 0], [9, 0], [9, 9], [0, 0], [9, 0], [9, 9]]", "crosses itself"),
        ("shares: [[0, 0], [1, 0], [0, 1], [1, 1]]", "crosses itself"),
        ("flat: [[0, 0], [4, 4], [9, 9]]", "on one line"),
        ("tie: [[0, 0], [9, 0], [0, 9], [9, 9]]", "crosses itself"),
        ("count: [[0, 0], [9, 0], [9, 9]]", "cannot be named count"),
        (HALVES + HALVES, "left is given twice"),
        ("", "holds no zone"),
    ],
)
def test_a_wrong_zone_is_named_before_anything_is_counted(predict, tmp_path, zones, named):
    outcome = predict(zones, "--csv", tmp_path / "a.csv")
    assert named in outcome.refusal() and not outcome.out and not (tmp_path / "a.csv").exists()


@pytest.mark.parametrize(("top", "bottom"), [(0, 1), (0, 1.002), (-0.01, 1.01)])
def test_corners_from_0_to_1_are_shares_of_the_frame(finished, site, top, bottom):
    picture(site / "south/a.png", (1024, 512))
    zones = {"shares": [[0, top], [0.5, top], [0.5, bottom], [0, bottom]]}
    zones["pixels"] = [[0, 0], [512, 0], [512, 512], [0, 512]]
    (row,) = load_counter(finished.output).predict(site / "south", zones=zones)
    assert row["zones"]["shares"] == row["zones"]["pixels"] > 0


@pytest.mark.parametrize(
    "corners",
    [
        [[0, 0], [90, 0], [90, 90], [0, 90], [0, 0]],
        [[0, 90], [90, 90], [45, 60], [45, 0]],
        [[0, 0], [90, 0], [90, 90], [0, 90], [0, 0], [30, 30], [30, 60], [60, 60], [60, 30], [30, 30]],
        [[1, 2], [90, 2], [90, 90], [2, 90], [2, 1]],
    ],
    ids=["closed", "hollow side", "with a hole", "overshooting"],
)
def test_an_outline_may_be_closed_and_of_any_shape(corners):
    for way in (corners, corners[::-1]):
        assert Zones.read({"a": way}, {}).everywhere == (Zone("a", tuple(map(tuple, way))),)


def test_zones_follow_a_cameras_photos_to_another_resolution(finished, site, caplog):
    for name in "bc":
        picture(site / f"south/{name}.png", (128, 96))
    rows = list(
        load_counter(finished.output).predict(site / "south", zones={"all": [(0, 0), (64, 0), (64, 48), (0, 48)]})
    )
    assert [row["zones"]["all"] for row in rows] == pytest.approx([row["count"] for row in rows])
    assert caplog.text.count("from 64 x 48 to 128 x 96") == 1


def test_zones_are_not_given_to_one_of_two_cameras_whose_urls_read_alike():
    cameras = find_inputs(["north=rtsp://cam/a?key=1", "south=rtsp://cam/a?key=2"]).cameras()
    assert cameras == {"north": "north", "south": "south"}


def test_bytes_and_open_files_count_as_their_file_does(finished, site):
    counter, file = load_counter(finished.output), site / "south/a.png"
    with file.open("rb") as opened:
        assert counter.count(opened) == counter.count(file.read_bytes()) == counter.count(file)


def test_a_later_photo_of_another_shape_is_named(finished, site):
    picture(site / "south/b.png", (48, 64))
    with pytest.raises(UserError, match=r"b\.png: The zone door"):
        list(load_counter(finished.output).predict(site, zones={"door": [(0, 0), (60, 0), (60, 40)]}))


@pytest.mark.parametrize(
    ("given", "cameras"),
    [
        (["mon/north", "mon/gate.mp4"], ["north", "gate"]),
        (["mon/north/a.jpg"], ["north"]),
        (["mon/north", "tue/north"], ["mon/north", "tue/north"]),
        (["."], ["mon/gate", "mon/north", "tue/gate.mkv", "tue/gate.mp4", "tue/north"]),
    ],
)
def test_each_camera_has_a_name_of_its_own(tmp_path, monkeypatch, given, cameras):
    monkeypatch.chdir(tmp_path)
    for name in ("mon/north/a.jpg", "tue/north/a.jpg", "mon/gate.mp4", "tue/gate.mp4", "tue/gate.mkv"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert [one.camera for one in find_inputs(given).files] == cameras


def test_predict_names_what_it_passes_over_but_not_its_own_files(ifckt, finished, site, caplog):
    for name in ("notes.txt", "north/IMG_1.DNG", "backup.g64", "Thumbs.db", ".DS_Store"):
        (site / name).write_bytes(b"something else")
    (site / "zones.yaml").write_text(json.dumps({"a": [[0, 0], [9, 0], [9, 9]]}))
    own = [f"--{name}={site}/{name}" for name in ("csv", "report", "maps", "overlays")] + [f"--zones={site}/zones.yaml"]
    for _ in range(2):
        outcome = ifckt("predict", finished.output, site, *own)
        assert outcome.status == 0 and "Passed over 3 files" in outcome.err
        assert all(name in outcome.err for name in ("notes.txt", "north/IMG_1.DNG", "backup.g64"))
    caplog.clear()
    assert len(list(load_counter(finished.output).predict(site / "north"))) == 1 and "IMG_1.DNG" in caplog.text
