"""Which model is handed out, and choosing again on a used folder."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from ifckt_ray import TrainingError, UserError, load_counter, run_adaptation, run_search
from ifckt_ray.engine import loop
from ifckt_ray.runs.folder import RunFolder
from ifckt_ray.utils import Location
from tests.helpers import COLLAPSING, assignments, interrupt_at, metrics, picture, same_weights

pytestmark = pytest.mark.long

COMPARED = {"score.unadapted": True}


def run_in(*parts):
    return RunFolder(Location.of(Path(*parts))).result()


@pytest.fixture(scope="module")
def no_adapt(smoke, tmp_path_factory):
    return run_adaptation(smoke | {"output": tmp_path_factory.mktemp("no-adapt"), "method.variant": "no-adapt"})


@pytest.fixture(scope="module")
def favouring(finished, no_adapt, tmp_path_factory):
    """For each kind of model, a validation set whose counts lie beyond both models', on the side of that one."""
    root, image = tmp_path_factory.mktemp("validation"), picture(size=(256, 256))
    counts = {
        kind: load_counter(run.output).count(image) for kind, run in (("adapted", finished), ("unadapted", no_adapt))
    }
    for kind, true in zip(sorted(counts, key=counts.get), (0, 9999), strict=True):
        picture(root / kind / "a.png", (256, 256))
        (root / kind / "counts.csv").write_text(f"image,count\na.png,{true}\n")
    return {kind: {"target_validation": root / kind} for kind in counts}


@pytest.fixture(scope="module")
def both(smoke, tmp_path_factory):
    """A run and a search with the unadapted model, by their commands."""
    root = tmp_path_factory.mktemp("both")
    run_adaptation(smoke | COMPARED | {"output": root / "adapt"})
    run_search(smoke | COMPARED | {"output": root / "tune"})
    return root


@pytest.fixture(params=["adapt", "tune"])
def again(request, both, smoke, tmp_path):
    """Run the command again on a copy of its folder, with some keys changed."""
    output = shutil.copytree(both / request.param, tmp_path / "out")

    def run(changes=None):
        return {"adapt": run_adaptation, "tune": run_search}[request.param](
            smoke | COMPARED | {"output": output} | (changes or {})
        )

    run.output = output
    run.retrained = {8, 9, 10, 11} if request.param == "tune" else set()  # a finished trial keeps no checkpoint
    return run


def test_both_candidates_are_kept_and_change_nothing_in_each_other(both, finished, no_adapt):
    result, adapted, unadapted = (run_in(both, "adapt", part) for part in ("", "adapted", "unadapted"))
    assert same_weights(unadapted, no_adapt) and metrics(unadapted) == metrics(no_adapt)
    assert same_weights(adapted, finished) and metrics(result) == metrics(finished)
    assert (result.adapted_score, result.unadapted_score) == (finished.score, no_adapt.score)
    assert result.score == (adapted if result.winner == "adapted" else unadapted).score
    assert load_counter(both / "adapt/adapted").count(picture()) == load_counter(finished.output).count(picture())


@pytest.mark.parametrize("kind", ["adapted", "unadapted"])
def test_a_run_hands_out_the_winner_and_says_why(ifckt, smoke, finished, no_adapt, favouring, tmp_path, kind):
    outcome = ifckt("adapt", *assignments(smoke | COMPARED | favouring[kind] | {"output": tmp_path}))
    result, winner = run_in(tmp_path), finished if kind == "adapted" else no_adapt
    assert (result.winner, result.unadapted_wins, result.variant) == (kind, kind == "unadapted", winner.variant)
    assert result.model_path == str(tmp_path / "model.safetensors") and same_weights(result, winner)
    assert load_counter(tmp_path).count(picture()) == load_counter(winner.output).count(picture())
    assert f"{result.adapted_score.value:.3f} against the unadapted model's" in result.reason
    assert f"Winner: the {kind} model. {result.reason.removesuffix(result.warning())}".rstrip() in outcome.out
    assert f"The {kind} model won" in (tmp_path / "report.html").read_text()
    assert ("Warning: Adapting did not help" in outcome.err) == (kind == "unadapted")


def test_validation_added_changed_and_removed_chooses_again_without_training(again, no_adapt, favouring, steps):
    first = again()
    for kind in ("unadapted", "adapted", "unadapted"):
        result = again(favouring[kind])
        assert result.winner == kind and result.target_labels_used and result.score.made_of == "target_mae"
        assert same_weights(result, no_adapt) == (kind == "unadapted")
    assert again() == first and not steps


@pytest.mark.parametrize("name", ["evidence.json", "model.safetensors"])
def test_lost_evidence_or_damaged_models_change_no_choice(again, favouring, steps, name):
    for file in list(again.output.rglob(name)):
        file.unlink() if name == "evidence.json" else file.write_bytes(b"")
    assert [again(favouring[kind]).winner for kind in ("adapted", "unadapted")] == ["adapted", "unadapted"]
    assert set(steps) <= (again.retrained if name == "model.safetensors" else set())


