"""What makes a search cheap: shared stages, early stopping and its budget."""

import math
import os
import shutil

import optuna
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage

from ifckt_ray import Config, run_adaptation, run_search
from ifckt_ray.config import load_config
from ifckt_ray.engine import loop
from ifckt_ray.runs.folder import SearchFolder
from ifckt_ray.tune.pruning import Pruner, after_stage_one, promoted, within_longer_stage
from ifckt_ray.tune.records import Record, Records, Verdict
from ifckt_ray.tune.sharing import choose_parent
from ifckt_ray.tune.space import Space
from ifckt_ray.utils import Location
from tests.helpers import ROOT, assignments, contents, same_weights

pytestmark = pytest.mark.long

STAGE_ONE_KEYS = [f"method.{key}" for key in ("gamma1", "gamma2", "N", "K")]
SIX = Space.load(ROOT / "search_spaces/printed.yaml")
END_OF_STAGE_ONE = "stage I, step 8"


@pytest.fixture(scope="module")
def search(smoke, tmp_path_factory):
    """Nine trials, and the steps that were really taken."""
    steps, optimizer_step = [], loop.optimizer_step
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            loop, "optimizer_step", lambda state, *rest: steps.append(state.step) or optimizer_step(state, *rest)
        )
        return run_search(smoke | {"output": tmp_path_factory.mktemp("nine"), "search.trials": 9}), steps


def records_of(result):
    return Records(SearchFolder(Location.of(result.output))).all()


def test_the_warm_up_is_trained_once_and_the_last_trials_continue_the_best_stage_ones(search):
    result, steps = search
    assert (steps.count(0), steps.count(4), len(steps)) == (1, 6, sum(trial.steps for trial in result.trials))
    scores = [trial.score.value if trial.score else math.inf for trial in result.trials[:6]]
    best, second = sorted(range(6), key=scores.__getitem__)[:2]
    assert [trial.parent for trial in result.trials] == [None] * 6 + [best, second, best]
    for trial in result.trials[6:]:
        inherited = [key for key, value in trial.values.items() if value == result.trials[trial.parent].values[key]]
        assert sorted(inherited) == sorted(STAGE_ONE_KEYS)


def test_a_stopped_trial_trains_no_further_and_cannot_win(search):
    result, _ = search
    stopped = [trial for trial in result.trials if trial.stopped]
    assert stopped and min(trial.number for trial in stopped) >= 3
    for trial in stopped:
        folder = SearchFolder(Location.of(result.output)).trial(trial.number)
        assert trial.stopped.endswith(f"step {folder.result().steps}") and folder.result().steps < 12
        assert trial.score is None and "model.safetensors" not in folder.root.files()
    assert Location.of(f"{result.output}/trials.csv").read_text().count(",stopped,,") == len(stopped)
    assert Location.of(f"{result.output}/report.html").read_text().count("Stopped at") == len(stopped)


def test_sharing_and_scoring_on_the_way_change_no_model(search, smoke, finished, tmp_path):
    assert search[0].trials[0].score == finished.score
    three = run_search(smoke | {"output": tmp_path / "three", "search.trials": 3})
    folder = SearchFolder(Location.of(three.output)).trial(2)
    again = run_adaptation(load_config(f"{folder.root}/config.yaml", [f"output={tmp_path / 'again'}"]))
    assert (folder.result().reused_steps, again.reused_steps) == (8, 0) and same_weights(folder.result(), again)


def test_a_trial_cut_short_keeps_its_values_and_its_verdicts(search, smoke, tmp_path):
    result, _ = search
    folder = shutil.copytree(result.output, tmp_path / "search")
    numbers = [next(trial.number for trial in result.trials if trial.stopped), 8]
    for number in set(numbers):
        for name in ("result.json", "run.json", "config.yaml", "metrics.jsonl", "model.safetensors"):
            (folder / f"trials/{number:03}/{name}").unlink(missing_ok=True)
    resumed = run_search(smoke | {"output": folder, "search.trials": 9})
    assert records_of(resumed) == records_of(result)
    assert [(t.score, t.stopped) for t in resumed.trials] == [(t.score, t.stopped) for t in result.trials]


def test_the_plain_joint_search_trains_every_trial_whole(smoke, tmp_path):
    plain = {"search.shared_stages": False, "search.early_stopping": False, "search.trials": 4}
    trials = run_search(smoke | plain | {"output": tmp_path}).trials
    assert [trial.steps for trial in trials] == [12] * 4 and len({t.values["method.gamma1"] for t in trials}) == 4


@pytest.mark.parametrize(("key", "steps"), [("data.jitter", 12), ("train.lr", 8), ("method.lambda", 4)])
def test_any_searched_key_lands_in_its_stage(smoke, tmp_path, key, steps):
    result = run_search(smoke | {"output": tmp_path}, {key: {"float": [1e-4, 1e-2]}})
    assert [trial.steps for trial in result.trials] == [12, steps]


