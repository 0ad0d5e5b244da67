"""What 24fdaf1 stored still opens, resumes and gives its old counts and ranges."""

import json
import shutil

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from ifckt_ray import load_counter, run_adaptation, run_search
from ifckt_ray.runs.checkpoints import load_tensors
from ifckt_ray.runs.results import JUDGE, Trial
from tests.helpers import contents, ingested, job_for, picture, stored_points
from tests.inference.tensorrt import refused_by_tensorrt
from tests.stored.make import MODELS, ROOT, counts, pictures, settings

RELEASE = "24fdaf1"


@pytest.fixture
def in_place(stored):
    """As if the folders had been made here. A continued run names the run that it came from by its absolute path."""
    for file in (*stored.rglob("config.yaml"), *stored.rglob("run.json")):
        file.write_text(file.read_text().replace(f"{ROOT}/", f"{stored}/"))
    return stored


def test_models_give_their_old_counts(stored, old_counts):
    for name in MODELS:
        assert counts(stored / name) == old_counts[name], name


def test_calibrated_models_give_their_old_ranges_for_any_count_and_camera(stored, tmp_path):
    picture(tmp_path / "elsewhere/a.png")
    for name, ranges in json.loads((stored / "ranges.json").read_text()).items():
        counter = load_counter(stored / name)
        assert [list(counter.calibration.range(count)) for count in (0, 20, 500)] == ranges
        (row,) = counter.predict(tmp_path / "elsewhere")
        assert (row["low"], row["high"]) == pytest.approx(counter.calibration.range(row["count"]))


def test_an_old_onnx_file_gives_its_old_counts_and_ranges_and_says_what_it_lacks(ifckt, stored):
    file, model = stored / "calibrated.onnx", stored / "calibrated.safetensors"
    session = onnxruntime.InferenceSession(file)
    old = [float(session.run(None, {"image": np.asarray(image)})[0]) for image in pictures()]
    assert counts(file) == pytest.approx(old, rel=1e-4) and old == pytest.approx(counts(model), rel=1e-2)
    picture(stored / "a.png")
    (ours,), (theirs,) = (load_counter(one).predict(stored / "a.png") for one in (file, model))
    assert ours["model"] == theirs["model"]
    assert (ours["low"], ours["high"]) == pytest.approx((theirs["low"], theirs["high"]), rel=1e-3)
    assert "Export the model again" in ifckt("evaluate", file, stored / "day").err
    assert {"Resize with antialias", "Transpose of UINT8"} < set(refused_by_tensorrt(onnx.load(file)))


@pytest.mark.long
def test_a_calibrated_model_exports_to_the_counts_of_its_old_onnx_file(stored, ifckt):
    assert (
        ifckt("export", stored / "calibrated.safetensors", stored / "calibrated.onnx").status == 0
    )  # it knows its own
    session = onnxruntime.InferenceSession(stored / "calibrated.onnx")
    found = [float(session.run(None, {"image": np.asarray(image)})[0]) for image in pictures()]
    assert found == pytest.approx(counts(stored / "calibrated.safetensors"), rel=1e-2)


def test_a_data_set_opens_whole(stored, tmp_path):
    assert stored_points(stored / "day-shards") == stored_points(ingested(stored / "day", tmp_path / "new"))


@pytest.mark.parametrize("name", ["run", "labelled", "search", "search/best", "search/trials/000"])
def test_reports_are_written_again(ifckt, stored, name):
    assert ifckt("report", stored / name).status == 0
    score = json.loads((stored / name / "result.json").read_text())["score"]["value"]
    assert f"{score:.3f}" in (stored / name / "report.html").read_text()


def test_finished_runs_are_not_trained_again(in_place, old_counts, steps):
    first = in_place / "run"
    assert counts(run_adaptation(settings(in_place, "run")).output) == old_counts["run"]
    assert (
        counts(run_adaptation(first, target=in_place / "far", output=in_place / "north").output) == old_counts["north"]
    )
    labelled = run_adaptation(first, target_labels=in_place / "labels", output=in_place / "labelled")
    assert counts(labelled.output) == old_counts["labelled"] and not steps


def test_an_unfinished_run_keeps_its_checkpoint_and_goes_on_from_the_warm_up(stored, old_counts, steps, capsys):
    """Its stages I and II had other frames, crops and labels, so it ends near its old counts, and not on them."""
    (checkpoint,) = stored.glob("unfinished/checkpoints/*")
    content, resumed = checkpoint.read_bytes(), counts(run_adaptation(settings(stored, "unfinished")).output)
    assert resumed == pytest.approx(old_counts["unfinished, at its end"].expected, rel=0.05)
    assert steps == list(range(4, 12))
    assert (checkpoint.parent / "earlier" / checkpoint.name).read_bytes() == content
    assert "from the last stage that still holds" in capsys.readouterr().err


def test_a_data_set_has_no_times(stored):
    job = job_for(settings(stored, "new") | {"target": stored / "day-shards"})
    assert job.data.target.time(0) is None and job.data.target.image(0).size == (192, 128)


def test_a_search_keeps_its_winner_and_goes_on_from_its_stages(stored, old_counts, steps):
    before = json.loads((stored / "search/result.json").read_text())
    assert counts(run_search(settings(stored, "search")).output) == old_counts["search"] and not steps
    result = run_search(settings(stored, "search") | {"search.trials": 3})
    unscored = [one.model_copy(update={"score": None, "seconds_per_frame": None}) for one in result.trials[:2]]
    assert unscored == [Trial(**trial | {"score": None}) for trial in before["trials"]] and min(steps) >= 4
    assert {score.judge for score in (result.unadapted_score, *(one.score for one in result.trials))} == {JUDGE}


def test_a_labels_folder_trains_from_the_stages_of_a_continued_run_and_adds_nothing_to_them(in_place, steps):
    before = contents(in_place / "run")
    result = run_adaptation(in_place / "labelled", output=in_place / "again")
    assert (result.trained_frames, result.calibration.frames) == (3, 9) and min(steps) == 4
    assert contents(in_place / "run") == before


def test_stages_that_keep_their_keys_still_train_to_the_same_weights(stored):
    """If this fails, training has changed: raise `stage_cache.TRAINING_VERSION`, so that old stages are not reused."""
    old = shutil.move(stored / "unfinished/stages", stored / "old stages")
    run_adaptation(settings(stored, "unfinished") | {"output": stored / "fresh"})
    files, (stage_one,) = list(old.glob("warm_up-*.pt")), old.glob("alignment-*.pt")
    assert len(files) == 3  # two teachers and the counter
    assert not (stored / "fresh/stages" / stage_one.name).exists(), "it trained on frames that are held back now"
    for file in files:
        new = load_tensors((stored / "fresh/stages" / file.name).read_bytes())
        torch.testing.assert_close(new["network"], load_tensors(file.read_bytes())["network"], rtol=0, atol=2e-4)
