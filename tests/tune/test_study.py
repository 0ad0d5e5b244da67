"""What Optuna is told, and what its samplers make of it."""

import math
from itertools import product
from statistics import mean

import optuna
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import TrialState, create_trial

from ifckt_ray import Config, UserError, run_search
from ifckt_ray.runs.folder import SearchFolder
from ifckt_ray.runtime.local import LocalRuntime
from ifckt_ray.tune import sharing
from ifckt_ray.tune.sampling import draw
from ifckt_ray.tune.space import Space
from ifckt_ray.utils import Location
from tests.helpers import ROOT, assignments, commands_in, pasted

TOY = Space.load({"method.gamma1": {"log_float": [1e-3, 1e3]}, "method.gamma2": {"log_float": [1e-3, 1e3]}})


def logged(folder):
    return optuna.load_study(
        study_name="ifckt", storage=JournalStorage(JournalFileBackend(f"{folder}/study.log"))
    ).trials


def toy_search(sampler, at_once, seed):
    """Return the mean score of the drawn trials. When one ends, the next is drawn while the others still run."""
    cfg, trials = Config(seed=seed).changed({"search.trials": 24, "search.sampler": sampler}), []

    def score(params):
        return math.dist(map(math.log10, params.values()), (1.5, -1))

    for number in range(24):
        if number >= at_once:
            params = trials[number - at_once].params
            trials[number - at_once] = create_trial(
                params=params, distributions=TOY.distributions(), value=score(params)
            )
        params = draw(trials, TOY, cfg, {})
        trials.append(create_trial(params=params, distributions=TOY.distributions(), state=TrialState.RUNNING))
    return mean(score(trial.params) for trial in trials[sharing.random_trials(cfg) :])


@pytest.mark.parametrize("at_once", [1, 4, 8])
def test_a_parallel_search_beats_random_draws(at_once):
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    guided, blind = (mean(toy_search(sampler, at_once, seed) for seed in range(8)) for sampler in ("tpe", "random"))
    assert guided < 0.9 * blind


def test_by_default_half_of_the_full_draws_wait_for_results():
    cfg, space = Config().changed({"search.trials": 24}), Space.load(ROOT / "search_spaces/printed.yaml")
    choices = [{}, {"search.concurrent": 16}, {"search.sampler": "random"}]
    assert [sharing.max_concurrent(space, cfg.changed(changes)) for changes in choices] == [8, 16, 16]


def test_a_dashboard_that_follows_the_study_sees_each_trial_as_it_ends(smoke, tmp_path, monkeypatch, fake_trainer):
    cfg, train, seen = smoke | {"output": tmp_path, "search.trials": 6}, LocalRuntime.train, []
    run_search(cfg | {"search.trials": 1})
    followed = optuna.load_study(
        study_name="ifckt", storage=JournalStorage(JournalFileBackend(f"{tmp_path}/study.log"))
    )

    def watched(runtime, job):
        seen.append(len(followed.trials))
        train(runtime, job)

    monkeypatch.setattr(LocalRuntime, "train", watched)
    result, first = run_search(cfg), logged(tmp_path)
    assert seen == [1, 2, 3, 4, 5] and followed.trials == first and all(trial.intermediate_values for trial in first)
    assert [(t.params, t.state == TrialState.PRUNED) for t in first] == [
        (t.values, bool(t.stopped)) for t in result.trials
    ]
    times = [trial.datetime_start for trial in first]
    assert times == sorted(set(times))
    (tmp_path / "study.log").write_text("{damaged")
    run_search(cfg)
    assert logged(tmp_path) == first


def test_one_judge_scores_all_trials_whatever_is_searched(smoke, tmp_path, fake_trainer):
    run_search(
        smoke, {"model.width": {"grid": [4, 8]}, "seed": {"grid": [0, 1]}}, output=tmp_path, search={"trials": 4}
    )
    assert len(fake_trainer) == 4 and len({job.pseudo_labels.scored.file for job in fake_trainer}) == 1


def test_the_study_follows_a_new_way_of_scoring(smoke, scenes, tmp_path):
    run_search(smoke, output=tmp_path)
    before, result = logged(tmp_path), run_search(smoke, output=tmp_path, target_validation=scenes / "dusk")
    assert [t.value for t in logged(tmp_path)] == [t.score.value for t in result.trials] != [t.value for t in before]
    assert [t.datetime_start for t in logged(tmp_path)] == [t.datetime_start for t in before]
    assert not list(tmp_path.rglob("checkpoints/*"))


@pytest.mark.parametrize("warm_up", [0, 4])
def test_a_trial_without_its_checkpoints_is_scored_again_as_it_was_at_first(smoke, tmp_path, warm_up):
    cfg = smoke | {"search.trials": 1, "train.warmup_steps": warm_up}
    run_search(cfg, output=tmp_path / "again")
    again, direct = (run_search(cfg | {"score.images": 3}, output=tmp_path / name) for name in ("again", "direct"))
    assert again.score == direct.score


