"""Each count has a status, and no output shows a count that is not ok as a sound one."""

import csv
from functools import partial
from types import SimpleNamespace

import av
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from benchmarks import faulty_cameras as faults
from ifckt_ray import Counter, load_counter
from ifckt_ray.data.picture import Still
from ifckt_ray.inference import outages, pictures
from ifckt_ray.inference.engines import ENGINES
from ifckt_ray.inference.glance import Glance
from ifckt_ray.inference.status import Judge
from ifckt_ray.model.counting_spec import CountingSpec
from ifckt_ray.teaching.references import learn_references, reference_of
from tests.cameras import HttpCamera
from tests.helpers import picture
from tests.inference.toy_onnx import toy_onnx

SIZE = (320, 240)


def with_boxes(image, seed, boxes, largest):
    rng, draw = np.random.default_rng(seed), ImageDraw.Draw(image)
    for corner in rng.uniform(0, image.size, (boxes, 2)):
        draw.rectangle((*corner, *corner + rng.uniform(3, largest, 2)), tuple(rng.integers(20, 240, 3).tolist()))
    return image


def frame(moment=0, room=0):
    """A room whose furniture stays, and people who do not."""
    furnished = with_boxes(Image.new("RGB", SIZE, (150, 150, 140)), (0, room), 40, 60)
    return with_boxes(furnished, (1, moment), 10, 10)


def reference(frames, name="hall", size=SIZE):
    return reference_of(name, size, [Glance.of(Still(one)) for one in frames])


def status(references, image, name=None):
    return Judge(references).status(Glance.of(Still(image)), image.size, name)


def changed(change, moment=99):
    return change(frame(moment), np.random.default_rng(moment))


@pytest.fixture(scope="module")
def hall():
    return reference(map(frame, range(8)))


@pytest.fixture
def model(hall, tmp_path, monkeypatch):
    monkeypatch.setitem(ENGINES, ".toy", "tests.inference.toy_engine:ToyEngine")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "hall").mkdir()
    (tmp_path / "model.toy").write_text(CountingSpec(max_size=512, references=[hall]).model_dump_json())
    return "model.toy"


def rows_of(file):
    with open(file, newline="") as table:
        return list(csv.DictReader(table))


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        *((change, "moved") for change in (faults.panned, faults.zoomed, faults.rolled, faults.turned_away)),
        (faults.defocused, "blurred"),
        (faults.darkened, "dark"),
        *((change, "ok") for change in (faults.shaken, faults.at_dusk, faults.brightened, faults.as_sub_stream)),
        (partial(faults.crowded, crowd=with_boxes(Image.new("RGB", SIZE), 0, 3000, 12)), "ok"),
    ],
)
def test_a_fault_is_named_and_a_change_of_the_scene_is_ok(hall, change, expected):
    assert {status([hall], changed(change, moment)) for moment in (97, 98, 99)} == {expected}


def test_a_covered_lens_is_not_ok_although_the_cameras_clock_stays():
    def with_clock(image):
        ImageDraw.Draw(image).text((5, 5), "2024-05-06 08:15", "white", font_size=16, stroke_width=1, stroke_fill=0)
        return image

    clocked = reference(with_clock(frame(moment)) for moment in range(8))
    noise = np.random.default_rng(0).integers(120, 128, (*SIZE[::-1], 3), np.uint8)
    assert status([clocked], with_clock(Image.fromarray(noise))) != "ok"
    assert status([clocked], with_clock(Image.new("RGB", SIZE))) == "dark"


def test_a_frame_without_a_known_view_is_moved_only_if_a_known_camera_took_it(hall):
    other, larger = frame(room=1), frame(room=1).resize((640, 480))
    assert status([hall], other, "east") == status([hall], larger, "site/hall") == "moved"
    assert status([hall], larger, "east") == status([hall], other.crop((0, 0, 200, 240)), "hall") == "ok"
    judge, stream = Judge([hall]), (frame().resize(larger.size), larger)
    assert [judge.status(Glance.of(Still(one)), one.size, "east") for one in stream] == ["ok", "moved"]


