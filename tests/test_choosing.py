"""The unadapted model as a candidate, and a few target labels as the judge."""

import json
import shutil
from pathlib import Path

import pytest

from ifckt_ray import TrainingError, UserError, load_counter, run_search
from ifckt_ray.runs.folder import RunFolder
from ifckt_ray.storage import Location
from tests.helpers import assignments, interrupt_at, metrics, picture, same_weights

COMPARED = {"score.unadapted": True}


def unadapted_beside(result):
    return RunFolder(Location.of(result.output)).unadapted.result()


@pytest.fixture(scope="module")
def no_adapt(smoke, tmp_path_factory):
    search = smoke | {"output": tmp_path_factory.mktemp("no-adapt"), "method.variant": "no-adapt", "search.trials": 1}
    return RunFolder(Location.of(run_search(search).output) / "best").result()


@pytest.fixture
def labels_from(tmp_path):
    """A validation set whose counts are one model's own, and all but whole, so that no other can beat it."""

    def write(result):
        folder, counter = tmp_path / "labelled", load_counter(result.model_path)
        counts = {seed: counter.count(picture(size=(256, 256), seed=seed)) for seed in range(100)}
        seeds = sorted(counts, key=lambda seed: abs(counts[seed] - round(counts[seed])))[:6]
        for seed in seeds:
            picture(folder / f"{seed}.png", (256, 256), seed)
        (folder / "counts.csv").write_text("image,count\n" + "".join(f"{n}.png,{round(counts[n])}\n" for n in seeds))
        return {"target_validation": folder}

    return write


def test_the_unadapted_model_is_no_adapts_and_changes_nothing(adapt, finished, no_adapt):
    result = adapt(COMPARED)
    unadapted = unadapted_beside(result)
    assert same_weights(unadapted, no_adapt) and metrics(unadapted) == metrics(no_adapt)
    assert same_weights(result, finished) and metrics(result) == metrics(finished)
    assert result.unadapted_score == no_adapt.score


@pytest.mark.parametrize("step", [3, 5, 9])
def test_both_models_survive_an_interruption(adapt, finished, no_adapt, monkeypatch, step):
    with interrupt_at(monkeypatch, step):
        adapt(COMPARED)
    result = adapt(COMPARED)
    assert same_weights(result, finished) and same_weights(unadapted_beside(result), no_adapt)
    assert metrics(unadapted_beside(result)) == metrics(no_adapt)


def test_an_adapted_state_never_passes_for_the_unadapted_one(adapt, no_adapt, tmp_path):
    adapt(COMPARED)
    shutil.rmtree(tmp_path / "run/unadapted")
    (tmp_path / "run/result.json").unlink()
    assert same_weights(unadapted_beside(adapt(COMPARED)), no_adapt)


@pytest.mark.parametrize("harms", [False, True])
def test_a_run_warns_if_adapting_harmed(adapt, finished, no_adapt, labels_from, capsys, harms):
    result = adapt(COMPARED | labels_from(no_adapt if harms else finished))
    warned = f"{result.output}/unadapted/model.safetensors"
    page = Path(result.output, "report.html").read_text()
    assert result.unadapted_wins == (warned in capsys.readouterr().err) == (warned in page) == harms


@pytest.mark.parametrize("harms", [False, True])
def test_a_search_returns_the_unadapted_model_if_it_scores_best(
    ifckt, smoke, finished, no_adapt, labels_from, tmp_path, harms
):
    best = no_adapt if harms else finished
    settings = smoke | COMPARED | labels_from(best) | {"output": tmp_path / "search"}
    outcome, result = ifckt("tune", *assignments(settings)), run_search(settings)
    assert result.variant == best.variant and len(result.trials) == 2
    assert same_weights(result, no_adapt) == (result.best_trial is None) == result.unadapted_wins == harms
    said = [outcome.err, (tmp_path / "search/report.html").read_text()]
    assert ["No trial beat the unadapted model" in text for text in said] == [harms, harms]
    assert [path.parent.name for path in tmp_path.glob("search/trials/*/unadapted")] == ["000"]


def test_the_unadapted_model_outlives_an_adaptation_that_diverges(adapt, smoke, no_adapt, tmp_path, capsys):
    diverging = COMPARED | {"train.critic_lr": 1e30}
    with pytest.raises(TrainingError, match="diverged"):
        adapt(diverging)
    assert "unadapted/model.safetensors" in capsys.readouterr().err
    result = run_search(smoke | diverging | {"output": tmp_path / "search"})
    assert all(trial.failure for trial in result.trials) and same_weights(result, no_adapt)


def test_labels_give_the_score_train_nothing_and_are_declared(ifckt, adapt, finished, scenes):
    result = adapt({"target_validation": scenes / "dusk"})
    true = ifckt("evaluate", result.output, scenes / "dusk", "--split", "train", "--json").json()["mae"]
    assert result.score.value == result.score.target_mae == pytest.approx(true) and same_weights(result, finished)
    stored = json.loads(Path(result.output, "result.json").read_text())
    assert stored["target_labels_used"] and stored["score"]["made_of"] == "target_mae"


def test_validation_takes_val_before_train_and_never_test(adapt, finished, tmp_path):
    for split in ("train", "val", "test"):
        picture(tmp_path / f"all/{split}/a.png")
    (tmp_path / "all/counts.csv").write_text("image,count\ntrain/a.png,0\nval/a.png,500\ntest/a.png,900")
    counted = load_counter(finished.output).count(picture())
    assert adapt({"target_validation": tmp_path / "all"}).score.value == pytest.approx(500 - counted)
    for split in ("train", "val"):
        shutil.rmtree(tmp_path / "all" / split)
    with pytest.raises(UserError, match=r"target_validation: .* no val or train split, only test"):
        adapt({"target_validation": tmp_path / "all"}, "other")


def test_validation_without_labels_or_with_changed_ones_is_refused(adapt, tmp_path):
    given = {"target_validation": tmp_path / "frames"}
    picture(tmp_path / "frames/a.png")
    with pytest.raises(UserError, match=r"has no labels\. Add a counts\.csv"):
        adapt(given)
    (tmp_path / "frames/counts.csv").write_text("image,count\na.png,3")
    adapt(given)
    (tmp_path / "frames/counts.csv").write_text("image,count\na.png,4")
    with pytest.raises(UserError, match="target_validation's images and labels"):
        adapt(given)
