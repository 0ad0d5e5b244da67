"""Footage as recorders keep it: its times, its cameras, and the ways in which users name it."""

import json
from pathlib import Path

import pytest

from ifckt_ray import UserError, load_counter
from ifckt_ray.commands.label.footage import Footage
from ifckt_ray.data.clock import iso
from ifckt_ray.data.dated import time_in_path
from ifckt_ray.data.ingest.cameras import camera_names
from ifckt_ray.data.manifest import Manifest
from ifckt_ray.data.shards import Images
from ifckt_ray.inference.inputs import find_inputs
from ifckt_ray.utils import Location
from tests.data.test_footage import video
from tests.helpers import film, picture
from tests.inference.toy_onnx import toy_onnx

LEFT = {"left": [[0, 0], [32, 0], [32, 48], [0, 48]]}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return toy_onnx(tmp_path_factory.mktemp("model") / "toy.onnx")


def write(*names, real=True):
    """Write photos, and clips of two seconds."""
    for seed, path in enumerate(map(Path, names)):
        path.parent.mkdir(parents=True, exist_ok=True)
        if not real:
            path.touch()
        elif path.suffix == ".jpg":
            picture(path, seed=seed)
        else:
            film(path, [0, 1000])


@pytest.mark.parametrize(
    ("path", "time"),
    [
        ("2024-05-06/08/gate/15.30.mp4", "08:15:30.000+00:00"),
        ("2024-05-06/08/01/15.30.mp4", "08:15:30.000+00:00"),
        ("2024-05/06/08/gate/15.30.mp4", "08:15:30.000"),
        ("clips/gate-1714983330.250000-0lbwng.jpg", "08:15:30.250+00:00"),
        ("2024-05-06/001/jpg/08/15/30[M][0@0][0].jpg", "08:15:30.000"),
        ("2024-05-06/001/jpg/08/15.30[R][0@0][0].jpg", "08:15:30.000"),
        ("2024-05-06/001/dav/08/08.15.30-08.16.00[R][0@0][0].dav", "08:15:30.000"),
        ("2024-05-06/pic_001/08.15.30[M][0@0][0].jpg", "08:15:30.000"),
        ("Gate - 2024-05-06 - 08.15.30+0200.mp4", "08:15:30.000+02:00"),
        ("Gate (a1b2) - 2024-05-06 - 08.15.30-0400.mp4", "08:15:30.000-04:00"),
        ("Gate - 5-6-2024, 8.15.30pm.mp4", "20:15:30.000"),
        ("Gate 5-6-2024, 08.15.30 GMT+2 - 5-6-2024, 08.16.00 GMT+2.mp4", "08:15:30.000+02:00"),
        ("Gate 5-6-2024, 08.15.30 GMT+5.30.mp4", "08:15:30.000+05:30"),
        ("gate_2024-05-06T08_15_30-0800.mp4", "08:15:30.000-08:00"),
        ("2024/05/06/08/15/30.jpg", "08:15:30.000"),
        ("2024/05/06/08-15-30.jpg", "08:15:30.000"),
        ("2024/05/06/cam1_08_15_30.jpg", "08:15:30.000"),
        ("2020-01-01/site/2024-05-06/gate/08-15-30.mp4", "08:15:30.000"),
        ("20240506/081530.mp4", "08:15:30.000"),
        ("2024-05-06/08-15.mp4", "08:15:00.000"),
        ("2024-05-06/081530.jpg", None),
        ("2024-05-06/08/15.jpg", None),
        ("2024-05-06/cam01/15/30.jpg", None),
        ("2024-05-06/cam_01_08_15_30.jpg", None),
        ("2024-05-06/05-06-2024.jpg", None),
        ("2024-05-06/gate 05-06-2024.jpg", None),
        ("2024-05-06/25/gate/15.30.mp4", None),
        ("backup-2024-05-06/gate/08-15-30.jpg", None),
        ("2024-05-06/a/b/c/08-15-30.jpg", None),
    ],
)
def test_the_whole_path_gives_the_time(path, time):
    found = time_in_path(f"/site/{path}")
    assert (found and iso(found)) == (time and f"2024-05-06T{time}")