@pytest.mark.parametrize(
    ("score", "rivals", "goes_on"),
    [
        (9, [1, 2], True),
        (1.5, [1, 2, 3], False),
        (0.5, [1, 2, 3], True),
        (1.5, [1, 2, 3, 4, 5], True),
        (2.5, [1, 2, 3, 4, 5], False),
        (None, [1, 2, 3], False),
        (9, [None, None, None], True),
    ],
)
def test_the_best_third_goes_on(score, rivals, goes_on):
    assert promoted(score, rivals) == goes_on


def test_trials_are_compared_only_at_the_same_stage_and_step(tmp_path):
    records = Records(SearchFolder(Location.of(tmp_path)))
    (short,), (long,) = (after_stage_one(Config().changed({"train.stage1_steps": steps})) for steps in (5, 6))
    for number, milestone in enumerate([long, long, long, short, long]):
        records.write(number, Record(params={}))
        assert Pruner(records, number, may_stop=True)(milestone, float(number)) == (number < 4)


@pytest.mark.parametrize(("steps", "rungs"), [(2, []), (900, [300]), (1800, [200, 600])])
def test_only_a_long_stage_has_a_second_rung(steps, rungs):
    cfg = Config(preset="edge").changed({"train.warmup_steps": 0, "train.stage1_steps": 0, "train.stage2_steps": steps})
    assert [milestone.step for milestone in within_longer_stage(cfg)] == rungs


def test_exploring_ends_with_two_thirds_of_the_trials_or_of_the_hours_and_returns_with_a_larger_budget():
    cfg, space = Config(preset="smoke").changed({"search.trials": 6, "method.repaired": False}), SIX
    scored = [{END_OF_STAGE_ONE: Verdict(score=score, goes_on=True)} for score in (3, None, 1, 2)]
    records = [Record(params={}, milestones=milestones) for milestones in scored]
    assert [choose_parent(records[:n], {}, space, cfg, time_spent=0) for n in (3, 4)] == [None, 2]
    assert choose_parent(records[:2], {}, space, cfg, time_spent=0.7) == 0
    taught, final = cfg.changed({"method.repaired": True}), {0: 0.3, 2: math.inf, 3: 0.1}
    assert [choose_parent(records[:4], ended, space, taught, time_spent=0) for ended in (final, {})] == [3, None]
    assert choose_parent(records, {}, space, cfg.changed({"search.trials": 9}), time_spent=0) is None
    assert choose_parent([Record(params={})] * 5, {}, space, cfg, time_spent=math.inf) is None


def test_a_search_ends_with_its_hours_and_goes_on_when_asked_again(smoke, tmp_path, capsys, fake_trainer):
    settings = smoke | {"output": tmp_path, "search.hours": 1e-9}
    assert len(run_search(settings).trials) == 1 and "with 1 trial to go" in capsys.readouterr().err
    assert len(run_search(settings).trials) == 2


@pytest.mark.parametrize("shared", [True, False])
def test_a_dry_run_writes_nothing_and_foretells_the_steps(ifckt, smoke, tmp_path, shared):
    settings = smoke | {"output": tmp_path, "search.trials": 3, "search.shared_stages": shared, "score.unadapted": True}
    plan = ifckt("tune", "--dry-run", *assignments(settings), "--json").json()
    assert "method.gamma3 method.lambda" in ifckt("tune", "--dry-run", *assignments(settings)).out
    assert not os.listdir(tmp_path)
    unadapted = 8
    assert plan["most_steps"] == sum(trial.steps for trial in run_search(settings).trials) + unadapted
    assert plan["disk_gb"] == pytest.approx(sum(map(len, contents(tmp_path).values())) / 1e9, rel=0.5)


def test_a_dry_run_on_ray_starts_no_cluster(ifckt, smoke, tmp_path):
    import ray

    settings = smoke | {"output": tmp_path, "runtime": "ray", "workers": 2, "search.concurrent": 9, "search.trials": 3}
    outcome = ifckt("tune", "--dry-run", *assignments(settings))
    assert "2 trials at a time, each with 2 workers, 3 CPUs" in outcome.out
    assert "Starting Ray" not in outcome.err and not ray.is_initialized()


def test_optuna_opens_the_study_and_the_report_gives_each_keys_importance(search):
    result, _ = search
    study = optuna.load_study(
        study_name="ifckt", storage=JournalStorage(JournalFileBackend(f"{result.output}/study.log"))
    )
    assert (study.best_trial.number, study.best_value) == (result.best_trial, result.score.value)
    assert [(t.params, t.state.name == "PRUNED") for t in study.trials] == [
        (t.values, bool(t.stopped)) for t in result.trials
    ]
    assert result.importance.keys() == study.best_params.keys() and sum(result.importance.values()) == pytest.approx(1)
    assert Location.of(f"{result.output}/report.html").read_text().count(", importance ") == 2 * 6  # caption and alt
