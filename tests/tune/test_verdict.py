"""Whether a search beat the defaults: other seeds, screening, counted frames, the time limit, and what mattered."""

import math
import shutil
from pathlib import Path

import numpy as np
import pytest

from ifckt_ray import Config, TrainingError, run_search
from ifckt_ray.config.inheriting import FROM_INIT
from ifckt_ray.config.stages import steps_of
from ifckt_ray.engine.job import Job
from ifckt_ray.runs.evidence import Evidence
from ifckt_ray.runs.folder import SearchFolder
from ifckt_ray.runs.results import Verdict
from ifckt_ray.runtime.continuing import open_config
from ifckt_ray.runtime.local import LocalRuntime
from ifckt_ray.tune import effects, outcome, search
from ifckt_ray.tune.default_spaces import space_of_search
from ifckt_ray.tune.ranking import LEAST_WEIGHT, weight_of_counts
from ifckt_ray.tune.space import Space
from ifckt_ray.utils import Location
from ifckt_ray.utils.errors import OUT_OF_MEMORY
from tests.helpers import assignments

THREE = {"method.gamma3": {"grid": [1, 2, 3]}}


@pytest.fixture
def scripted(finished, smoke, tmp_path, monkeypatch):
    """Returns a function that searches without training. `frames_of(cfg)` gives a run's scores, or its failure."""
    model, real = Path(finished.model_path).read_bytes(), LocalRuntime.train
    monkeypatch.setattr(search, "announce", lambda *args, **kwargs: None)  # drawing pages takes most of the time
    monkeypatch.setattr(outcome, "write_report", lambda folder: None)

    def run(frames_of, space=THREE, cfg=smoke, ms=lambda cfg: 1, counts=lambda cfg: [], **settings):
        def train(runtime, job):
            if not job.scored:
                return real(runtime, job)
            run.jobs.append(job)
            frames, steps = frames_of(job.cfg), sum(map(len, steps_of(job.cfg).values()))
            if isinstance(frames, str):
                return job.candidate.write_result(job.result(steps, 60, None, frames))
            job.candidate.model.write(model)
            job.candidate.write_evidence(Evidence(source_counts=[], frame_scores=frames, target_counts=counts(job.cfg)))
            score = finished.score.model_copy(update={"target_error": np.mean(frames), "teachers_mean_count": 10})
            result = job.result(steps, 60, score.validated(counts(job.cfg)), None, seconds_per_frame=ms(job.cfg) / 1e3)
            return job.candidate.write_result(result)

        monkeypatch.setattr(LocalRuntime, "train", train)
        usual = {"output": tmp_path / "search", "search.trials": 3, "search.confirm": 2, "search.early_stopping": False}
        return run_search(cfg, space, **usual | settings)

    run.jobs = []
    return run


def by_seed(table):
    """`table` gives each γ3 its score with seed 0 and with seed 1."""
    return lambda cfg: one if isinstance(one := table[cfg.method.gamma3][cfg.seed], str) else [one] * 4


def test_a_lead_that_another_seed_repeats_wins_and_the_luckiest_trial_does_not(scripted):
    result = scripted(by_seed({1: (0.50, 0.52), 2: (0.20, 0.22), 3: (0.19, 0.27)}))
    verdict, deviation = result.against_defaults, np.std([0.02 * 0.42 / 1.02, 0.02, 0.08 * 0.42 / 0.46], ddof=1)
    assert result.best_values == {"method.gamma3": 2} and result.score.value == pytest.approx(0.2)
    assert (verdict.kept_defaults, verdict.measured, result.minutes) == (False, "with another seed", 6)
    assert (verdict.difference, verdict.noise) == pytest.approx((-0.3, 1.8856 * deviation), rel=1e-4)


@pytest.mark.parametrize("second_seed", [0.5, 0.47, "Training diverged."])
def test_a_lead_that_does_not_hold_keeps_the_defaults(scripted, second_seed):
    result = scripted(by_seed({1: (0.5, 0.5), 2: (0.3, second_seed), 3: (0.9, 0.9)}))
    assert result.best_trial == 0 and result.against_defaults.kept_defaults and len(scripted.jobs) == 5
    assert open_config(result.output, ["output=next"]).method.gamma3 == 1