FOLDERS = {
    "segments": {
        "gate": ["gate/ch01_20240506081500.mp4", "gate/ch01_20240506081502.mkv", "gate/ch01_20240507000000.jpg"]
    },
    "channels": {f"nvr/ch0{n}": [f"nvr/ch0{n}_2024050608150{s}.mp4" for s in (0, 2)] for n in (1, 2)},
    "frigate": {one: [f"2024-05-0{d}/0{d}/{one}/0{d}.00.mp4" for d in (6, 7)] for one in ("gate", "hall")},
    "dahua": {
        "gate": [
            "gate/2024-05-06/001/jpg/08/15/30[M][0@0][0].jpg",
            "gate/2024-05-07/001/jpg/09/16/30[R][0@0][1].jpg",
            "gate/2024-05-07/001/dav/09/09.00.00-09.05.00[R][0@0][0].dav",
            "gate/2024-05-08/video_001/10.00.00-10.05.00[M][0@0][0].mp4",
        ]
    },
    "dahua's channels": {f"nvr/00{n}": [f"nvr/2024-05-06/00{n}/jpg/08/1{m}/30.jpg" for m in (5, 6)] for n in (1, 2)},
    "unifi": {one: [f"{one} - 2024-05-06 - 08.1{m}.30+0200.mp4" for m in (5, 6)] for one in ("Gate", "Hall 2")},
    "unifi, alone": {"Gate": [f"Gate 5-6-2024, 08.1{m}.30 GMT+2 - 5-6-2024, 08.1{m}.59 GMT+2.mp4" for m in (5, 6)]},
    "events": {
        "gate": ["gate/2024-05-06/2024-05-06T08-15-30 motion.mp4", "gate/2024-05-07/2024-05-07T08-15-30 person.mp4"]
    },
    "start and end": {"gate": ["gate/a_20240506080000_20240506090000.dav", "gate/a_20240506_090000_100000.dav"]},
    "hours": {"gate": [f"gate/2024/05/06/0{h}/20240506_0{h}1500.mp4" for h in (1, 2)]},
    "numbers, not hours": {f"0{n}": [f"2024-05-06/0{n}/20240506_0{h}1500.mp4" for h in (1, 2)] for n in (1, 2)},
    "days": {
        "gate": ["gate/2024-05-06/1.jpg", "gate/2024-05-07/1.jpg"],
        "hall": ["2024-05-06/hall.mp4", "2024-05-07/hall.mp4"],
    },
    "photos of two": {f"ftp/ch{n}": [f"ftp/ch{n}_2024050608150{s}.jpg" for s in (0, 2)] for n in (1, 2)},
    "numbered photos": {"a": [f"a/20240506_08150{s}-0{n}.jpg" for s in (0, 2) for n in (1, 2)]},
    "photos of rooms": {f"a/hall_{n}": [f"a/hall_{n}_2024050608150{s}.jpg" for s in (0, 2)] for n in (101, 102)},
    "hikvision": {
        f"a/192.0.2.64_0{n}": [f"a/192.0.2.64_0{n}_2024050608150{s}123_TIMING.jpg" for s in (0, 2)] for n in (1, 2)
    },
    "numbered photos of two": {f"a/cam_{n}": [f"a/cam_{n}_2024050608150{s}_{s}.jpg" for s in (0, 2)] for n in (1, 2)},
    "numbered clips": {"a": [f"a/ch01_20240506081{n}00_000{n}.{kind}" for n in (1, 2) for kind in ("mp4", "jpg")]},
    "numbered clips of two": {f"a/ch_{c}": [f"a/ch_{c}_20240506081{n}00-{n}.mp4" for n in (1, 2)] for c in (1, 2)},
    "channels after the time": {f"a/x_{n}": [f"a/x_20240506081{m}0{n}_{n}.mp4" for m in (1, 2)] for n in (1, 2)},
    "one clip a channel": {f"a/x_{n}": [f"a/x_20240506081500_{n}.mp4"] for n in (1, 2)},
    "renamed photos": {"a": [f"a/{name}_2024050{d}_08150{s}.jpg" for d, name in enumerate("xy", 1) for s in (0, 2)]},
    "no times": {"a": ["a.mp4"], "b": ["b.mp4"], "2024/05": ["2024/05/06.jpg", "2024/05/60.jpg"]},
}


