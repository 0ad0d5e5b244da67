"""What ``ifckt label`` reads, writes and refuses."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ifckt_ray import load_counter
from ifckt_ray.commands.label.footage import Footage
from ifckt_ray.data.ingest.raw import RawData
from ifckt_ray.inference.counter import Counter
from ifckt_ray.utils import Location
from tests.helpers import contents, film, ingested, picture


@pytest.fixture
def frames(tmp_path):
    for number in range(40):
        picture(tmp_path / f"frames/{number}.jpg", seed=number)
    return tmp_path / "frames"


def copies(out):
    found = {path.relative_to(out).as_posix(): content for path, content in contents(out).items()}
    return {name: content for name, content in found.items() if "/" in name}


def without_split(out):
    return sorted(name.partition("/")[2] for name in copies(out))


def listed(out):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', (out / "label.html").read_text())[1])[
        "frames"
    ]


def samples(root):
    data = RawData.open(Location.of(root))
    return list(data.samples(data.names(), {}))


def left_half(file):
    mask = Image.new("L", (64, 48))
    mask.paste(255, (0, 0, 32, 48))
    mask.save(file)


def test_by_default_16_and_9_frames_are_copied_and_the_next_step_is_printed(label, frames, finished, tmp_path):
    outcome, out = label(out="my labels"), tmp_path / "my labels"
    assert [len(list((out / split).iterdir())) for split in ("train", "val")] == [16, 9]
    assert all(content == (frames / Path(name).name).read_bytes() for name, content in copies(out).items())
    assert {frame["name"] for frame in listed(out)} == copies(out).keys()
    assert f"{out}/points.csv" in outcome.out and not (out / "points.csv").exists()
    assert 'Content-Security-Policy" content="default-src &#39;none&#39;;' in (out / "label.html").read_text()
    command = ["ifckt", "adapt", finished.output, f"target_labels={out}", f"output={finished.output}-labelled"]
    assert shlex.split(outcome.out.rpartition("Run: ")[2]) == command


def test_only_training_frames_are_counted_and_get_guesses(label, frames, tmp_path, monkeypatch):
    def one_head(self, image, roi):
        counted.append(image.size)
        density = np.zeros_like(real(self, image, roi))
        density[len(density) // 2, 2] = 1
        return density

    counted, real = [], Counter.density
    monkeypatch.setattr(Counter, "density", one_head)
    assert label("--frames", 5, "--val", 3).status == 0 and len(counted) == 2
    guesses = [(frame["name"].split("/")[0], frame["guesses"]) for frame in listed(tmp_path / "out")]
    assert guesses == [("train", [pytest.approx([20, 28], abs=1.5)])] * 2 + [("val", [])] * 3


def test_guesses_follow_a_frame_that_the_model_shrinks(label, finished, tmp_path, monkeypatch):
    picture(tmp_path / "frames/wide.png", size=(6000, 600))
    density = np.zeros_like(load_counter(finished.output).density(tmp_path / "frames/wide.png"))
    density[0, -1], cell = 1, 6000 / density.shape[1]
    monkeypatch.setattr(Counter, "density", lambda *arguments: density)
    assert label().status == 0 and cell > 16
    assert listed(tmp_path / "out")[0]["guesses"] == [pytest.approx([6000 - cell / 2, cell / 2], abs=cell / 3)]


def test_frames_are_in_the_order_of_their_numbers(frames):
    assert [frame.name for frame in Footage(Location.of(frames), 1).frames] == [f"{n}.jpg" for n in range(40)]


def test_cameras_stay_apart_with_their_regions_whether_raw_or_ingested(label, tmp_path):
    root = tmp_path / "frames"
    for seed, name in enumerate(["train/gate/1.jpg", "train/hall/1.jpg", "test/hall/2.jpg"]):
        picture(root / name, seed=seed)
    film(root / "train/gate.mp4", [0, 500, 1000])
    left_half(root / "train/hall/roi.png")
    (root / "points.csv").write_text("labels that are never read")
    assert "Left out: test" in label().err
    expected = ["gate-2/gate-000000.jpg", "gate-2/gate-000001.jpg", "gate/1.jpg", "hall/1.jpg", "hall/roi.png"]
    assert without_split(tmp_path / "out") == expected
    trained_on = {(one.content, one.region and one.region.png) for one in samples(root / "train")}
    assert {(one.content, one.region and one.region.png) for one in samples(tmp_path / "out")} == trained_on
    ingested(root, tmp_path / "shards", labels=False)
    assert label(frames="shards", out="again").status == 0 and copies(tmp_path / "again") == copies(tmp_path / "out")


def test_one_video_needs_no_camera_folder(label, tmp_path):
    film(tmp_path / "gate.mp4", [0, 500, 1000])
    outcome = label("--fps", 2, frames="gate.mp4")
    assert "has only 3 frames" in outcome.err and "9 for 90%. This choice has 1." in outcome.err
    assert without_split(tmp_path / "out") == [f"gate-00000{number}.jpg" for number in range(3)]


def test_a_mask_above_the_output_does_not_reach_the_copies(label, frames, tmp_path):
    (tmp_path / "other").mkdir()
    left_half(tmp_path / "other/roi.png")
    assert label("--frames", 2, out="other/out").status == 0
    assert [one.region.cells(one.size).min() for one in samples(tmp_path / "other/out")] == [1, 1]


def test_a_name_that_no_table_can_hold_is_changed(label, tmp_path):
    for seed, name in enumerate(["a\nb.jpg", "a_b.jpg", os.fsdecode(b"caf\xe9.jpg")]):
        picture(tmp_path / "frames" / name, seed=seed)
    assert label("--val", 0).status == 0
    assert without_split(tmp_path / "out") == ["a_b-2.jpg", "a_b.jpg", "caf_.jpg"]


def test_damaged_files_are_named_and_passed_over(label, frames, tmp_path):
    (frames / "7.jpg").write_bytes(b"")
    (frames / "cut.mp4").write_bytes(b"not a video")
    outcome = label("--frames", 40)
    assert "7.jpg: the file is empty" in outcome.err and "cut.mp4: damaged" in outcome.err
    assert len(copies(tmp_path / "out")) == 39


def test_mistakes_are_named_and_write_nothing(label, frames, tmp_path):
    picture(tmp_path / "tests/test/a.jpg")
    picture(tmp_path / "broken/a.jpg")
    (tmp_path / "broken/a.jpg").write_text("text")
    before = contents(tmp_path)
    assert "leaves none of the 4 frames" in label("--frames", 4, "--val", 4).refusal()
    assert "--frames" in label("--frames", 0).refusal()
    assert "does not exist" in label(frames="missing").refusal()
    assert "no train split" in label(frames="tests").refusal()
    assert "no frame that can be read" in label(frames="broken").refusal()
    assert "is not a folder" in label(out="broken/a.jpg").refusal()
    assert "is within" in label("--replace", out="frames/labels").refusal()
    assert "Choose a new folder" in label("--replace", out=".").refusal()
    assert contents(tmp_path) == before


def test_another_choice_needs_replace_and_removes_only_the_earlier_copies(label, frames, tmp_path):
    out = tmp_path / "out"
    assert label("--frames", 6).status == 0
    picture(out / "train/mine.png")
    before = contents(out)
    assert label("--frames", 6).status == 0 and contents(out) == before
    assert "--replace" in label("--frames", 4, "--seed", 1).refusal() and contents(out) == before
    assert "also holds train/mine.png" in label("--frames", 4, "--seed", 1, "--replace").err
    assert copies(out).keys() == {"train/mine.png", *(frame["name"] for frame in listed(out))}


def test_a_users_own_page_or_frame_needs_replace(label, tmp_path):
    picture(tmp_path / "frames/a.jpg")
    for name in ("label.html", "train/a.jpg"):
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        Location.of(tmp_path / "out" / name).write("mine")
        assert f"{name} exists" in label().refusal() and list(contents(tmp_path / "out").values()) == [b"mine"]
        assert label("--replace").status == 0 and b"mine" not in contents(tmp_path / "out").values()


def test_saved_labels_and_their_frames_are_never_changed(label, frames, tmp_path):
    out = tmp_path / "out"
    assert label("--frames", 4).status == 0
    (out / "points.csv").write_text(f"image,x,y\n{min(copies(out))},3,4\n")
    before = contents(out)
    assert "move points.csv away" in label("--frames", 6, "--replace").refusal()
    (out / "label.html").unlink()
    assert "move points.csv away" in label("--frames", 6, "--replace").refusal()
    assert label("--frames", 4).status == 0 and contents(out) == before


def test_a_model_file_names_its_run_if_it_lies_in_one(ifckt, frames, finished, tmp_path):
    for model, run in ((finished.model_path, finished.output), (shutil.copy(finished.model_path, tmp_path), "RUN")):
        assert f"ifckt adapt {run} " in ifckt("label", model, frames, tmp_path / "out", "--frames", 2).out


def test_frames_and_the_folder_may_be_on_s3(ifckt, frames, finished, s3):
    outcome = ifckt("label", finished.output, ingested(frames, f"{s3}/frames"), f"{s3}/out", "--frames", 2)
    assert f"Download and open in a browser: {s3}/out/label.html" in outcome.out
    assert RawData.open(Location.of(f"{s3}/out")).splits.keys() == {"train", "val"}