@pytest.mark.parametrize("ruinous", [(100, 368), (368, 100)])
def test_ruinous_defaults_are_not_kept_for_their_own_noise(scripted, ruinous):
    result = scripted(by_seed({1: ruinous, 2: (7, 9), 3: (500, 500)}))
    assert result.best_values == {"method.gamma3": 2}


def test_what_a_seed_does_to_all_trials_alike_is_no_noise(scripted):
    assert scripted(by_seed({1: (0.5, 0.6), 2: (0.45, 0.55), 3: (0.9, 0.9)})).best_values == {"method.gamma3": 2}


@pytest.mark.parametrize("screening", [1, 0.5])
def test_a_proven_winner_outlives_a_luckier_trial_of_an_extended_search(scripted, screening):
    space, settings = {"method.gamma3": {"float": [1, 9]}}, {"search.screening": screening, "search.confirm": 1}
    drawn = {}

    def scores(cfg):
        trial = drawn.setdefault(cfg.method.gamma3, len(drawn))
        is_first_run = cfg.seed == 0 and cfg.train.stage2_steps == 4 * screening
        return [[0.5, 0.2, 0.19 if is_first_run else 0.19 if cfg.seed and screening < 1 else 0.3][trial]] * 4

    assert scripted(scores, space, **settings, **{"search.trials": 2}).best_trial == 1
    assert scripted(scores, space, **settings).best_trial == 1


def test_a_screened_search_without_its_trials_keeps_its_model_under_new_counted_frames(smoke, scenes, tmp_path):
    settings = smoke | {"output": tmp_path, "search.trials": 1, "search.screening": 0.5}
    first = run_search(settings)
    shutil.rmtree(tmp_path / "trials")
    second = run_search(settings, target_validation=scenes / "dusk")
    assert second.score.target_mae is not None and second.score.target_error == first.score.target_error


def test_a_finalist_that_ran_out_of_memory_is_tried_again(scripted):
    first = scripted(by_seed({1: (0.5, 0.5), 2: (0.2, OUT_OF_MEMORY), 3: (0.9, 0.9)}))
    assert first.best_trial == 0 and "failed with another seed" in first.findings()[0]
    assert scripted(by_seed({1: (0.5, 0.5), 2: (0.2, 0.2)})).best_values == {"method.gamma3": 2}


def test_teachers_that_cannot_see_displace_no_defaults(scripted, monkeypatch):
    monkeypatch.setattr(Job, "verdict", lambda job: Verdict(can_judge=False))
    result = scripted(by_seed({1: [0.5], 2: [0.1], 3: [0.9]}))
    assert result.best_trial == 0 and "cannot judge" in result.findings()[0] and len(scripted.jobs) == 3


def test_a_lead_within_the_noise_of_the_frames_keeps_the_defaults(scripted):
    frames = {1: [0.051] * 4, 2: [0.02, 0.08, 0.03, 0.07], 3: [0.9] * 4}
    verdict = scripted(lambda cfg: frames[cfg.method.gamma3], **{"search.confirm": 0}).against_defaults
    assert verdict.kept_defaults and verdict.seed_error is None and len(scripted.jobs) == 3
    assert (verdict.difference, verdict.frame_error) == pytest.approx((-0.001, 0.014720), abs=1e-6)


def test_the_choice_outlives_the_trials_folders_and_nothing_trains_twice(scripted, tmp_path):
    scores = by_seed({1: (0.5, 0.5), 2: (0.3, 0.5), 3: (0.9, 0.9)})
    first = scripted(scores)
    assert scripted(scores) == first
    shutil.rmtree(tmp_path / "search/trials")
    assert scripted(scores) == first and len(scripted.jobs) == 5


