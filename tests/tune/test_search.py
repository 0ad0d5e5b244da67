"""Spaces, and searches without Ray. `test_ray` runs the same store under Tune."""

import csv
import json
import math
from pathlib import Path
from statistics import median

import pytest

from ifckt_ray import Config, TrainingError, UserError, run_adaptation, run_search
from ifckt_ray.config import load_config
from ifckt_ray.runtime.local import LocalRuntime
from ifckt_ray.tune.space import Space
from tests.helpers import COLLAPSING, ROOT, assignments, same_weights

PAPER = {"gamma1": 1, "gamma2": 0.3, "gamma3": 1, "lambda": 0.74, "N": 3, "K": 3}
PAPER = {f"method.{key}": value for key, value in PAPER.items()}


def table(folder):
    with open(f"{folder}/trials.csv", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("file", sorted(ROOT.glob("search_spaces/*")), ids=lambda file: file.name)
def test_shipped_spaces_start_from_the_papers_values(file):
    space = Space.load(file).around(cfg := Config(preset="cpu"))
    assert space.configure(cfg, space.first(cfg)) == cfg and Space.load(space.document()) == space


@pytest.mark.parametrize(
    ("space", "expected"),
    [
        ({}, "names no key"),
        ({"method.gama1": {"float": [0, 1]}}, r"nearest is method\.gamma1"),
        ({"method.gamma1": [0, 1]}, "write {float"),
        ({"method.gamma1": {"log_float": [0, 1]}}, "above 0"),
        ({"method.gamma1": {"float": [2, 1]}}, "is above high"),
        ({"method.lambda": {"float": [0, 2]}}, "less than or equal to 1"),
        ({"method.N": {"float": [1, 4]}}, "valid integer"),
        ({"method.variant": {"choice": ["best"]}}, "not 'best'"),
        ({"data.val_share": {"float": [0.1, 0.2]}}, "cannot be searched"),
        ({"start": [{"method.N": 1}]}, "names no key"),
        ({"method.N": {"int": [1, 3]}, "start": {"method.N": 1}}, "start: write a list"),
        ({"method.N": {"int": [1, 3]}, "start": [{"method.K": 1}]}, r"start: method\.K is not searched"),
        ({"method.N": {"int": [1, 3]}, "start": [{"method.N": "two"}]}, r"start: method\.N: .*not 'two'"),
    ],
)
def test_a_mistake_in_a_space_is_named(space, expected):
    with pytest.raises(UserError, match=expected):
        Space.load(space)


def test_a_search_starts_with_the_paper_and_keeps_its_best_trial(ifckt, smoke, finished, tmp_path):
    printed = ifckt("tune", *assignments(smoke), f"output={tmp_path}", "search.trials=3", "--json").json()
    assert printed == json.loads((tmp_path / "result.json").read_text())
    rows = table(tmp_path)
    assert len({row["method.gamma3"] for row in rows}) == 3 and {key: float(rows[0][key]) for key in PAPER} == PAPER
    assert float(rows[0]["score"]) == finished.score.value
    scores, verdict = [float(row["score"]) for row in rows], printed["against_defaults"]
    assert verdict["difference"] == pytest.approx(min(scores[1:]) - scores[0])
    best = scores.index(min(scores)) if -verdict["difference"] > verdict["noise"] > 0 else 0
    assert (printed["best_trial"], verdict["kept_defaults"]) == (best, best == 0)
    assert Path(printed["model_path"]).read_bytes() == (tmp_path / f"trials/00{best}/model.safetensors").read_bytes()
    assert {"config.yaml", "metrics.jsonl", "report.html", "result.json"} < {f.name for f in tmp_path.glob("best/*")}
    assert f"The search chose trial {best}," in (tmp_path / "report.html").read_text()


def test_every_kind_of_dimension_reaches_the_trials(ifckt, smoke, tmp_path, monkeypatch, fake_trainer):
    (tmp_path / "space.txt").write_text(
        "train:\n  lr: {log_float: [1e-5, 1e-4]}\n  stage1_steps: {int: [1, 2]}\n"
        "data.jitter: {float: [0, 0.1]}\nmodel.critic_widths: {choice: [[4], [4, 4]]}\n"
    )
    (tmp_path / "job.yaml").write_text(json.dumps(smoke | {"output": str(tmp_path / "search")}))
    monkeypatch.setenv("IFCKT_CONFIG", str(tmp_path / "job.yaml"))
    first, second = ifckt("tune", "--space", tmp_path / "space.txt", "--json").json()["trials"]
    assert list(first["values"].values()) == [1e-4, 2, 0.1, [4]]
    rate, steps, jitter, widths = second["values"].values()
    assert 1e-5 < rate < 1e-4 and 0 < jitter < 0.1 and widths in ([4], [4, 4])
    assert json.loads((tmp_path / "search/trials/001/result.json").read_text())["steps"] == 8 + steps


def test_a_search_resumes_and_extends_without_training_a_trial_twice(smoke, tmp_path, monkeypatch, fake_trainer):
    cfg, started, train = smoke | {"output": tmp_path}, [], LocalRuntime.train

    def interrupted_once(runtime, job):
        started.append(job.cfg.method.gamma3)
        if len(started) == 2:
            raise KeyboardInterrupt
        train(runtime, job)

    monkeypatch.setattr(LocalRuntime, "train", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        run_search(cfg)
    two = run_search(cfg)
    assert run_search(cfg) == two and len(started) == 3 and started[1] == started[2]
    four = run_search(cfg | {"search.trials": 4})
    assert four.trials[:2] == two.trials and len(started) == 5 and len(set(started)) == len(table(tmp_path)) == 4
    with pytest.raises(UserError, match="the search space"):
        run_search(cfg, {"method.N": {"int": [1, 2]}})


def test_the_sampler_steers_towards_good_values_and_the_pruner_stops_bad_ones(smoke, tmp_path, fake_trainer):
    """The fake trainer's best γ1 is 0.1, and the first ten trials are random."""
    result = run_search(
        smoke | {"output": tmp_path, "search.trials": 30}, {"method.gamma1": {"log_float": [1e-4, 1e4]}}
    )
    distances = [abs(math.log10(trial.values["method.gamma1"]) + 1) for trial in result.trials]
    assert median(distances[10:]) < median(distances[:10]) and result.best_trial == distances.index(min(distances))
    assert result.trials[distances.index(max(distances[3:]))].stopped


def test_a_failed_trial_is_recorded_and_the_search_goes_on(smoke, tmp_path):
    result = run_search(smoke | {"output": tmp_path, "train.lr": 1e30}, {"train.lr": {"grid": [1e-4, 1e30]}})
    assert [row["status"] for row in table(tmp_path)] == ["failed", "ok"]
    assert "diverged" in result.trials[0].failure and result.best_trial == 1


def test_a_search_in_which_every_trial_collapses_has_no_winner(smoke, tmp_path):
    with pytest.raises(TrainingError, match=r"(?s)Every trial.*trial 1: The model collapsed"):
        run_search(smoke | COLLAPSING | {"output": tmp_path})
    assert not (tmp_path / "best").exists()


def test_the_winners_config_repeats_it(smoke, tmp_path):
    search = run_search(smoke | {"output": tmp_path / "search"})
    again = run_adaptation(load_config(tmp_path / "search/best/config.yaml", [f"output={tmp_path / 'again'}"]))
    assert same_weights(search, again)
