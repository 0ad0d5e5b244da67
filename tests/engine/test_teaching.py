"""Runs with a frozen encoder, reused crops and two teachers, as the `cpu` preset has them."""

import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from ifckt_ray import evaluate, load_counter, run_adaptation
from ifckt_ray.commands import demo
from ifckt_ray.config import StageId
from ifckt_ray.data.synthetic import DUSK, write_scenes
from ifckt_ray.engine import teaching
from ifckt_ray.engine.stage_cache import stage_file
from ifckt_ray.engine.state import TrainState
from ifckt_ray.runs.checkpoints import Checkpoints
from ifckt_ray.utils import Location
from tests.helpers import TAUGHT, interrupt_at, job_for, metrics, objective_for, picture, same_weights, worker


@pytest.fixture(scope="module")
def taught(smoke, tmp_path_factory):
    return run_adaptation(smoke | TAUGHT | {"output": tmp_path_factory.mktemp("taught")})


def test_adapting_helps_on_the_demos_scenes(tmp_path):
    """With this seed the scale stays at 1, so the whole gain is stage II's."""
    settings = demo.RECIPE | demo.write_data(Location.of(tmp_path)) | {"runtime": "local", "output": tmp_path / "run"}
    result, target = run_adaptation(settings | {"seed": 1}), Location.of(settings["target"])
    adapted, unadapted = (evaluate(tmp_path / "run" / name, str(target)) for name in ("adapted", "unadapted"))
    assert result.winner == "adapted" and adapted.mae < 0.7 * unadapted.mae


def test_resumed_equals_uninterrupted_also_within_a_teacher(adapt, taught, monkeypatch):
    often = TAUGHT | {"train.checkpoint_every": 2}
    for step in (2, 7, 11):
        with interrupt_at(monkeypatch, step):
            adapt(often)
    resumed = adapt(often)
    assert same_weights(resumed, taught) and metrics(resumed) == metrics(taught) and resumed.score == taught.score


def test_target_labels_change_nothing(adapt, taught, scenes, tmp_path):
    shutil.copytree(scenes / "dusk/train", tmp_path / "frames")
    unlabelled = adapt(TAUGHT | {"target": tmp_path / "frames"})
    assert same_weights(unlabelled, taught) and unlabelled.score == taught.score


def test_stored_arrays_stay_and_serve_the_next_run(adapt, taught, tmp_path, steps):
    assert list(Path(taught.output).glob("stages/arrays/*"))
    assert not any(
        name.startswith("encoder.") for name in Checkpoints(Location(taught.output)).newest(print)["network"]
    )
    adapt(TAUGHT | {"cache": tmp_path / "cache"})
    arrays = set(tmp_path.glob("cache/arrays/*"))
    steps.clear()
    adapt(TAUGHT | {"cache": tmp_path / "cache", "method.gamma3": 2}, "next")
    assert arrays and set(tmp_path.glob("cache/arrays/*")) == arrays and steps == [8, 9, 10, 11]


def test_a_run_is_scored_again_by_the_same_teachers_even_without_its_cache(adapt, taught):
    first = adapt(TAUGHT | {"score.images": 2})
    shutil.rmtree(f"{first.output}/stages")
    again = adapt(TAUGHT)
    assert again.score.value == pytest.approx(taught.score.value, rel=1e-4) and first.score.value != again.score.value
    assert (again.scale, again.seconds_per_frame) == (first.scale, first.seconds_per_frame)


def test_init_brings_its_architecture_and_the_teachers_train_without_a_warm_up(adapt, taught, steps):
    untrained = {f"train.{stage}_steps": 0 for stage in ("warmup", "stage1", "stage2")} | {"init": taught.output}
    result = adapt({key: value for key, value in TAUGHT.items() if not key.startswith("model.")} | untrained)
    assert load_counter(result.output).count(picture()) == load_counter(taught.output).count(picture())
    assert steps == [0, 1, 2] * 2