@pytest.mark.parametrize(("in_full", "winner"), [(0.1, 2), (0.4, 1), ("Training diverged.", 1)])
def test_after_screening_the_leader_meets_the_defaults_at_full_length(scripted, tmp_path, in_full, winner):
    short, full = by_seed({1: (0.8, 0.8), 2: (0.6, 0.6), 3: (0.7, 0.7)}), by_seed({1: [0.3], 2: [in_full]})
    settings = {"train.stage2_steps": 20, "search.screening": 0.25}
    result = scripted(lambda cfg: (short if cfg.train.stage2_steps == 5 else full)(cfg), **settings)
    assert [job.cfg.train.stage2_steps for job in scripted.jobs] == [5] * 6 + [20] * 2
    assert {job.cfg.train.stage1_steps for job in scripted.jobs} == {4}, "the stage that all trials share stays whole"
    assert (result.best_values["method.gamma3"], result.score.value) == pytest.approx((winner, [0.3, 0.1][winner - 1]))
    assert open_config(tmp_path / "search/best/config.yaml").train.stage2_steps == 20
    shutil.rmtree(tmp_path / "search/trials")
    assert scripted(None, **settings | {"search.screening": 1}) == result


def test_a_real_screened_search_hands_out_what_adapt_would_train(ifckt, smoke, finished, tmp_path):
    settings = smoke | {"output": tmp_path, "search.trials": 1, "search.screening": 0.5}
    told = ifckt("tune", *assignments(settings)).out
    result = SearchFolder(Location.of(tmp_path)).result()
    assert result.score == finished.score != result.trials[0].score
    assert "No other trial can be compared" in told and "50% of their steps" in (tmp_path / "report.html").read_text()


def test_the_most_accurate_trial_within_the_time_limit_wins(scripted):
    scores, ms = by_seed({1: (0.1, 0.1), 2: (0.2, 0.2), 3: (0.3, 0.3)}), lambda cfg: 30 / cfg.method.gamma3
    for limit, winner in [(16, 2), (12, 3), (31, 1)]:
        result = scripted(scores, ms=ms, **{"search.max_ms": limit})
        assert (result.best_values, result.against_defaults.kept_defaults) == ({"method.gamma3": winner}, winner == 1)
        assert result.seconds_per_frame <= limit / 1000
    with pytest.raises(TrainingError, match=r"within 5 ms\. The fastest takes 10 ms"):
        scripted(scores, ms=ms, **{"search.max_ms": 5})


def test_a_trial_that_is_far_too_slow_is_trained_only_once_the_limit_allows_it(smoke, tmp_path):
    with pytest.raises(TrainingError, match="No model counts a frame within"):
        run_search(smoke, output=tmp_path, search={"max_ms": 1e-6})
    assert not (tmp_path / "trials/001/model.safetensors").exists()
    result = run_search(smoke, output=tmp_path, search={"max_ms": 1e6})
    assert {"model.encoder", "model.width", "data.rescale"} < result.best_values.keys()
    assert all(trial.score for trial in result.trials)
    assert "Score against time a frame" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("teachers_see", [True, False])
def test_nine_counted_frames_and_the_label_free_score_pick_better_together(teachers_see):
    rng, regrets = np.random.default_rng(0), []
    for _ in range(200):
        true = rng.uniform(2, 2.6, 24) if teachers_see else rng.uniform(2, 12, 24)
        errors = true[:, None] + rng.normal(0, 1.5, (24, 9)) + rng.normal(0, 1, 9)
        label_free = true + rng.normal(0, 0.1, 24) if teachers_see else rng.uniform(0, 1, 24)
        weight, mae = weight_of_counts(errors, label_free), errors.mean(1)
        regrets.append([true[one.argmin()] - true.min() for one in (weight * mae + (1 - weight) * label_free, mae)])
    combined, alone = np.mean(regrets, axis=0)
    assert combined < (0.8 if teachers_see else 1.1) * alone


def test_a_search_ranks_by_both_when_the_counted_frames_cannot_tell_its_trials_apart(scripted, scenes):
    def counts(cfg):
        """Each is off by 4 on another frame, and γ3 = 4 is a little lucky."""
        return [(10 + (frame == cfg.method.gamma3) * (3.6 if frame == 4 else 4), 10) for frame in range(9)]

    space, label_free = {"method.gamma3": {"grid": [1, 2, 3, 4]}}, by_seed({1: [0.05], 2: [0.06], 3: [0.06], 4: [0.07]})
    result = scripted(label_free, space, counts=counts, target_validation=scenes / "dusk", **{"search.trials": 4})
    assert result.best_values == {"method.gamma3": 1} and len(scripted.jobs) == 4
    assert result.trials[0].combined_score == pytest.approx(LEAST_WEIGHT * 4 / 9 + (1 - LEAST_WEIGHT) * 0.5)