@pytest.mark.parametrize("reshaped", [Image.Image.resize, ImageOps.fit, ImageOps.pad])
@pytest.mark.parametrize("size", [(480, 270), (300, 300)])
def test_a_named_camera_is_known_from_its_first_frame_in_any_shape(model, tmp_path, reshaped, size):
    recorded = reference(map(frame, range(8)), "Hall-A")
    (tmp_path / model).write_text(CountingSpec(max_size=512, references=[recorded]).model_dump_json())
    for room, expected in enumerate(["ok", "moved"]):
        reshaped(frame(99, room), size).save("hall/a.png")
        assert [row["status"] for row in load_counter(model).predict("Hall A=hall")] == [expected]


def test_every_camera_of_the_target_is_known_however_few_its_frames(hall):
    target = SimpleNamespace(image=lambda place: frame(place, room=1 + place // 3))
    places = [np.arange(3 * number, 3 * number + (1 if number == 51 else 3)) for number in range(52)]
    cameras = [SimpleNamespace(name=str(number), size=SIZE, places=own) for number, own in enumerate(places)]
    known = learn_references(target, cameras).cameras
    assert [status(known, frame(999, room)) for room in (51, 52)] == ["ok", "ok"]
    assert [status([hall, known[-1]], frame(room=99), name) for name in ("51", "hall", None)] == [
        "ok",
        "moved",
        "moved",
    ]


def test_without_a_reference_only_a_black_frame_is_faulty():
    images = changed(faults.panned), changed(faults.defocused), Image.new("RGB", SIZE, (9, 9, 9))
    assert [status([], one) for one in images] == ["ok", "ok", "dark"]


def test_a_camera_may_have_several_views_or_none():
    touring = reference(frame(moment, moment % 3) for moment in range(9))
    assert [status([touring], frame(99, room)) for room in range(4)] == ["ok", "ok", "ok", "moved"]
    flying = [frame(room=room) for room in range(9)]
    assert [status([reference(flying)], one) for one in (frame(room=99), changed(faults.darkened))] == ["ok", "dark"]
    assert reference(frame(moment, moment // 2) for moment in range(10)).views == []  # it pauses for two frames
    assert reference(flying, size=None) is None


def test_a_dim_night_that_the_model_has_seen_is_ok_but_a_dark_one_is_not():
    def day_and(night):
        return reference(frame(n).point(lambda level, n=n: level * (night if n < 3 else 1)) for n in range(12))

    assert status([day_and(0.24)], frame(99).point(lambda level: level * 0.22)) == "ok"
    assert status([day_and(0.1)], frame(99).point(lambda level: level * 0.1)) == "dark"


def test_no_output_shows_a_count_that_is_not_ok(ifckt, model, tmp_path, monkeypatch):
    glare = frame().point(lambda level: level + 90).rotate(180)  # the toy counts the most people here
    for minute, image in enumerate([frame(1), glare, changed(faults.defocused), changed(faults.darkened), frame(2)]):
        image.save(f"hall/2024-05-06_08-0{minute}-00.png")
    (tmp_path / "zones.yaml").write_text("left: [[0, 0], [0.5, 0], [0.5, 1], [0, 1]]")
    command = "predict", model, "hall", "--zones", "zones.yaml", "--csv", "a.csv", "--report", "a.html"
    rows, statuses = ifckt(*command, "--json").json(), ["ok", "moved", "blurred", "dark", "ok"]
    assert rows == list(load_counter(model).predict("hall", zones="zones.yaml"))
    assert [load_counter(model).status(row["path"]) for row in rows] == [row["status"] for row in rows] == statuses
    assert all(row["count"] is None and row["zones"] == {"left": None} and row["raw_count"] for row in rows[1:4])
    table, page = rows_of("a.csv"), (tmp_path / "a.html").read_text()
    assert [(row["status"], bool(row["count"] + row["left"])) for row in table] == [(s, s == "ok") for s in statuses]
    assert f"Peak: {max(rows[0]['count'], rows[4]['count']):.1f}" in page and "2 frames" in page
    assert all(f"<td>{one}</td>" in page for one in statuses[1:4]) and f"{rows[1]['raw_count']:.1f}" not in page

    monkeypatch.setattr(Counter, "estimate", None)
    again = ifckt(*command, "--no-pictures")
    assert [line.split()[0] for line in again.out.splitlines()][1:4] == statuses[1:4] and "--any-view" in again.err
    assert rows_of("a.csv") == table
    assert "data:image/jpeg" in page and "data:image/jpeg" not in (tmp_path / "a.html").read_text()


def test_a_camera_without_a_sound_count_is_on_the_page_and_any_view_counts_it(ifckt, model, tmp_path):
    frame(room=1).save("hall/a.png")
    assert ifckt("predict", model, "hall", "--report", "a.html").status == 0
    assert "No sound count" in (tmp_path / "a.html").read_text()
    (row,) = ifckt("predict", model, "hall", "--any-view", "--json").json()
    assert row["count"] == load_counter(model).count("hall/a.png")


def test_photos_are_frozen_from_the_fifth_alike_also_if_each_has_its_own_command(ifckt, model):
    for minute, moment in enumerate([1, 2, 2, 2, 2, 2, 2, 3]):
        frame(moment).save(f"hall/2024-05-06_08-0{minute}-00.png")
        assert ifckt("predict", model, "hall", "--csv", "a.csv").status == 0
    assert [row["status"] for row in rows_of("a.csv")] == ["ok"] * 5 + ["frozen"] * 2 + ["ok"]


def test_a_frozen_frames_overlay_shows_no_count(ifckt, model, tmp_path):
    for minute in range(5):
        frame().save(f"hall/2024-05-06_08-0{minute}-00.png")
    for _ in range(2):  # the second command must know the overlay as its own
        assert ifckt("predict", model, "hall", "--overlays", "drawn", "--maps", "maps").status == 0
    sound, frozen = (np.asarray(Image.open(file), int) for file in sorted(tmp_path.glob("drawn/*.jpg"))[3:])
    expected = np.asarray(pictures.captioned(Image.new("RGB", SIZE, "grey"), "No count: frozen"))
    assert np.abs(frozen - expected).mean() < 1 < np.abs(sound - expected).mean()
    assert np.load(max(tmp_path.glob("maps/*.npy"))).any()


def test_a_video_is_frozen_after_half_a_minute(model):
    with av.open("hall.mov", "w") as container:
        stream = container.add_stream("png", rate=1, width=64, height=48, pix_fmt="rgb24")
        for second in range(36):
            container.mux(stream.encode(av.VideoFrame.from_image(picture(seed=min(second, 3)))))
        container.mux(stream.encode())
    rows = load_counter(model).predict("hall.mov", any_view=True)
    assert [row["seconds"] for row in rows if row["status"] == "frozen"] == [33, 34, 35]


def test_a_live_camera_gets_one_offline_row_for_an_outage(model, monkeypatch):
    monkeypatch.setattr(outages, "OFFLINE_SECONDS", 0)
    statuses = []

    def script(connection, number):
        while not connection.server.closing.is_set() and (number > 1 or (number == 0 and len(statuses) < 2)):
            connection.film(frames=1)

    with HttpCamera(script) as camera:
        for row in load_counter(model).predict(f"gate={camera.url}", fps=20):
            statuses.append(row["status"])
            assert (row["count"] is None) == (row["status"] == "offline") and "raw_count" not in row and row["time"]
            if statuses[-2:] == ["offline", "ok"]:
                break
    assert statuses.count("offline") == 1


def test_a_run_learns_what_its_camera_shows(finished, scenes):
    counter, image = load_counter(finished.output), Image.open(scenes / "dusk/test/0000.png")
    assert [counter.status(one) for one in (image, image.point(lambda level: level // 5))] == ["ok", "dark"]


def test_an_onnx_file_has_the_references(hall, tmp_path):
    counter = load_counter(toy_onnx(tmp_path / "model.onnx", references=[hall]))
    assert [counter.status(one) for one in (frame(99), changed(faults.panned))] == ["ok", "moved"]


def test_malls_later_frames_are_ok_and_its_faults_are_caught(real_data):
    frames = [Image.open(file) for file in sorted(real_data.glob("mall/frames/*.jpg"))[:80:4]]
    mall, rng = reference(frames[:10], size=frames[0].size), np.random.default_rng(0)
    assert {status([mall], one) for one in frames[10:]} == {"ok"}
    for change, expected in ((faults.panned, "moved"), (faults.defocused, "blurred"), (faults.darkened, "dark")):
        assert [status([mall], change(one, rng)) for one in frames[10:]].count(expected) >= 9
