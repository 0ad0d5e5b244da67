"""What 4060a39 stored still opens, resumes and gives its old counts."""

import json
import lzma
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from ifckt_ray import TrainingError, UserError, load_counter, run_adaptation, run_search
from ifckt_ray.config import StageId, schema
from ifckt_ray.engine.stage_cache import stage_file
from ifckt_ray.model.file import read_model
from ifckt_ray.runs.checkpoints import load_tensors
from ifckt_ray.runs.migrations import BEFORE_TEACHERS
from ifckt_ray.runs.results import JUDGE
from ifckt_ray.utils import Location
from tests.helpers import ROOT, assignments, contents, ingested, job_for, picture, stored_points
from tests.stored.make import counts

RELEASE = "4060a39"
RECIPE = {"preset": "smoke", "runtime": "local", "score.images": 2, "model.encoder_strides": [4]}
RUNS = {
    "run": {"seed": 4},  # the unadapted model scores better
    "unfinished": {"score.unadapted": False, "train.checkpoint_every": 9},
    "collapsed": {"score.guard": True, "data.density_scale": 1e-4, "score.unadapted": False},
}


def settings(root, name):
    """Return the config with which that release made the folder `name`."""
    return RECIPE | RUNS.get(name, {}) | {"source": root / "day-shards", "target": root / "dusk", "output": root / name}


def test_models_give_their_old_counts(stored, old_counts, capsys):
    for name in old_counts.keys() - {"unfinished, at its end"}:
        assert counts(stored / name) == old_counts[name], name
    assert f"{stored}/run/model.safetensors was made with the smoke preset" in capsys.readouterr().err


def test_the_onnx_file_of_its_run_gives_the_old_counts(old_counts, tmp_path):
    """That release's graph does not apply the size cap, and the file has no digest."""
    (file := tmp_path / "run.onnx").write_bytes(lzma.decompress((ROOT / "tests/stored/4060a39.onnx.xz").read_bytes()))
    assert counts(file) == old_counts["run"]


def test_a_data_set_opens_whole_and_takes_the_same_images_again(ifckt, stored, tmp_path):
    assert stored_points(stored / "day-shards") == stored_points(ingested(stored / "day", tmp_path / "new"))
    assert ifckt("inspect", stored / "day-shards", "--json").json() == ifckt("inspect", stored / "day", "--json").json()
    assert "--replace" in ifckt("ingest", stored / "dusk", stored / "day-shards").refusal()
    assert ifckt("ingest", stored / "day", stored / "day-shards").status == 0


@pytest.mark.parametrize("name", ["run", "collapsed", "search", "search/best", "search/trials/000"])
def test_reports_are_written_again(ifckt, stored, name):
    assert ifckt("report", stored / name).status == 0
    score = json.loads((stored / name / "result.json").read_text())["score"]["value"]
    assert f"{score:.3f}" in (stored / name / "report.html").read_text()


def test_a_run_whose_unadapted_model_won_keeps_its_counts_and_names_the_winner(stored, old_counts, steps, capsys):
    result = run_adaptation(settings(stored, "run"))
    assert counts(result.model_path) == counts(stored / "run/adapted") == old_counts["run"] and not steps
    said = capsys.readouterr().err
    assert f"The better model is in {stored}/run/unadapted" in said and f"give {stored}/run/unadapted" in said


def test_such_a_run_does_not_print_its_losing_model_as_the_winner(ifckt, stored):
    printed = ifckt("adapt", *assignments(settings(stored, "run"))).out
    assert "Winner" not in printed and f"The better model is in {stored}/run/unadapted" in printed


def test_a_run_chooses_again_when_it_is_given_labels(stored, old_counts, tmp_path, steps):
    picture(tmp_path / "labelled/a.png")
    (tmp_path / "labelled/counts.csv").write_text("image,count\na.png,99\n")
    result = run_adaptation(settings(stored, "run") | {"target_validation": tmp_path / "labelled"})
    assert result.winner == "unadapted" and counts(result.output) == old_counts["run/unadapted"] and not steps
    assert counts(stored / "run/adapted") == old_counts["run"]


def test_an_unfinished_run_keeps_its_files_and_goes_on_with_a_teacher_on_its_own_encoder(stored, capsys):
    before = {file.name: file.read_bytes() for file in stored.glob("unfinished/checkpoints/*9.pt")}
    result = run_adaptation(settings(stored, "unfinished"))
    said = capsys.readouterr().err
    assert before == {file.name: file.read_bytes() for file in stored.glob("unfinished/checkpoints/earlier/*")} != {}
    assert "from the last stage that still holds" in said and said.count("Training the teacher on test_resnet") == 1
    assert result.steps == 12 and not read_model(Location.of(result.model_path)).network.spec.frozen