@pytest.mark.parametrize("kind", FOLDERS)
def test_files_that_differ_only_by_their_time_are_one_camera(tmp_path, kind):
    expected = {name: camera for camera, names in FOLDERS[kind].items() for name in names}
    write(*(f"site/{name}" for name in expected), real=False)
    assert {one.path.removeprefix("site/"): one.camera for one in find_inputs(["site"]).files} == expected
    frames = {name if name.endswith(".jpg") else f"{name}#t=1.0": camera for name, camera in expected.items()}
    assert camera_names(frames, f"{tmp_path}/site") == frames


def test_a_camera_keeps_its_name_whichever_of_its_folders_is_given():
    write("rec/2024-05-06/08/gate/59.58.mp4", "gate/2024-05-06/001/jpg/08/15/30.jpg", real=False)
    write("nvr/gate/ch01_20240506081500.mp4", real=False)
    for given in ("rec", "rec/2024-05-06/08", "rec/2024-05-06/08/gate", "gate", "gate/2024-05-06/001", "nvr/gate"):
        assert [one.camera for one in find_inputs([given]).files] == ["gate"]
    alone = find_inputs(["nvr/gate/ch01_20240506081500.mp4"]).cameras()  # the folder may hold other channels too
    assert alone["gate"] == alone["ch01_20240506081500"] == "ch01"


def test_clips_have_one_chart_and_the_zones_of_their_camera(ifckt, model):
    write("rec/2024-05-06/08/gate/59.58.mp4", "rec/2024-05-06/09/gate/00.00.mp4")
    Path("zones.yaml").write_text(json.dumps({"gate": LEFT}))
    rows = ifckt("predict", model, "rec", "--zones=zones.yaml", "--report=a.html", "--json").json()
    assert [row["time"][11:] for row in rows] == [
        f"0{t}.000+00:00" for t in ("8:59:58", "8:59:59", "9:00:00", "9:00:01")
    ]
    assert all(row["camera"] == "gate" and "left" in row["zones"] for row in rows)
    assert Path("a.html").read_text().count("<h2") == 1


def test_ingest_and_label_see_the_same_cameras_and_training_gets_them(ifckt, model):
    write(*(f"2024-05-06/0{hour}/{one}/00.00.mp4" for hour in (8, 9) for one in ("gate", "hall")))
    assert ifckt("ingest", "2024-05-06", "set").status == 0
    images = Images.of(Location.of("set"), Manifest.find(Location.of("set")).splits["train"])
    assert list(images.cameras) == ["gate", "gate", "hall", "hall"] * 2 and images.time(4) - images.time(0) == 3600
    for number, data in enumerate(("2024-05-06", "set")):
        assert {name: one["frames"] for name, one in ifckt("inspect", data, "--json").json()["cameras"].items()} == {
            "gate": 4,
            "hall": 4,
        }
        assert ifckt("label", model, data, f"out{number}", "--frames=8").status == 0
        assert sorted(file.parent.name for file in Path(f"out{number}").rglob("*.jpg")) == ["gate"] * 4 + ["hall"] * 4


def test_frames_to_label_are_in_the_order_of_their_clips_times():
    write("in/Gate - 5-6-2024, 1.00.00pm.mp4", "in/Gate - 5-6-2024, 9.00.00am.mp4")
    frames = Footage(Location.of("in"), 1).frames
    assert [(frame.file[-6:-4], frame.number) for frame in frames] == [("am", 0), ("am", 1), ("pm", 0), ("pm", 1)]


def test_a_name_by_hand_joins_folders_and_an_existing_path_is_no_name(ifckt, model):
    write("mon/a.mp4", "mon/b.mp4", "tue/x/c.jpg", "hall=2/d.jpg")
    rows = ifckt("predict", model, "Hall 1/2=mon", "Hall 1/2=tue", "hall=2", "--report=a.html", "--json").json()
    assert [row["camera"] for row in rows] == ["Hall 1/2"] * 5 + ["hall=2"] and rows[0]["path"] == "mon/a.mp4"
    assert "Hall 1/2: mon/b.mp4" in Path("a.html").read_text()  # without a clock, it is not drawn over a.mp4
    assert "wed does not exist" in ifckt("predict", model, "gate=wed").refusal()
    assert ifckt("ingest", "gate=mon", "set").status == 0
    assert list(ifckt("inspect", "set", "--json").json()["cameras"]) == ["gate"]


