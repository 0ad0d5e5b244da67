"""No command replaces or deletes what it did not itself write from the same input."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import typer
from PIL import Image

from ifckt_ray import TrainingError, UserError, run_adaptation
from ifckt_ray.cli import app
from ifckt_ray.commands import demo
from ifckt_ray.data.ingest import writer as ingest
from ifckt_ray.data.synthetic import write_scenes
from ifckt_ray.runs import lease
from ifckt_ray.utils import Location
from tests.helpers import (
    COLLAPSING,
    assignments,
    contents,
    ingested,
    interrupt_at,
    picture,
    same_weights,
    stored_counts,
)

pytestmark = pytest.mark.long

# Each command that writes, and places where a user's file would be in its way.
WRITERS = {
    "adapt": ("adapt {smoke} output=out", ["out/config.yaml", "out/adapted/model.safetensors", "out/data/target"]),
    "tune": ("tune {smoke} output=out search.trials=1", ["out/trials/000/result.json", "out/data/target"]),
    "demo": ("demo --output out", ["out/scenes/day/points.csv", "out/trials.csv"]),
    "ingest": ("ingest {scenes}/dusk out", ["out", "out/manifest.json"]),
    "inspect": ("inspect {scenes}/dusk --preview out/a.png", ["out/a.png"]),
    "export": ("export {small_model} out/a.onnx", ["out/a.onnx"]),
    "predict": (
        "predict {model} {scenes}/dusk/test --csv out/a.csv --maps out --overlays out",
        ["out/a.csv", "out/0001.npy", "out/0002.overlay.jpg"],
    ),
    "report": ("report out", ["out/report.html"]),
    "evaluate": ("evaluate {model} {scenes}/dusk --csv out/a.csv", ["out/a.csv"]),
    "calibrate": ("calibrate {model} {scenes}/dusk out/a.safetensors --level 0.8", ["out/a.safetensors"]),
    "label": ("label {model} {scenes}/dusk out --frames 2", ["out/label.html"]),
}
READERS = {"doctor"}


@pytest.fixture(scope="module")
def without_graph(smoke, tmp_path_factory):
    """A model that exports in a few seconds."""
    return run_adaptation(smoke | {"output": tmp_path_factory.mktemp("small"), "method.graphs": False}).output


def test_every_command_is_known_to_write_or_not():
    assert set(typer.main.get_command(app).commands) == WRITERS.keys() | READERS


@pytest.mark.parametrize(
    ("name", "place"), [(name, place) for name, (_, places) in WRITERS.items() for place in places]
)
def test_a_users_file_is_kept_until_replace_and_the_commands_own_needs_none(
    ifckt, smoke, scenes, finished, without_graph, tmp_path, monkeypatch, steps, name, place
):
    monkeypatch.chdir(tmp_path)
    short = {"teacher.steps": 1, "teacher.frames": 1, "search.trials": 1, "score.guard": False}
    short |= {f"train.{stage}_steps": 1 for stage in ("warmup", "stage1", "stage2")}
    monkeypatch.setattr(demo, "RECIPE", demo.RECIPE | short)
    monkeypatch.setattr(
        demo,
        "write_scenes",
        lambda root, look, splits, **rest: write_scenes(root, look, dict.fromkeys(splits, 4), **rest),
    )
    monkeypatch.setattr(demo, "_on_this_node", lambda: {"runtime": "local"})
    settings = " ".join(assignments(smoke | {"target": scenes / "dusk"}))
    command = (
        WRITERS[name][0].format(smoke=settings, scenes=scenes, model=finished.output, small_model=without_graph).split()
    )
    if name == "report":
        shutil.copytree(finished.output, "out")
    if Path(place).suffix:
        Location.of(place).write("path,count\r\nmine.png,3\r\n")
    else:
        ingested(scenes / "day", place)
    before = contents(tmp_path)
    message = ifckt(*command).refusal()
    assert Path(place).name in message and "--replace" in message
    assert contents(tmp_path) == before and not steps
    assert ifckt(*command, "--replace").status == 0
    assert any(not file.exists() or file.read_bytes() != content for file, content in before.items())
    assert ifckt(*command).status == 0


def test_replace_leaves_what_no_run_writes(adapt, smoke, finished, tmp_path):
    adapt({"seed": 1})
    mine = [tmp_path / "run" / name for name in ("notes.txt", "checkpoints/best.pt", "adapted/photo.png")]
    for file in mine:
        file.write_text("mine")
    assert same_weights(run_adaptation(smoke | {"output": tmp_path / "run"}, replace=True), finished)
    assert [file.read_text() for file in mine] == ["mine"] * 3


def test_not_even_replace_destroys_an_input(ifckt, smoke, scenes, finished, tmp_path):
    run, photo = shutil.copytree(finished.output, tmp_path / "run"), tmp_path / "a.png"
    picture(photo)
    ingested(scenes / "day", run / "data/target")
    (tmp_path / "latest").symlink_to(run)
    before = contents(tmp_path)
    for changes, expected in [
        ({"init": tmp_path / "latest"}, "is what this run starts from"),
        ({"init": run}, "is what this run starts from"),
        ({"source": run / "data/target", "target": scenes / "dusk"}, "where a run keeps its copy"),
    ]:
        assert expected in ifckt("adapt", *assignments(smoke | changes | {"output": run}), "--replace").refusal()
    for file in (photo, run / "model.safetensors"):
        assert "this command's inputs" in ifckt("predict", run, photo, "--csv", file, "--replace").refusal()
    os.mkfifo(tmp_path / "pipe")
    assert "or a device" in ifckt("predict", run, photo, "--csv", tmp_path / "pipe", "--replace").refusal()
    assert contents(tmp_path) == before


def test_the_outputs_of_another_input_or_model_are_kept(ifckt, adapt, finished, scenes, tmp_path):
    other = adapt({"seed": 1}).output
    for option, place in [("--csv", "a.csv"), ("--maps", "maps"), ("--overlays", "overlays")]:
        assert ifckt("predict", finished.output, scenes / "dusk/test", option, tmp_path / place).status == 0
        for inputs in ([finished.output, scenes / "day/train"], [other, scenes / "dusk/test"]):
            assert "--replace" in ifckt("predict", *inputs, option, tmp_path / place).refusal()
    assert ifckt("inspect", scenes / "day", "--preview", tmp_path / "a.png").status == 0
    assert "--replace" in ifckt("inspect", scenes / "dusk", "--preview", tmp_path / "a.png").refusal()


def test_ingest_brings_its_own_data_set_up_to_date_unless_something_would_be_lost(scenes, tmp_path):
    raw, shards = shutil.copytree(scenes / "day", tmp_path / "card"), tmp_path / "shards"
    ingested(raw, shards)
    picture(raw / "train/new.png")
    with open(raw / "points.csv", "a") as labels:
        labels.write("train/new.png,3,3\ntrain/0001.png,3,3\n")
    counts = stored_counts(ingested(raw, shards))
    assert len(counts) == 13
    with pytest.raises(UserError, match=r"other labels: train/0000\.png.*--replace"):
        ingested(raw, shards, labels=False)
    picture(raw / "train/0004.png", (192, 128))
    with pytest.raises(UserError, match=r"\(changed: train/0004\.png\).*--replace"):
        ingested(raw, shards)
    assert stored_counts(shards) == counts


def test_of_two_ingests_into_one_place_the_second_is_refused(ifckt, scenes, tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "RENEWAL", 0.2)
    write_shard = ingest.write_shard

    def meanwhile(*arguments):
        monkeypatch.setattr(ingest, "write_shard", write_shard)
        shard = write_shard(*arguments)
        assert "is in use by process" in ifckt("ingest", scenes / "dusk", tmp_path, "--replace").refusal()
        return shard

    monkeypatch.setattr(ingest, "write_shard", meanwhile)
    ingested(scenes / "day", tmp_path)
    assert ifckt("inspect", tmp_path, "--json").json()["splits"]["train"]["images"] == 12


def test_inspect_names_missing_and_damaged_shards(ifckt, scenes, tmp_path):
    test, train = sorted(ingested(scenes / "dusk", tmp_path).glob("shards/*"))
    test.unlink()
    train.write_bytes(train.read_bytes().replace(b"PNG", b"PNH", 1))
    message = ifckt("inspect", tmp_path).refusal()
    assert f"{test} is missing" in message and f"{train} is damaged" in message
    assert ifckt("ingest", scenes / "dusk", tmp_path).status == ifckt("inspect", tmp_path).status == 0


def test_an_unfinished_run_goes_on_with_its_stored_frames(adapt, finished, scenes, tmp_path, monkeypatch, capsys):
    camera = shutil.copytree(scenes / "dusk/train", tmp_path / "camera")
    with interrupt_at(monkeypatch, 6):
        adapt({"target": camera})
    picture(camera / "new.png")
    (camera / "half-written.png").touch()
    (camera / "0000.png").unlink()
    assert same_weights(adapt({"target": camera}), finished)
    assert "(new: new.png; gone: 0000.png). Going on with the 8 frames that it stored" in capsys.readouterr().err
    with pytest.raises(UserError, match=r"new: new\.png; gone: 0000\.png.* give target=.*/run/data/target"):
        adapt({"target": camera})
    assert same_weights(adapt({"target": tmp_path / "run/data/target"}), finished)


def test_a_failed_run_is_cured_on_its_stored_frames_within_todays_mask(adapt, scenes, tmp_path):
    camera = shutil.copytree(scenes / "dusk/train", tmp_path / "camera")
    with pytest.raises(TrainingError, match="collapsed"):
        adapt(COLLAPSING | {"target": camera})
    cured = COLLAPSING | {"target": camera, "score.guard": False}
    Image.fromarray(np.arange(192)[None].repeat(128, 0) < 96).save(camera / "roi.png")
    expected = adapt(cured, "before the new frame").score
    picture(camera / "new.png", (192, 128))
    assert adapt(cured).score == expected


def test_an_unfinished_run_names_the_images_of_another_camera_or_source(adapt, scenes, tmp_path, monkeypatch):
    raw = {"source": shutil.copytree(scenes / "day", tmp_path / "day"), "target": scenes / "dusk/train"}
    with interrupt_at(monkeypatch, 6):
        adapt(raw)
    with pytest.raises(UserError, match=r"target's images or labels changed .*changed: 0000\.png"):
        adapt(raw | {"target": scenes / "day/train"})
    with open(tmp_path / "day/points.csv", "a") as labels:
        labels.write("train/0007.png,3,3\n")
    with pytest.raises(UserError, match=r"\(other labels: train/0007\.png\)"):
        adapt(raw)