def test_a_folder_keeps_the_defaults_that_it_began_with(stored, monkeypatch, steps):
    """The preset has gained a frozen encoder since. Here it has more steps too."""
    changed = schema._preset("smoke") | {"train.stage2_steps": 9, "score.images": 3}
    monkeypatch.setattr(schema, "_preset", lambda name: changed)
    with pytest.raises(UserError, match=r"replace it\.\n  - train\.lr: was 0\.001, now 0\.5$"):
        run_adaptation(settings(stored, "unfinished") | {"train.lr": 0.5})
    assert run_adaptation(settings(stored, "unfinished")).winner and steps[-1] == 11


def test_an_old_model_as_init_brings_its_architecture_and_rates_that_suit_it(stored):
    paths = {key: settings(stored, "new")[key] for key in ("source", "target", "output")}
    cfg = job_for(paths | {"preset": "cpu", "init": stored / "run", "train.lr": 5e-4}).cfg
    assert (cfg.model.encoder, cfg.model.frozen, cfg.model.width) == ("test_resnet", False, 8)
    assert (cfg.train.warmup_lr, cfg.train.lr) == (3e-4, 5e-4)  # a value that is given stays, even if it is the default


def test_a_run_knows_its_own_copy_of_the_frames_wherever_they_came_from(stored):
    claim = stored / "unfinished/run.json"
    claim.write_text(claim.read_text().replace("/stored/dusk", "/project/data/target"))
    assert run_adaptation(settings(stored, "unfinished")).winner


def test_a_users_data_set_in_a_run_folder_is_not_taken_for_its_copy(stored):
    mine = contents(stored / "day-shards")
    shutil.rmtree(stored / "run/data/target")
    shutil.copytree(stored / "day-shards", stored / "run/data/target")
    with pytest.raises(UserError, match="holds a data set that no run put there"):
        run_adaptation(settings(stored, "run"))
    assert sorted(contents(stored / "run/data/target").values()) == sorted(mine.values())


def test_a_collapsed_run_counts_only_once_it_is_accepted(stored, old_counts, steps):
    with pytest.raises(UserError, match="The model collapsed"):
        load_counter(stored / "collapsed")
    with pytest.raises(TrainingError, match="The model collapsed"):
        run_adaptation(settings(stored, "collapsed"))
    result = run_adaptation(settings(stored, "collapsed") | {"score.guard": False})
    assert counts(result.output) == old_counts["collapsed/model.safetensors"] and not steps


def test_a_search_keeps_its_winner_and_goes_on_from_its_warm_up(stored, old_counts, steps):
    before = json.loads((stored / "search/result.json").read_text())
    assert counts(run_search(settings(stored, "search")).output) == old_counts["search"] and not steps
    result = run_search(settings(stored, "search") | {"search.trials": 3})
    assert [trial.values for trial in result.trials[:2]] == [trial["values"] for trial in before["trials"]]
    assert result.trials[2].steps == 8
    scores = result.unadapted_score, *(trial.score for trial in result.trials)
    assert {score.judge for score in scores} == {JUDGE}


def test_a_stage_that_keeps_its_key_still_trains_to_the_same_weights(stored):
    """If this fails, training has changed: raise `stage_cache.TRAINING_VERSION`, so that old stages are not reused."""
    recipe = json.loads((stored / "unfinished/run.json").read_text())["experiment"]
    recipe = {key: value for key, value in recipe.items() if key.startswith(("method.", "model.", "data.", "train."))}
    run_adaptation(settings(stored, "unfinished") | BEFORE_TEACHERS | recipe | {"output": stored / "fresh"})
    (old,) = stored.glob("search/stages/*")
    new = load_tensors((stored / "fresh/stages" / old.name).read_bytes())
    torch.testing.assert_close(new["network"], load_tensors(old.read_bytes())["network"], rtol=0, atol=2e-4)


def test_a_stage_from_before_deep_images_were_scaled_has_another_key(stored):
    Image.fromarray(np.full((128, 192), 4000, np.uint16)).save(stored / "day/train/0000.png")
    job = job_for(settings(stored, "new") | {"source": stored / "day"})
    as_before = replace(job, data=replace(job.data, source=replace(job.data.source, deep=False)))
    assert stage_file(StageId.WARM_UP, job) != stage_file(StageId.WARM_UP, as_before)


def test_a_stage_from_before_maps_were_normalised_has_another_key(stored, monkeypatch):
    job = job_for(settings(stored, "new") | {"model.encoder": "test_convnext", "model.frozen": False})
    now = stage_file(StageId.WARM_UP, job)
    monkeypatch.setattr("ifckt_ray.engine.stage_cache.has_layer_norm", lambda *encoder: False)
    assert stage_file(StageId.WARM_UP, job) != now