def test_a_time_zone_is_given_to_clocks_without_one_also_when_they_change(ifckt, model):
    write("in/a_20240310_015959.mp4", "in/b_20240506T081530Z.jpg", "in/c_20240106_081530.jpg")
    local = video("mp4", "mpeg4", seconds=1, tags={"creation_time": "2024-05-06T08:15:30Z"})
    Path("in/d_20240506_081530.mp4").write_bytes(local)
    expected = [
        "01:59:59.000-05:00",
        "03:00:00.000-04:00",
        "08:15:30.000+00:00",
        "08:15:30.000-05:00",
        "08:15:30.000-04:00",
    ]
    assert ifckt("predict", model, "in", "--csv=a.csv").status == 0
    rows = ifckt("predict", model, "in", "--csv=a.csv", "--timezone=America/New_York", "--json").json()
    assert [row["time"][11:] for row in rows] == expected and len(Path("a.csv").read_text().splitlines()) == 6
    assert [row["time"][11:] for row in load_counter(model).predict("in", timezone="America/New_York")] == expected
    assert ifckt("ingest", "in", "set", "--timezone=America/New_York").status == 0
    images = Images.of(Location.of("set"), Manifest.find(Location.of("set")).splits["train"])
    assert images.time(4) - images.time(2) == 4 * 3600
    for zone in ("Mars/Olympus", "+02:00", "../x", "Europe", ""):
        assert "Europe/Berlin" in ifckt("predict", model, "in", f"--timezone={zone}").refusal()


@pytest.mark.parametrize(
    ("name", "created"),
    [
        ("Gate - 2024-05-06 - 08.15.30+0200", "2024-05-06T09:15:30"),
        ("20240506_081530", "2024-05-06T11:22:07"),
        ("20240506_081530", "2000-01-01T00:00:30"),
    ],
)
def test_the_time_of_a_download_or_of_an_unset_clock_does_not_replace_the_names(model, name, created):
    Path(f"{name}.mp4").write_bytes(video("mp4", "mpeg4", seconds=1, tags={"creation_time": f"{created}Z"}))
    assert next(load_counter(model).predict(f"{name}.mp4"))["time"].startswith("2024-05-06T08:15:30")


def test_patterns_and_lists_are_taken_as_other_programs_take_them():
    write("site/gate/a.jpg", "site/gate/b.jpg", "site/[x].jpg", "site/x.jpg", real=False)
    assert [one.path for one in find_inputs(["site/**/[ab].jpg"]).files] == ["site/gate/a.jpg", "site/gate/b.jpg"]
    assert [one.path for one in find_inputs(["site/[x].jpg"]).files] == ["site/[x].jpg"]
    assert [one.camera for one in find_inputs(["door=site/gate/*.jpg"]).files] == ["door", "door"]
    listing = "\ufeff# all\r\nrtsp://u:sw0rd@cam/1\r\n\r\nHall 1/2=http://cam/2 \r\ndoor=gate\r\nsite/x.jpg\r\n"
    Path("site/streams.txt").write_text(listing)
    inputs = find_inputs(["site/streams.txt"])
    assert [one.camera for one in (*inputs.streams, *inputs.files)] == ["cam/1", "Hall 1/2", "door", "door", "site"]
    assert not find_inputs(["site/streams.txt", "site/x.jpg"]).streams  # as from site/*
    Path("site/streams.txt").write_text(f"{listing}u:sw0rd@cam/3")
    with pytest.raises(UserError, match="line 7: this is no camera's URL") as raised:
        find_inputs(["site/streams.txt"])
    assert "sw0rd" not in str(raised.value)


@pytest.mark.parametrize(
    ("given", "cure"),
    [
        ("0", "USB .* MediaMTX"),
        ("door=/dev/video7", "USB .* MediaMTX"),
        ("rtmp://u:sw0rd@cam/live", "rtmp:// is not supported.* rtsp://.* MediaMTX"),
        ("door=rtspx://cam/sw0rd", "Write rtsps://"),
        ("Hall: east=rtsp://cam/sw0rd", "cannot hold a colon"),
    ],
)
def test_a_camera_that_cannot_be_taken_gets_its_cause_and_its_cure(given, cure):
    with pytest.raises(UserError, match=cure) as raised:
        find_inputs([given])
    assert "sw0rd" not in str(raised.value)