@pytest.mark.parametrize("kept", ["checkpoints", "stages"])
def test_other_scored_images_give_a_fresh_runs_score_without_training(adapt, both, steps, tmp_path, kept):
    shutil.copytree(both / "adapt", tmp_path / "run", ignore=lambda _, names: {"checkpoints", "stages"} - {kept})
    result = adapt(COMPARED | {"score.images": 2})
    assert not steps and result.score != run_in(both, "adapt").score
    fresh = adapt(COMPARED | {"score.images": 2}, "fresh")
    assert (result.adapted_score, result.unadapted_score) == (fresh.adapted_score, fresh.unadapted_score)
    assert metrics(result) == metrics(fresh)


def test_what_changes_no_weight_blocks_no_folder(again, scenes, tmp_path, steps):
    moved = {
        role: shutil.copytree(scenes / name, tmp_path / name) for role, name in (("source", "day"), ("target", "dusk"))
    }
    free = {"train.log_every": 3, "train.checkpoint_every": 7, "search.early_stopping": False, "workers": 2}
    first = again()
    assert again(moved | free) == first and not steps


def test_the_unadapted_model_can_join_later_and_leave_again(adapt, finished, no_adapt, favouring, steps):
    adapt()
    steps.clear()
    assert same_weights(adapt(COMPARED | favouring["unadapted"]), no_adapt) and steps == [*range(4, 12)]
    assert same_weights(adapt(favouring["unadapted"]), finished) and len(steps) == 8


def test_a_search_that_is_judged_anew_compares_no_old_score_with_a_new_one(both, smoke, favouring, tmp_path):
    output = shutil.copytree(both / "tune", tmp_path / "out")
    result = run_search(smoke | COMPARED | favouring["adapted"] | {"output": output, "search.trials": 3})
    assert [trial.score.made_of for trial in result.trials] == ["target_mae"] * 3
    records = [json.loads(file.read_text()) for file in sorted(output.glob("trials/*/trial.json"))]
    assert [bool(record["milestones"]) for record in records] == [False, False, True]


@pytest.mark.parametrize("step", [3, 9])
def test_both_models_survive_an_interruption(adapt, finished, no_adapt, monkeypatch, step):
    with interrupt_at(monkeypatch, step):
        adapt(COMPARED)
    with interrupt_at(monkeypatch, 10, variant="no-adapt"):
        adapt(COMPARED)
    output = adapt(COMPARED).output
    assert same_weights(run_in(output, "adapted"), finished) and same_weights(run_in(output, "unadapted"), no_adapt)
    assert metrics(run_in(output, "unadapted")) == metrics(no_adapt)


@pytest.mark.parametrize("run", [run_adaptation, run_search])
def test_the_unadapted_model_trains_as_many_steps_as_stage_one_alone(smoke, tmp_path, run):
    run(smoke | COMPARED | {"output": tmp_path, "method.variant": "ifckt", "search.trials": 1})
    assert run_in(tmp_path, "unadapted").steps == 8


@pytest.mark.parametrize("run", [run_adaptation, run_search])
def test_the_unadapted_model_wins_if_adapting_diverges(smoke, no_adapt, tmp_path, capsys, run):
    result = run(smoke | COMPARED | {"train.critic_lr": 1e30, "output": tmp_path})
    assert same_weights(result, no_adapt) and "Adapting failed. Training diverged" in result.reason
    assert result.reason in capsys.readouterr().err


def test_the_unadapted_model_wins_if_the_adapted_one_has_collapsed(again, no_adapt, monkeypatch):
    monkeypatch.setattr(
        "ifckt_ray.engine.job.collapse_failure", lambda *facts: "The model collapsed." if facts[-1] else None
    )
    result = again({"score.guard": True})
    assert same_weights(result, no_adapt) and "collapsed" in result.reason and result.adapted_score is None


def short_of_memory(monkeypatch, when):
    optimizer_step = loop.optimizer_step

    def step(*arguments):
        if when(arguments[-1]):
            raise torch.OutOfMemoryError
        return optimizer_step(*arguments)

    monkeypatch.setattr(loop, "optimizer_step", step)


