"""A camera's owner has no labelled photos."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from ifckt_ray import load_counter, run_adaptation
from ifckt_ray.config import StageId
from ifckt_ray.engine.stage_cache import stage_file
from ifckt_ray.model.file import read_model
from ifckt_ray.utils import Location
from tests.helpers import assignments, commands_in, interrupt_at, objective_for, pasted, same_weights, taught_job
from tests.toys import blind, counter, detector, footage, taught_by


@pytest.fixture(scope="module", autouse=True)
def toy_detector():
    with taught_by(detector):
        yield


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    return {"preset": "smoke", "runtime": "local", "target": footage(tmp_path_factory.mktemp("footage") / "gate")}


@pytest.fixture(scope="module")
def first(gate, tmp_path_factory):
    return run_adaptation(gate, output=tmp_path_factory.mktemp("first"))


def test_a_run_hands_out_its_one_model_and_claims_nothing_about_a_source(first):
    assert (first.winner, first.trusted, first.unadapted_score) == ("adapted", True, None)
    assert first.score.teachers_mean_count == pytest.approx(2, rel=1e-3) and first.score.source_mae is None
    assert read_model(Location.of(first.model_path)).provenance.source is None
    assert not Path(first.output, "unadapted").exists()


def test_the_warm_up_learns_the_detectors_people(gate, tmp_path):
    job = taught_job(gate | {"output": tmp_path, "data.crop": 256})
    batch = objective_for(job, StageId.WARM_UP).batches()(0)
    assert batch["source_density"].sum((1, 2, 3)) == pytest.approx([2] * 4, rel=1e-3)


def test_the_command_resumes_to_the_same_model_and_then_trains_no_more(ifckt, gate, first, tmp_path, steps):
    settings = gate | {"output": tmp_path}
    with pytest.MonkeyPatch.context() as patch, interrupt_at(patch, 6):
        run_adaptation(settings)
    steps.clear()
    outcome = ifckt("adapt", *assignments(settings))
    assert outcome.status == 0 and "Without a source, there is no unadapted model" in outcome.out
    assert same_weights(run_adaptation(settings), first) and steps == list(range(4, 12))


def test_the_next_camera_gets_a_warm_up_of_its_own(first, tmp_path):
    result = run_adaptation(first.output, target=footage(tmp_path / "north", view=1), output=tmp_path / "run")
    assert (result.winner, result.reused_steps) == ("adapted", 0) and not same_weights(result, first)


def test_labels_train_only_stage_two_again(first, tmp_path):
    labels = footage(tmp_path / "labels", frames=range(6, 9))
    result = run_adaptation(first.output, target_labels=labels, output=tmp_path / "run")
    assert (result.reused_steps, result.trained_frames) == (8, 3) and not same_weights(result, first)


def test_a_source_can_be_added_later(first, smoke, tmp_path):
    result = run_adaptation(first.output, source=smoke["source"], output=tmp_path)
    assert result.reused_steps == 0 and result.unadapted_score and result.adapted_score.source_mae > 0


def test_a_folder_without_a_source_is_not_resumed_with_one(ifckt, gate, first, smoke):
    settings = gate | {"source": smoke["source"], "output": first.output}
    assert "the source's images changed" in ifckt("adapt", *assignments(settings)).refusal()


def test_a_search_its_plan_and_the_doctor(ifckt, gate, tmp_path):
    words = assignments(gate | {"output": tmp_path / "search"})
    doctor, plan = ifckt("doctor", *words), ifckt("tune", *words, "--dry-run")
    assert doctor.status == 0 and "has the weights" in doctor.out
    assert plan.status == 0 and "stage II" in plan.out and "unadapted" not in plan.out
    found = ifckt("tune", *words, "--json").json()
    assert (found["winner"], found["trusted"], len(found["trials"])) == ("adapted", True, 2)
    assert found["trials"][1]["steps"] < 12 and load_counter(tmp_path / "search").count(gate["target"] / "00.png") > 0


def test_the_report_and_its_next_steps_name_no_source(ifckt, gate, first, tmp_path):
    run = shutil.copytree(first.output, tmp_path / "run")
    assert ifckt("report", run).status == 0
    page = (run / "report.html").read_text()
    assert "validation slice" not in page and "None" not in page and "The teachers&#39; mean count" in page
    train, *others = map(pasted, commands_in(page))
    assert train == ["adapt", f"target={gate['target']}", f"output={run}-full"]
    assert [words[0] for words in others] == ["label", "adapt", "predict", "export"]
    assert ifckt(*others[2]).status == 0


@pytest.mark.parametrize(
    "settings",
    [
        ["method.variant=no-adapt"],
        ["method.variant=ifckt"],
        ["method.repaired=false"],
        ["preset=paper"],
        ["preset=cpu", "teacher.detector=null"],
        ["teacher.scenery=false"],
    ],
    ids=" ".join,
)
def test_what_needs_a_source_is_refused_before_anything_is_written(ifckt, gate, tmp_path, settings):
    assert "source: missing" in ifckt("adapt", *assignments(gate), f"output={tmp_path}", *settings).refusal()
    assert not any(tmp_path.iterdir())


def test_the_warm_ups_key_follows_all_that_decides_the_labels(gate, tmp_path):
    def key(changes=None):
        output = tmp_path / f"run{len(list(tmp_path.iterdir()))}"
        return stage_file(StageId.WARM_UP, taught_job(gate | {"output": output} | (changes or {}))).name

    def named_by_time(step):
        folder = tmp_path / f"every {step} hours"
        folder.mkdir()
        for number in range(6):
            shutil.copy(gate["target"] / f"{number:02}.png", folder / f"2024-05-01_{step * number:02}-00-00.png")
        return folder

    changes = [{"teacher.confidence": 0.5}, {"teacher.frames": 3}, {"data.max_camera_size": 999}]
    changes += [{"target": folder} for folder in (footage(tmp_path / "north", 1), *map(named_by_time, (1, 3)))]
    keys = [key(), *map(key, changes)]
    with taught_by(counter):
        keys.append(key())
    assert len(set(keys)) == len(keys) and key({"method.gamma1": 5}) == keys[0]


def test_where_the_teachers_are_blind_the_users_labels_stand_in_for_the_source(gate, tmp_path):
    labels = footage(tmp_path / "labels", frames=range(6, 9))
    with taught_by(blind):
        job = taught_job(gate | {"output": tmp_path / "run", "target_labels": labels, "data.crop": 256})
    batch = objective_for(job, StageId.ENHANCEMENT).batches()(0)
    np.testing.assert_allclose(batch["source_density"].sum((1, 2, 3)), 2, rtol=1e-3)


def test_an_empty_scene_is_not_trusted_and_is_no_failure(ifckt, gate, tmp_path):
    empty = {"target": footage(tmp_path / "night", people=0), "output": tmp_path / "run", "score.guard": True}
    assert ifckt("adapt", *assignments(gate | empty)).status == 0
    result = json.loads((tmp_path / "run/result.json").read_text())
    assert (result["winner"], result["trusted"]) == ("adapted", False) and "found nobody" in result["reason"]
