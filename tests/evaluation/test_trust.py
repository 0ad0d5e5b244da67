"""Where the teachers cannot see, everything that a run leaves says so, and labels are the cure."""

import html
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from ifckt_ray import load_counter, run_adaptation, run_search
from ifckt_ray.config import StageId
from ifckt_ray.evaluation.trust import warning
from ifckt_ray.runs.results import DISTRUST, Score, Verdict
from ifckt_ray.teaching import Sighting
from tests.helpers import assignments, objective_for, taught_job
from tests.toys import blind, counter, footage, on_the_left, taught_by

COMMANDS = {"adapt": run_adaptation, "tune": run_search}


@pytest.fixture(scope="module", autouse=True)
def blind_teacher():
    with taught_by(blind):
        yield


@pytest.fixture(scope="module")
def settings(smoke, tmp_path_factory):
    root = tmp_path_factory.mktemp("blind")
    return smoke | {"target": footage(root / "drone"), "score.unadapted": True, "cache": root / "cache"}


@pytest.fixture(scope="module", params=COMMANDS)
def made(request, settings, tmp_path_factory):
    return request.param, COMMANDS[request.param](settings, output=tmp_path_factory.mktemp(request.param))


@pytest.fixture
def again(made, settings, tmp_path):
    """Run the command again on a copy of its folder, with some keys changed."""
    output = shutil.copytree(made[1].output, tmp_path / "out")
    return lambda changes=None: COMMANDS[made[0]](settings | (changes or {}), output=output)


def says_so(result, caplog):
    """Return whether the result, the report and the model all warn. They must agree."""
    stored = json.loads(Path(result.output, "result.json").read_text())
    page = html.unescape(Path(result.output, "report.html").read_text())
    caplog.clear()
    load_counter(result.output)
    places = [DISTRUST in text and "`ifckt label`" in text for text in (stored["reason"], page, caplog.text)]
    assert places == [not stored["trusted"]] * 3 and stored["trusted"] is result.trusted is not None
    return places[0]


def test_the_unadapted_model_is_kept_and_everything_warns(ifckt, made, settings, caplog):
    command, result = made
    assert result.winner == "unadapted" and "The teachers cannot judge" in result.reason and says_so(result, caplog)
    outcome = ifckt(command, *assignments(settings | {"output": result.output}))
    assert outcome.status == 0 and f"Trust:  {DISTRUST} The teachers found nobody" in outcome.out
    assert outcome.out.count(DISTRUST) == 1 and DISTRUST in outcome.err
    assert html.unescape(Path(result.output, "report.html").read_text()).count(DISTRUST) == 1


def test_the_verdict_outlives_its_folders_and_scoring_again(made, again, caplog, steps, tmp_path):
    shutil.rmtree(tmp_path / "out" / ("trials" if made[0] == "tune" else "unadapted"))
    for changes in ({}, {}, {"score.images": 3}):
        result = again(changes)
        assert result.winner == "unadapted" and says_so(result, caplog) and result.reason.count(DISTRUST) == 1
        assert "The teachers cannot judge" in result.reason or (changes and made[0] == "tune")
    assert not steps


def validation(folder, model, factor=1):
    """Label frames of the camera with `factor` times a model's counts."""
    (footage(folder, frames=range(6, 9)) / "points.csv").unlink()
    rows = [f"{file.name},{round(factor * load_counter(model).count(file))}" for file in sorted(folder.iterdir())]
    (folder / "counts.csv").write_text("\n".join(["image,count", *rows]))
    return {"target_validation": folder}


def test_labels_that_agree_with_the_model_lift_the_warning_while_they_are_given(made, again, caplog, steps, tmp_path):
    assert not says_so(again(validation(tmp_path / "right", made[1].output)), caplog)
    wrong = again(validation(tmp_path / "wrong", made[1].output, factor=100))
    assert says_so(wrong, caplog) and "it is off by" in wrong.reason
    assert says_so(again(), caplog) and not steps


def test_a_model_that_labels_vouched_for_from_the_start_warns_once_they_are_gone(settings, caplog, tmp_path):
    settings = settings | {"output": tmp_path / "run", "score.unadapted": False}
    labels = validation(tmp_path / "right", run_adaptation(settings, output=tmp_path / "plain").output)
    assert not says_so(run_adaptation(settings | labels), caplog)
    assert says_so(run_adaptation(settings), caplog)


@pytest.mark.parametrize(
    ("mae", "unlabelled", "said"),
    [(11, [], None), (11, ["gate"], None), (11, ["drone"], "Blind."), (11.1, [], "off by 11.1. Label more frames")],
)
def test_labels_vouch_for_the_cameras_that_they_show_if_the_model_is_near_them(mae, unlabelled, said):
    score = Score(value=0, made_of="", target_error=0, target_mean_count=0, target_variation=0)
    score = score.model_copy(update={"target_mae": mae, "target_mean_true": 20})
    text = warning(Verdict(doubt="Blind.", doubted=["drone"]), score, True, unlabelled)
    assert said in text if said else not text


def test_only_the_blind_cameras_labels_lose_their_weight_and_only_beside_the_users(settings, tmp_path):
    def half_blind(camera, frame):
        return (blind if camera.frames.cameras[0] == "drone" else counter)(camera, frame)

    settings = settings | {"target": [settings["target"], footage(tmp_path / "gate", view=1)]}
    for number, labels in enumerate([None, footage(tmp_path / "labels", view=1, frames=range(6, 9))]):
        with taught_by(half_blind):
            job = taught_job(settings | {"output": tmp_path / f"run{number}", "target_labels": labels})
        objective, cameras = objective_for(job, StageId.ENHANCEMENT), job.ranked_target().cameras
        weighted = (objective.confident + objective.uncertain).numpy() > 0
        assert set(cameras[weighted]) == ({"gate"} if labels else {"gate", "drone"})
    perfect = Score(value=0, made_of="", target_error=0, target_mean_count=2, target_variation=0).validated([(2, 2)])
    assert "found nobody in drone" in job.warning(perfect), "the labels show only the other camera"


def test_in_a_hall_that_holds_only_scenery_the_model_that_counts_nobody_wins(settings, tmp_path, monkeypatch):
    """The smoke preset learns too little to pass the guard on the source, so that part of it is left out."""

    def seats(camera, frame):
        return on_the_left(30)

    def time(camera, frame):
        return Sighting(same_for_hours=np.ones((4, 4)), same_throughout=np.ones((4, 4)))

    monkeypatch.setattr("ifckt_ray.evaluation.guard._on_source", lambda *facts: None)
    monkeypatch.setattr("ifckt_ray.evaluation.guard.MIN_PEOPLE", 1e9)  # so any model has found nobody
    hall = {"target": footage(tmp_path / "hall", people=0), "output": tmp_path / "run", "score.guard": True}
    with taught_by(seats, time):
        result = run_adaptation(settings | hall | {"train.lr": 0.02})
    assert result.winner == "adapted" and result.score.teachers_mean_count == 0 and "is scenery" in result.reason
    assert result.adapted_score.target_mean_count < result.unadapted_score.target_mean_count
