"""A stage is reused exactly when nothing that decides it has changed."""

import shutil

import pytest
import torch

from ifckt_ray import run_adaptation
from ifckt_ray.config import StageId
from ifckt_ray.engine.stage_cache import stage_file
from ifckt_ray.runs.checkpoints import load_tensors
from tests.helpers import job_for, metrics, picture, same_weights

NOTHING, WARM_UP, STAGE_ONE = 0, 4, 8
"""The steps that a smoke run may reuse."""

# Other values for the settings of the recipe, by what a run with each may reuse.
CHANGES = {
    NOTHING: {
        "seed": 1,
        "method.distance": "squared",
        "model.encoder": "test_efficientnet",
        "data.views": 30,
        "train.dropout": 0,
        "model.encoder_strides": [8],
        "model.weights": "pretrained",
        "model.freeze_early": False,
        "model.train_batch_norm": True,
        "model.width": 4,
        "model.shortcut": False,
        "model.critic_widths": [4],
        "data.crop": 32,
        "data.crops_per_image": 2,
        "data.max_size": 64,
        "data.zoom": 2,
        "data.jitter": 0,
        "data.sigma": 2,
        "data.density_scale": 5,
        "data.val_share": 0.3,
        "train.batch_size": 3,
        "train.warmup_steps": 3,
        "train.optimizer": "sgd",
        "train.warmup_lr": 1e-3,
        "train.schedule": "constant",
        "train.clip_norm": 1e-3,
        "train.precision": "auto",
    },
    WARM_UP: {
        "method.variant": "no-adapt",
        "method.gamma0": 5,
        "method.gamma1": 5,
        "method.gamma2": 5,
        "method.N": 2,
        "method.K": 1,
        "method.repaired": False,
        "method.graphs": False,
        "method.bridge": False,
        "train.stage1_steps": 3,
        "train.lr": 2e-3,
        "train.critic_lr": 2e-3,
        "data.relight": 0,
        "data.max_camera_size": 512,
    },
    STAGE_ONE: {"method.gamma3": 5, "method.lambda": 0.3, "method.ranking": False, "train.stage2_steps": 3}
    | {"teacher.frames": 3, "teacher.max_gain": 2},
}


@pytest.fixture(scope="module")
def filled(smoke, tmp_path_factory):
    folder = tmp_path_factory.mktemp("filled")
    run_adaptation(smoke | {"output": folder / "run", "cache": folder / "cache"})
    return folder / "cache"


@pytest.fixture
def cache(filled, tmp_path):
    return {"cache": shutil.copytree(filled, tmp_path / "cache")}


def reusable(settings):
    job = job_for(settings)
    return sum(4 for stage in (StageId.WARM_UP, StageId.ALIGNMENT) if stage_file(stage, job).is_file())


@pytest.mark.parametrize(("steps", "key"), [(steps, key) for steps, changes in CHANGES.items() for key in changes])
def test_a_stage_is_never_reused_after_a_change_to_what_it_depends_on(smoke, filled, tmp_path, steps, key):
    assert reusable(smoke | {"output": tmp_path, "cache": filled, key: CHANGES[steps][key]}) == steps


@pytest.mark.parametrize(
    ("steps", "changes"),
    [
        (
            WARM_UP,
            {key: value for key, value in CHANGES[WARM_UP].items() if key not in ("method.variant", "method.graphs")},
        ),
        (WARM_UP, {"method.graphs": False}),
        (WARM_UP, {"method.variant": "no-adapt"}),
        (STAGE_ONE, CHANGES[STAGE_ONE]),
        (STAGE_ONE, {"method.variant": "ifckt"}),
    ],
)
def test_a_reused_stage_gives_the_weights_of_a_recomputed_one(adapt, cache, steps, changes):
    reused, recomputed = adapt(changes | cache), adapt(changes, "recomputed")
    assert (reused.reused_steps, recomputed.reused_steps) == (steps, 0)
    assert same_weights(reused, recomputed) and metrics(reused) == metrics(recomputed)
    assert reused.score == recomputed.score


def test_a_graph_that_the_warm_up_trains_is_part_of_it(adapt, smoke, finished, tmp_path):
    for number, trains_it in enumerate([{"model.shortcut": False}, {"init": finished.output}]):
        settings = trains_it | {"cache": tmp_path / "cache"}
        adapt(settings, f"first{number}")
        assert reusable(smoke | settings | {"output": tmp_path / f"other{number}", "method.K": 1}) == NOTHING
        reused = adapt(settings | {"method.gamma1": 5}, f"reused{number}")
        assert reused.reused_steps == WARM_UP
        assert same_weights(reused, adapt(trains_it | {"method.gamma1": 5}, f"recomputed{number}"))


def test_files_count_by_their_contents_not_their_paths(smoke, filled, scenes, tmp_path):
    copies = {role: shutil.copytree(scenes / n, tmp_path / n) for role, n in (("source", "day"), ("target", "dusk"))}
    settings = smoke | copies | {"cache": filled}
    assert reusable(settings | {"output": tmp_path / "moved", "workers": 2, "score.images": 3}) == STAGE_ONE
    picture(copies["target"] / "train/new.png")
    assert reusable(settings | {"output": tmp_path / "second-camera"}) == WARM_UP
    with open(copies["source"] / "points.csv", "a") as labels:
        labels.write("train/0001.png,3,3\n")
    assert reusable(settings | {"output": tmp_path / "relabelled"}) == NOTHING


def test_another_model_under_the_same_init_path_is_another_start(adapt, smoke, finished, tmp_path):
    settings = {"init": shutil.copy(finished.model_path, tmp_path), "cache": tmp_path / "cache"}
    shutil.copy(adapt(settings).model_path, settings["init"])
    assert reusable(smoke | settings | {"output": tmp_path / "next"}) == NOTHING


def test_the_unadapted_stage_serves_every_camera(adapt, scenes, tmp_path):
    settings = {"cache": tmp_path / "cache", "method.variant": "no-adapt"}
    first = adapt(settings)
    second = adapt(settings | {"target": scenes / "day", "method.gamma1": 5, "method.repaired": False}, "second")
    assert second.reused_steps == second.steps and same_weights(first, second)


def test_a_damaged_stage_is_passed_over_and_replaced(adapt, finished, cache, capsys):
    (file,) = cache["cache"].glob("alignment-*")
    whole = load_tensors(file.read_bytes())
    file.write_bytes(file.read_bytes()[:5000])
    result = adapt(cache)
    assert result.reused_steps == WARM_UP and same_weights(result, finished)
    assert f"{file} is damaged" in capsys.readouterr().err
    torch.testing.assert_close(load_tensors(file.read_bytes())["network"], whole["network"], rtol=0, atol=0)
