"""Whole runs of the engine, without Ray."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from ifckt_ray import TrainingError, run_adaptation
from ifckt_ray.data import shards
from ifckt_ray.engine import loop
from ifckt_ray.runs.checkpoints import Checkpoints
from ifckt_ray.utils import Location
from tests.helpers import (
    TRAINED,
    assignments,
    batches_of,
    ingested,
    interrupt_at,
    job_for,
    metrics,
    picture,
    python,
    same_weights,
    weights,
)


@pytest.mark.parametrize("labels", ["present", "scrambled", "absent", "unreadable"])
def test_the_targets_labels_make_no_difference(adapt, finished, scenes, tmp_path, labels):
    target = shutil.copytree(scenes / "dusk", tmp_path / "target")
    if labels == "scrambled":
        (target / "points.csv").write_text("image,x,y\ntrain/0003.png,5,5\ntrain/0001.png,9,70\n")
        target = ingested(target, tmp_path / "shards")
    elif labels == "absent":
        (target / "points.csv").unlink()
    elif labels == "unreadable":
        (target / "points.csv").write_bytes(b"\xff")
    result = adapt({"target": target})
    assert same_weights(result, finished) and result.score == finished.score and not result.target_labels_used


@pytest.mark.parametrize("preset", ["cpu", "gpu", "paper"])
@pytest.mark.long
def test_each_preset_trains_both_stages(adapt, preset):
    """It keeps its network, losses and rates. Only its length and crops are cut."""
    short = {"warmup_steps": 0, "stage1_steps": 1, "stage2_steps": 1, "batch_size": 2}
    small = {"data": {"crop": 32, "max_size": 32}, "model.weights": "random", "score": {"guard": False, "images": 2}}
    small |= {"teacher": {"steps": 1, "frames": 2, "enlargement": 1, "detector": None}}
    small |= {"data.views": 6 if preset == "cpu" else None}
    result = adapt({"preset": preset, "train": short, "gpus_per_worker": 0} | small)
    assert [row["stage"] for row in metrics(result) if row["gradient_norm"] > 0] == ["stage I", "stage II"]
    shutil.rmtree(result.output)


def test_one_warm_up_serves_every_n_and_k(adapt):
    warm = adapt({"train.stage1_steps": 0, "train.stage2_steps": 0, "method.graphs": False}, "warm")
    graph = {"method.N": 2, "method.K": 1}
    alone = adapt(graph | {"train.stage1_steps": 0, "train.stage2_steps": 0}, "alone")
    assert all(torch.equal(tensor, weights(alone)[name]) for name, tensor in weights(warm).items())
    assert alone.score == warm.score
    for number, init in enumerate((warm, alone)):
        continued = adapt({"init": init.output, "train.warmup_steps": 0}, f"continued{number}")
        assert weights(continued)["graph.merge.weight"].any()
    assert same_weights(continued, adapt({"init": warm.output, "train.warmup_steps": 0}, "continued0"))


def test_the_seed_changes_the_model(adapt, finished):
    assert not same_weights(adapt({"seed": 1}), finished)


def test_a_target_batch_has_no_label_and_validation_images_are_held_back(smoke, tmp_path):
    job = job_for(smoke | {"output": tmp_path})
    train, held = job.split_source()
    batch = batches_of(job, 4)(0)
    assert {name for name in batch if name.startswith("target")} == {"target_images", "target_index"}
    assert not hasattr(job.data.target, "points") and len(job.data.target) == 8
    assert len(held) == 1 and sorted([*train.rows[:, 1], *held.rows[:, 1]]) == list(range(12))


def test_several_crops_come_from_one_decoding_and_an_epoch_still_shows_every_image(smoke, tmp_path, monkeypatch):
    job, decoded, decode = (
        job_for(smoke | {"output": tmp_path, "data.crops_per_image": 3, "data.views": None}),
        [],
        shards.decode,
    )
    monkeypatch.setattr(shards, "decode", lambda *file: decoded.append(file) or decode(*file))
    epoch = [batches_of(job, 6)(step) for step in range(4)]
    assert len(decoded) == 8 + 8
    assert sorted(index for batch in epoch for index in batch["target_index"][:, 0]) == sorted([*range(8)] * 3)
    assert len({crop.tobytes() for batch in epoch for crop in batch["target_images"]}) == 24


def test_resumed_equals_uninterrupted(adapt, monkeypatch):
    often = TRAINED | {"train.checkpoint_every": 3, "model.train_batch_norm": True}
    for step in (2, 4, 7, 8, 11):  # before any checkpoint, and from one at the start and in the middle of each stage
        with interrupt_at(monkeypatch, step):
            adapt(often)
    resumed, whole = adapt(often), adapt(often, "whole")
    assert same_weights(resumed, whole) and metrics(resumed) == metrics(whole) and resumed.score == whole.score


def test_resuming_repeats_no_saved_step(adapt, monkeypatch):
    with interrupt_at(monkeypatch, 9):
        adapt()
    with interrupt_at(monkeypatch, 8):
        adapt()
    steps, optimizer_step = [], loop.optimizer_step
    monkeypatch.setattr(
        loop, "optimizer_step", lambda state, *rest: steps.append(state.step) or optimizer_step(state, *rest)
    )
    adapt()
    assert steps == [8, 9, 10, 11]


def test_a_damaged_checkpoint_is_passed_over(adapt, finished, monkeypatch, tmp_path, capsys):
    with interrupt_at(monkeypatch, 9):
        adapt()
    newest = Path(Checkpoints(Location.of(tmp_path / "run")).files()[0].uri)
    newest.write_bytes(newest.read_bytes()[:5000])
    assert same_weights(adapt(), finished) and f"{newest} is damaged" in capsys.readouterr().err


@pytest.mark.parametrize("trains", [False, True])
def test_batch_norm_statistics_move_only_on_request(adapt, trains):
    means = [
        value for name, value in weights(adapt(TRAINED | {"model.train_batch_norm": trains})).items() if "_mean" in name
    ]
    assert means and any(mean.any() for mean in means) == trains


def test_a_diverged_run_stops_with_the_reason_and_its_last_good_checkpoint(adapt, tmp_path):
    with pytest.raises(TrainingError, match="diverged in stage I"):
        adapt({"train.lr": 1e30})
    saved = Checkpoints(Location.of(tmp_path / "run")).newest(print)
    assert saved["step"] == 4 and all(tensor.isfinite().all() for tensor in saved["network"].values())
    assert not (tmp_path / "run/model.safetensors").exists()


def test_tiny_and_nearly_empty_images_train(tmp_path):
    for people, size in enumerate([(1, 1), (17, 33), (101, 77), (300, 9)]):
        picture(tmp_path / f"data/{people}.png", size)
    rows = ["0.png,,"] + [f"{people}.png,{5 * head},9" for people in (1, 2, 3) for head in range(people)]
    (tmp_path / "data/points.csv").write_text("\n".join(["image,x,y", *rows]))
    paths = {"source": tmp_path / "data", "target": tmp_path / "data", "output": tmp_path / "run"}
    result = run_adaptation({"preset": "smoke", "runtime": "local"} | paths)
    assert all(tensor.isfinite().all() for tensor in weights(result).values())


def test_the_engine_and_predict_need_no_ray(smoke, scenes, tmp_path):
    script = """
import json, sys
from contextlib import suppress
sys.modules.update(ray=None, optuna=None)
from ifckt_ray.cli import main
with suppress(SystemExit):
    main(json.loads(sys.argv[1]))
main(json.loads(sys.argv[2]))
"""
    first = ["adapt", *assignments(smoke), f"output={tmp_path}"]
    second = ["predict", str(tmp_path), str(scenes / "dusk/test")]
    outcome = python("-c", script, json.dumps(first), json.dumps(second))
    assert outcome.status == 0 and outcome.out.count(".png") == 3, outcome.err