def test_a_grid_tries_every_point_once_and_ends(smoke, tmp_path, fake_trainer, capsys):
    space = {"method.gamma1": {"grid": [5, 0.5]}, "method.lambda": {"float": [0.6, 0.8, 0.1]}}
    run_search(smoke | {"output": tmp_path, "search.trials": 2}, space)
    assert "The grid has 6 points, and 2 will be tried" in capsys.readouterr().err
    trials = run_search(smoke | {"output": tmp_path, "search.trials": 50}).trials
    points = sorted((trial.values["method.gamma1"], round(trial.values["method.lambda"], 9)) for trial in trials)
    assert points == list(product([0.5, 5], [0.6, 0.7, 0.8]))


@pytest.mark.parametrize("sampler", ["tpe", "gp", "random"])
def test_every_sampler_keeps_to_steps(smoke, tmp_path, fake_trainer, sampler):
    space = {"data.crop": {"int": [32, 128, 32]}, "train.stage2_steps": {"log_int": [1, 1000]}}
    trials = run_search(smoke | {"output": tmp_path, "search.trials": 5, "search.sampler": sampler}, space).trials
    crops, steps = zip(*(trial.values.values() for trial in trials), strict=True)
    assert len(set(crops)) > 1 and set(crops) <= {32, 64, 96, 128} and all(type(one) is int for one in steps)


@pytest.mark.parametrize(
    ("space", "expected"),
    [
        ({"method.N": {"int": [1, 4, 2]}}, "steps of 2 do not lead from 1 to 4"),
        ({"method.N": {"log_int": [1, 4, 1]}}, "takes two whole numbers"),
        ({"method.N": {"grid": [1, 2]}, "method.gamma1": {"float": [0, 1]}}, "gamma1: beside a grid"),
    ],
)
def test_a_mistake_in_steps_or_grids_is_named(space, expected):
    with pytest.raises(UserError, match=expected):
        Space.load(space)


def test_an_unfinished_search_has_a_report(ifckt, smoke, tmp_path, monkeypatch, fake_trainer, capsys):
    train, pages = LocalRuntime.train, []

    def reporting(runtime, job):
        told = capsys.readouterr().err
        assert ifckt("report", tmp_path).status == 0
        pages.append((tmp_path / "report.html").read_text() + told)
        train(runtime, job)

    monkeypatch.setattr(LocalRuntime, "train", reporting)
    run_search(smoke, output=tmp_path)
    assert "Trials ended: 0. To go: 2." in pages[0] and "The best so far is trial 0" in pages[1]
    assert "of trial 0. 1 trial to go, in about" in pages[1] and "To go" not in (tmp_path / "report.html").read_text()


def test_an_extended_search_has_a_new_page_from_its_start_and_after_each_trial(
    ifckt, smoke, tmp_path, monkeypatch, fake_trainer
):
    run_search(smoke, output=tmp_path)
    train, page, pages = LocalRuntime.train, tmp_path / "report.html", []

    def until_the_last(runtime, job):
        pages.append(page.read_text())
        if len(pages) == 2:
            raise KeyboardInterrupt
        train(runtime, job)

    monkeypatch.setattr(LocalRuntime, "train", until_the_last)
    assert ifckt(*pasted(commands_in(page.read_text())[-1])).status == 130
    assert "Trials ended: 2. To go: 2." in pages[0] and "Trials ended: 3. To go: 1." in pages[1]
    assert "chose before it went on" in pages[1] and "best of" not in pages[1]
    assert ifckt(*pasted(*commands_in(page.read_text()))).status == 0
    assert "best of 4" in page.read_text()


def test_the_best_trial_is_named_when_the_unadapted_model_wins(ifckt, smoke, tmp_path, fake_trainer):
    (space := tmp_path / "space.yaml").write_text("method.gamma1: {grid: [5, 2, 9]}")
    settings = smoke | {"output": tmp_path / "out", "score.unadapted": True, "method.gamma1": 0.1, "search.trials": 3}
    told = ifckt("tune", *assignments(settings), "--space", space).out
    result, page = SearchFolder(Location.of(tmp_path / "out")).result(), (tmp_path / "out/report.html").read_text()
    (best,) = (trial for trial in result.trials if trial.values["method.gamma1"] == 2)
    assert result.winner == "unadapted" and f"the best is trial {best.number} of 3, method.gamma1=2" in told
    assert f"trial {best.number}, which scores {best.score.value:.3f} with <code>method.gamma1=2<" in page
    assert f'<tr class="best">\n<td>{best.number}</td>' in page and "ifckt tune" not in page  # the grid is complete


def test_callbacks_without_ray_are_refused(smoke, tmp_path):
    with pytest.raises(UserError, match="Set runtime=ray"):
        run_search(smoke, output=tmp_path, callbacks=[object()])
