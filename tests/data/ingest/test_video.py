import csv
import sys

import av
import numpy as np
import pytest

from ifckt_ray import load_counter
from ifckt_ray.data.video import frames
from ifckt_ray.utils import Location
from tests.helpers import film, picture


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
@pytest.mark.parametrize(
    ("fps", "expected"), [(1, [0, 1, 3.5]), (2, [0, 0.6, 1, 3.5]), (99, [0, 0.2, 0.6, 1, 3.5, 3.7])]
)
def test_frames_are_taken_by_their_time_stamps(tmp_path, suffix, fps, expected):
    file = film(tmp_path / f"a.{suffix}", [0, 200, 600, 1000, 3500, 3700])
    assert [seconds for seconds, _ in frames(Location.of(file), fps)] == expected


def steady_film(file, codec):
    """Eight seconds at five frames each, some of them stored out of order."""
    with av.open(str(file), "w") as container:
        stream = container.add_stream(codec, rate=5, width=64, height=48, options={"bf": "2"})
        for n in range(40):
            container.mux(stream.encode(av.VideoFrame.from_image(picture(seed=n))))
        container.mux(stream.encode())
    return file


@pytest.mark.parametrize(("name", "codec"), [("a.avi", "h264"), ("a.avi", "mpeg4"), ("a.mkv", "h264")])
def test_every_frame_has_its_time_and_a_cut_file_is_named(ifckt, tmp_path, name, codec):
    file = steady_film(tmp_path / name, codec)
    assert [seconds for seconds, _ in frames(Location.of(file), 5)] == [n / 5 for n in range(40)]
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    assert name in ifckt("inspect", file).refusal()


def test_joined_recordings_run_on(tmp_path):
    file = steady_film(tmp_path / "a.ts", "h264")
    file.write_bytes(3 * file.read_bytes())
    assert [seconds for seconds, _ in frames(Location.of(file), 1)] == list(range(24))


def test_labels_beside_a_video_do_not_hide_it(ifckt, tmp_path):
    film(tmp_path / "gate.mp4", [0, 1000])
    picture(tmp_path / "val/a.jpg")
    (tmp_path / "counts.csv").write_text("image,count\na.jpg,3")
    assert ifckt("inspect", tmp_path, "--json").json()["splits"]["train"]["images"] == 2


def test_a_phones_video_is_read_upright(tmp_path):
    ((_, frame),) = frames(Location.of(film(tmp_path / "a.mov", [0], rotation=-90)), 1)
    assert np.array_equal(frame, np.rot90(picture(), -1))


def test_predict_counts_each_frame_with_its_time_map_and_overlay(ifckt, finished, tmp_path):
    picture(tmp_path / "in/photo.png")
    film(tmp_path / "in/gate.MOV", range(0, 1500, 250))
    outputs = "--csv", tmp_path / "n.csv", "--maps", tmp_path / "maps", "--overlays", tmp_path / "in"
    for _ in range(2):  # the second time, the overlays lie among the inputs
        *filmed, photo = ifckt("predict", finished.output, tmp_path / "in", "--fps", 2, *outputs, "--json").json()
    counter = load_counter(finished.output)
    expected = [(n / 4, pytest.approx(counter.count(picture(seed=n)))) for n in (0, 2, 4)]
    assert [(row["seconds"], row["count"]) for row in filmed] == expected and "seconds" not in photo
    table = csv.DictReader((tmp_path / "n.csv").read_text().splitlines())
    assert [row["seconds"] for row in table] == ["0.0", "0.5", "1.0", ""]
    assert np.load(tmp_path / "maps/gate/000000.500.npy").sum() == pytest.approx(filmed[1]["count"])
    assert len(list(tmp_path.glob("in/**/*.overlay.jpg"))) == 4
    assert ifckt("inspect", tmp_path / "in", "--json").json()["splits"]["train"]["images"] == 1 + 2


def test_a_video_is_a_data_set_and_a_target(ifckt, adapt, tmp_path):
    file = film(tmp_path / "gate.mp4", range(0, 3000, 250))
    assert ifckt("ingest", file, tmp_path / "shards", "--fps", 2, "--json").json()["splits"]["train"]["images"] == 6
    assert adapt({"target": file, "data.fps": 2}).score == adapt({"target": tmp_path / "shards"}, "other").score
    assert "above 0" in ifckt("inspect", file, "--fps", 0).refusal()


def test_a_video_on_s3(ifckt, finished, tmp_path, s3):
    Location(f"{s3}/a.mp4").write(film(tmp_path / "a.mp4", [0, 1000]).read_bytes())
    there, here = (ifckt("predict", finished.output, place, "--json").json() for place in (s3, tmp_path))
    assert [row["count"] for row in there] == [row["count"] for row in here] and len(here) == 2


@pytest.mark.parametrize("content", [b"", b"not a film" * 99, b"ffconcat version 1.0\nfile good.mp4\n"])
def test_what_is_no_video_is_named_and_opens_nothing_else(ifckt, finished, tmp_path, content):
    film(tmp_path / "good.mp4", [0])
    (tmp_path / "bad.mp4").write_bytes(content)
    outcome = ifckt("predict", finished.output, tmp_path)
    assert "bad.mp4" in outcome.refusal() and outcome.out.count(".mp4") == 1
    assert "bad.mp4" in ifckt("inspect", tmp_path).refusal()


def test_without_pyav_the_cure_is_named(ifckt, tmp_path, monkeypatch):
    film(tmp_path / "a.mp4", [0])
    monkeypatch.setitem(sys.modules, "av", None)
    assert "needs av, which is not installed. In the clone, run `pip install .`" in ifckt("inspect", tmp_path).refusal()


def test_progress_names_the_video_and_one_frame_is_singular(ifckt, tmp_path):
    outcome = ifckt("inspect", film(tmp_path / "gate.mp4", [0]))
    assert "Reading gate.mp4: 1/1" in outcome.err and "train: 1 image, no labels" in outcome.out