def test_a_search_from_a_search_starts_at_its_winner_and_stays_near_what_it_learned(scripted, tmp_path):
    space, settings = {"method.gamma3": {"log_float": [1e-4, 1e4]}}, {"search.confirm": 0}

    def distance(cfg):
        return [0.1 + abs(math.log10(cfg.method.gamma3) - 2)] * 4

    first = scripted(distance, space, **settings, **{"search.trials": 12})
    second = scripted(distance, space, first.output, output=tmp_path / "next", **settings, **{"search.trials": 6})
    assert second.trials[0].values == first.best_values
    assert not any(trial.values in [one.values for one in first.trials] for trial in second.trials[1:])
    assert np.median([trial.score.value for trial in second.trials[1:]]) < 1


def test_a_spaces_start_follows_the_defaults_and_is_tried_once(scripted, tmp_path):
    start = [{"method": {"gamma3": "2e1"}}, {"method.gamma3": 1}, {"method.gamma3": 500, "method.lambda": 0.5}]
    ranges = {"method.gamma3": {"float": [1, 99]}, "method.lambda": {"float": [0, 1]}}
    scripted(lambda cfg: [0.5] * 4, ranges | {"start": start}, **{"search.trials": 2})
    resumed = scripted(lambda cfg: [0.5] * 4, None, **{"search.trials": 4})
    tried = [tuple(trial.values.values()) for trial in resumed.trials]
    assert tried[:3] == [(1, 0.74), (20, 0.74), (99, 0.5)] and tried[3] not in tried[:3]
    later = scripted(lambda cfg: [0.5] * 4, ranges | {"start": start}, resumed.output, output=tmp_path / "next")
    assert not any(tuple(trial.values.values()) in tried for trial in later.trials[1:])


def test_only_keys_that_move_the_score_beyond_the_noise_are_named():
    kinds = {"train.lr": {"log_float": [1e-5, 1]}, "method.N": {"choice": [1, 2]}, "data.jitter": {"float": [0, 0.9]}}
    space, rng, false = Space.load(kinds), np.random.default_rng(0), 0
    for _ in range(40):
        rates, nodes, jitter = rng.uniform(-5, 0, 24), rng.integers(1, 3, 24), rng.uniform(0, 0.9, 24)
        params = [dict(zip(kinds, values, strict=True)) for values in zip(10**rates, nodes, jitter, strict=True)]
        false += bool(effects.mattered(space, params, noise := rng.normal(0, 0.1, 24), 0))
        scores = (rates + 2.5) ** 2 / 2 + 2 * nodes + noise
        assert {"train.lr", "method.N"} <= {*effects.mattered(space, params, scores, 0.1)}
        assert effects.mattered(space, params, scores, seed_deviation=10) == []
    assert false <= 4 and effects.mattered(space, params[:7], scores[:7], 0) is None


def test_times_is_a_range_around_the_configs_own_value():
    space = Space.load({"train.lr": {"times": [0.1, 3]}, "train.stage2_steps": {"times": [0.5, 2]}})
    cfg = Config().changed({"train.lr": 1e-3, "train.stage2_steps": 100, "data.rescale": 1.5})
    wanted = {"train.lr": {"log_float": [1e-4, 3e-3]}, "train.stage2_steps": {"log_int": [50, 200]}}
    assert space.around(cfg).document() == wanted
    assert Space.load({"data.rescale": {"times": [0.5, 2]}}).around(cfg).dimensions["data.rescale"].values == [
        0.75,
        1.5,
    ]


@pytest.mark.parametrize("preset", ["cpu", "gpu", "edge", "paper", "smoke"])
@pytest.mark.parametrize("max_ms", [None, 20])
def test_each_presets_own_space_starts_from_its_own_values(tmp_path, preset, max_ms):
    cfg = Config(preset=preset, output=tmp_path).changed({"search.max_ms": max_ms, "model.width": 128, "method.N": 6})
    space = space_of_search(None, False, cfg)
    assert space.configure(cfg, space.first(cfg)) == cfg
    assert not {*space_of_search(None, False, cfg.changed({"init": "model"})).dimensions} & {*FROM_INIT.values()}