def test_a_rebuilt_model_has_the_scale_that_it_trained_with(adapt, monkeypatch):
    monkeypatch.setattr(teaching, "choose_scale", lambda *given: 1.25)
    first = adapt(TAUGHT)
    count = load_counter(first.output).count(picture())
    for model in Path(first.output).rglob("model.safetensors"):
        model.unlink()
    monkeypatch.setattr(teaching, "choose_scale", lambda *given: 1)
    assert adapt(TAUGHT).scale == 1.25 and load_counter(first.output).count(picture()) == count


def test_a_counters_cached_warm_up_can_serve_as_a_teacher(adapt, tmp_path, steps):
    as_a_teacher = {"model.encoder": "test_vit", "model.encoder_strides": [8, 16], "cache": tmp_path / "cache"}
    as_a_teacher |= {"train.warmup_steps": 3, "train.warmup_lr": 2e-3, "train.clip_norm": 1}
    adapt(TAUGHT | as_a_teacher | {"teacher.encoders": []})
    steps.clear()
    assert adapt(TAUGHT | as_a_teacher, "taught").winner and steps.count(0) == 1


def test_the_teachers_weights_file_is_in_their_keys_also_with_init(smoke, taught, tmp_path):
    keys = set()
    for number in range(2):
        (tmp_path / "own.pth").write_bytes(bytes([number]))
        own = {"init": taught.output, "model.weights": tmp_path / "own.pth", "output": tmp_path / str(number)}
        keys.add(stage_file(StageId.WARM_UP, job_for(smoke | TAUGHT | own)))
    assert len(keys) == 2


def test_the_score_has_frames_that_train_nothing(smoke, tmp_path):
    write_scenes(Location.of(tmp_path / "frames"), DUSK, {"train": 30}, seed=3)
    job = job_for(smoke | TAUGHT | {"target": tmp_path / "frames", "output": tmp_path / "run", "data.views": 600})
    job = replace(job, cfg=job.cfg.changed({"score.images": 99}))
    trained, scored = ({*images.rows[:, 1]} for images in (job.trained_target(), job.scored_target()))
    assert (len(trained), len(scored)) == (24, 6) and not trained & scored


def test_lambda_takes_the_images_on_which_the_teachers_agree(smoke, tmp_path):
    class Disagreeing:
        """The second teacher finds more people with each crop that it is shown."""

        spec, shown = SimpleNamespace(density_scale=1), []

        def maps(self, images):
            self.shown.append(images)
            return torch.ones(1, 1, 4, 4), torch.full((1, 1, 4, 4), float(len(self.shown)))

    job = job_for(smoke | TAUGHT | {"output": tmp_path, "data.views": 48, "method.lambda": 0.5})
    state = TrainState(job.cfg, torch.device("cpu"))
    state.teachers = Disagreeing()
    objective = objective_for(job, StageId.ENHANCEMENT, state)
    first_shown = [objective.target_crops()(number)["index"].item() for number in range(4)]
    assert objective.confident.nonzero().flatten().tolist() == sorted(first_shown)


@pytest.mark.parametrize(
    ("max_size", "second_counts", "scale"),
    [
        (999, {1: 2, 1.6: 1.5, 2.5: 1.5}, 2.5),
        (999, {1: 2, 1.6: 1.5, 2.5: 2}, 1.6),
        (999, {1: 1.5, 1.6: 2, 2.5: 1}, 1),
        (320, {1: 2, 1.6: 1.5}, 1.6),
        (256, {}, 1),
    ],
)
def test_frames_are_enlarged_while_the_teachers_agree_and_the_size_cap_allows(
    smoke, tmp_path, monkeypatch, max_size, second_counts, scale
):
    def counter(counts, scale):
        return SimpleNamespace(density=lambda image: np.full((16, 24), counts[scale], np.float32))

    monkeypatch.setattr(teaching, "as_counter", counter)
    job = job_for(smoke | {"output": tmp_path, "data.max_size": max_size})
    assert teaching.choose_scale(dict.fromkeys(teaching.SCALES, 1), second_counts, job, worker()) == scale