def test_a_first_trial_out_of_memory_keeps_the_unadapted_model_and_is_retried(smoke, finished, no_adapt, tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        short_of_memory(patch, lambda cfg: cfg.output.endswith("000"))
        result = run_search(smoke | COMPARED | {"output": tmp_path})
    assert "out of memory" in result.trials[0].failure and result.unadapted_score == no_adapt.score
    retried = run_search(smoke | COMPARED | {"output": tmp_path})
    assert retried.trials[0].score == finished.score and retried.trials[1] == result.trials[1]


@pytest.mark.parametrize("variant", ["no-adapt", "ifckt-plus"])
def test_a_run_says_which_model_ran_out_of_memory_and_retries_it(adapt, both, capsys, variant):
    with pytest.MonkeyPatch.context() as patch:
        short_of_memory(patch, lambda cfg: cfg.method.variant == variant)
        result = adapt(COMPARED)
    assert result.variant != variant and "out of memory" in result.reason and result.reason in capsys.readouterr().err
    assert adapt(COMPARED).reason == run_in(both, "adapt").reason


def test_a_failed_or_unfinished_run_does_not_count_export_or_start_another(ifckt, adapt, smoke, tmp_path, monkeypatch):
    with pytest.raises(TrainingError, match="collapsed"):
        adapt(COLLAPSING | COMPARED, "failed")
    with interrupt_at(monkeypatch, 9, variant="no-adapt"):
        adapt(COMPARED, "unfinished")
    picture(tmp_path / "a.png")
    cures = {"failed": "score.guard=false", "failed/adapted": "score.guard=false", "unfinished": "command again"}
    for name, cure in cures.items():
        folder = tmp_path / name
        assert cure in ifckt("predict", folder, tmp_path / "a.png").refusal()
        assert cure in ifckt("evaluate", folder, smoke["target"]).refusal()
        assert cure in ifckt("export", folder, tmp_path / "a.onnx").refusal()
        assert cure in ifckt("adapt", *assignments(smoke | {"init": folder, "output": tmp_path / "next"})).refusal()
    assert not list(tmp_path.glob("*/model.safetensors"))
    assert "from a run that failed" in ifckt("predict", tmp_path / "failed/adapted/model.safetensors", tmp_path).err


@pytest.mark.parametrize("run", [run_adaptation, run_search])
def test_turning_the_guard_off_accepts_a_collapsed_model_and_turning_it_on_withdraws_it(smoke, tmp_path, steps, run):
    settings = smoke | COLLAPSING | {"output": tmp_path, "search.trials": 1}
    for _ in range(2):
        with pytest.raises(TrainingError, match=r"Set score\.guard=false"):
            run(settings)
        for folder in (tmp_path, tmp_path / "best"):
            with pytest.raises(UserError):
                load_counter(folder)
        assert load_counter(run(settings | {"score.guard": False}).output).count(picture()) > 0
    assert len(steps) == 12


@pytest.mark.parametrize("damage", [Path.unlink, lambda file: file.write_bytes(file.read_bytes()[:-99] + bytes(99))])
@pytest.mark.parametrize("which", ["the winner", "all"])
def test_a_lost_model_is_reported_and_rebuilt(again, steps, damage, which):
    first = again()
    content = Path(first.model_path).read_bytes()
    for file in list(again.output.rglob("model.safetensors")) if which == "all" else [Path(first.model_path)]:
        damage(file)
    with pytest.raises(UserError, match="again"):
        load_counter(again.output)
    assert Path(again().model_path).read_bytes() == content
    assert set(steps) <= (again.retrained if which == "all" else set())


def test_a_search_without_its_trials_keeps_its_best(both, smoke, favouring, tmp_path, steps):
    output = shutil.copytree(both / "tune", tmp_path / "out")
    settings = smoke | COMPARED | favouring["adapted"] | {"output": output}
    first = run_search(settings)
    content, rows = Path(first.model_path).read_bytes(), metrics(run_in(output, "best"))
    shutil.rmtree(output / "trials")
    assert run_search(settings | {"search.trials": 1}) == first and not steps
    assert Path(first.model_path).read_bytes() == content and metrics(run_in(output, "best")) == rows
    assert run_search(settings | {"search.trials": 3}).score.value <= first.score.value
    label_free = run_search(settings | {"search.trials": 3, "target_validation": None})
    assert [trial.score and trial.score.target_mae for trial in label_free.trials] == [None] * 3
    shutil.rmtree(output / "trials")
    (output / "result.json").unlink()
    with pytest.raises(UserError, match=r"best holds the winner of trials that are gone.*--replace"):
        run_search(settings)


def test_labels_give_the_score_train_nothing_and_are_declared(ifckt, adapt, finished, scenes):
    result = adapt({"target_validation": scenes / "dusk"})
    command = "evaluate", result.output, scenes / "dusk", "--split", "train", "--json"
    assert "would flatter" in ifckt(*command).refusal()
    true = ifckt(*command, "--include-seen").json()["mae"]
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


def test_validation_needs_labels_and_takes_corrected_ones(adapt, tmp_path):
    given = {"target_validation": tmp_path / "frames"}
    picture(tmp_path / "frames/a.png")
    with pytest.raises(UserError, match=r"has no labels\. Add a counts\.csv"):
        adapt(given)
    scores = []
    for true in (300, 400):
        (tmp_path / "frames/counts.csv").write_text(f"image,count\na.png,{true}")
        scores.append(adapt(given).score.value)
    assert scores[1] - scores[0] == pytest.approx(100)
