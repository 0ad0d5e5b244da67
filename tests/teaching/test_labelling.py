"""The labelling stage, and runs that learn from it."""

import shutil
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from ifckt_ray import TrainingError, evaluate, load_counter, run_adaptation
from ifckt_ray.commands import demo
from ifckt_ray.config import StageId
from ifckt_ray.data.synthetic import DUSK, write_scenes
from ifckt_ray.engine import loop
from ifckt_ray.engine.stage_cache import stage_file
from ifckt_ray.runs.checkpoints import Checkpoints
from ifckt_ray.runs.scales import Scales
from ifckt_ray.teaching import TEACHERS, labelling
from ifckt_ray.utils import Location
from tests.helpers import (
    FROM_SCRATCH,
    film,
    interrupt_at,
    job_for,
    metrics,
    objective_for,
    picture,
    same_weights,
    taught_job,
)
from tests.toys import Toy, on_the_left, taught_by


@pytest.fixture
def toys():
    """Replaces the teachers by some that find `people(camera, frame)` in the left half of a frame."""

    def looking(people):
        return lambda camera, frame: on_the_left(people(camera, frame))

    with ExitStack() as stack:
        yield lambda *kinds: stack.enter_context(taught_by(*map(looking, kinds)))


def test_a_teacher_gets_a_cameras_whole_frames_and_their_times_and_no_label(smoke, toys, tmp_path):
    for hour in range(3):
        picture(tmp_path / f"frames/door/2024-05-01_0{hour}-00-00.png", (100, 50), hour)
    picture(tmp_path / "frames/undated/a.png", seed=9)
    film(tmp_path / "frames/hall.mp4", [0, 1000, 2000, 3000])
    seen = set()

    def look(camera, frame):
        assert not hasattr(camera.frames, "points")
        times = [camera.time(one) for one in range(len(camera))]
        if camera.scale == 1:
            seen.add((camera.pixels(frame).shape, *(time if time is None else time - times[0] for time in times)))
        return 1

    toys(look)
    settings = {"target": tmp_path / "frames", "output": tmp_path / "run", "teacher.enlargement": 1}
    taught_job(smoke | settings | {"teacher.frames": 8, "data.views": None})
    assert seen == {((48, 96, 3), 0, 3600, 7200), ((48, 64, 3), 0, 1, 2, 3), ((48, 64, 3), None)}


def test_a_new_teacher_is_a_class_and_an_entry_in_the_list(adapt, finished, toys, monkeypatch):
    toys(lambda camera, frame: 1e5)
    with monkeypatch.context() as patch:
        patch.setattr(labelling, "TEACHERS", [*TEACHERS, Toy])
        assert adapt().score.target_error != finished.score.target_error


def test_crops_of_stage_two_carry_their_part_of_the_frames_label(smoke, toys, tmp_path):
    toys(lambda camera, frame: 48 * (frame + 1))
    job = taught_job(smoke | {"output": tmp_path, "data.crop": 192, "data.max_size": 192, "teacher.enlargement": 1})
    crops = objective_for(job, StageId.ENHANCEMENT).target_crops()
    for crop in map(crops, range(4)):
        row = job.pseudo_labels.trained.rows[crop["index"].item(), 1]
        assert crop["density"].sum() == pytest.approx(48 * (row + 1)) and not crop["density"][0, 8:].any()


def test_the_teachers_count_within_a_frames_region(smoke, toys, tmp_path):
    toys(lambda camera, frame: 80)
    picture(tmp_path / "frames/a.png")
    Image.fromarray(np.tile(np.arange(64) >= 24, (48, 1))).save(tmp_path / "frames/roi.png")
    job = taught_job(smoke | {"target": tmp_path / "frames", "output": tmp_path / "run", "teacher.enlargement": 1})
    assert job.pseudo_labels.scored.within_region(0).sum() == pytest.approx(20)


def test_stored_labels_need_no_teacher_and_an_interrupted_stage_repeats_no_frame(smoke, toys, tmp_path):
    asked, settings = [], smoke | {"output": tmp_path, "teacher.enlargement": 1}

    def once_interrupted(camera, frame):
        asked.append(frame)
        if len(asked) == 3:
            raise KeyboardInterrupt
        return 1

    toys(once_interrupted)
    with pytest.raises(KeyboardInterrupt):
        taught_job(settings)
    file = taught_job(settings).pseudo_labels.trained.file
    assert len(asked) == 4 + 1
    shutil.rmtree(tmp_path / "stages/arrays")
    assert taught_job(settings).pseudo_labels.trained.file == file and len(asked) == 5


def test_the_labels_do_not_depend_on_the_callers_random_state(smoke, tmp_path):
    labels = []
    for seed in range(2):
        torch.manual_seed(seed)
        labels.append(taught_job(smoke | FROM_SCRATCH | {"output": tmp_path / str(seed)}).pseudo_labels.scored)
    assert labels[0].density(0).sum() == labels[1].density(0).sum() > 0


def test_a_teacher_that_fails_is_tried_again(adapt, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(loop, "optimizer_step", lambda *step: (_ for _ in ()).throw(MemoryError()))
        with pytest.raises(TrainingError, match="out of memory"):
            adapt(FROM_SCRATCH)
    assert adapt(FROM_SCRATCH).winner


@pytest.mark.long
def test_adapting_helps_on_the_demos_scenes(tmp_path):
    """Without a detector the scale stays at 1, so the whole gain is stage II's."""
    settings = demo.RECIPE | demo.write_data(Location.of(tmp_path)) | {"runtime": "local", "output": tmp_path / "run"}
    result, target = run_adaptation(settings), Location.of(settings["target"])
    adapted, unadapted = (evaluate(tmp_path / "run" / name, str(target)) for name in ("adapted", "unadapted"))
    assert result.winner == "adapted" and adapted.mae < 0.7 * unadapted.mae


def test_resumed_equals_uninterrupted_also_within_a_teacher(adapt, finished, monkeypatch):
    often = FROM_SCRATCH | {"train.checkpoint_every": 2}
    for step in (3, 7, 11):
        with interrupt_at(monkeypatch, step):
            adapt(often)
    resumed = adapt(often)
    assert same_weights(resumed, finished) and metrics(resumed) == metrics(finished) and resumed.score == finished.score


def test_target_labels_change_nothing(adapt, finished, scenes, tmp_path):
    shutil.copytree(scenes / "dusk/train", tmp_path / "frames")
    unlabelled = adapt({"target": tmp_path / "frames"})
    assert same_weights(unlabelled, finished) and unlabelled.score == finished.score


def test_stored_arrays_stay_and_serve_the_next_run(adapt, finished, tmp_path, steps):
    assert not any(
        name.startswith("encoder.") for name in Checkpoints(Location(finished.output)).newest(print)["network"]
    )
    adapt(FROM_SCRATCH | {"cache": tmp_path / "cache"})
    arrays = set(tmp_path.glob("cache/arrays/*"))
    steps.clear()
    adapt(FROM_SCRATCH | {"cache": tmp_path / "cache", "method.gamma3": 2}, "next")
    assert arrays and set(tmp_path.glob("cache/arrays/*")) == arrays and steps == [8, 9, 10, 11]


def test_a_run_is_scored_again_by_the_same_teachers_even_without_its_cache(adapt, finished):
    first = adapt(FROM_SCRATCH | {"score.images": 2})
    shutil.rmtree(f"{first.output}/stages")
    again = adapt(FROM_SCRATCH)
    assert again.score.value == pytest.approx(finished.score.value, rel=1e-4) and first.score.value != again.score.value
    assert (again.scale, again.seconds_per_frame) == (first.scale, first.seconds_per_frame)


def test_with_init_the_teachers_train_without_a_warm_up(adapt, finished, steps):
    untrained = {f"train.{stage}_steps": 0 for stage in ("warmup", "stage1", "stage2")} | {"init": finished.output}
    result = adapt(untrained)
    assert load_counter(result.output).count(picture()) == load_counter(finished.output).count(picture())
    assert steps == [0, 1, 2, 3] * 2


def test_a_counters_cached_warm_up_can_serve_as_a_teacher(adapt, tmp_path, steps):
    settings = FROM_SCRATCH | {"model.encoder": "test_vit", "cache": tmp_path / "cache"}
    adapt(settings | {"teacher.encoders": ["test_resnet"]})
    steps.clear()
    assert adapt(settings | {"teacher.encoders": []}, "own").winner and 0 not in steps


def test_the_teachers_weights_file_is_in_their_keys_also_with_init(smoke, finished, tmp_path):
    keys = set()
    for number in range(2):
        (tmp_path / "own.pth").write_bytes(bytes([number]))
        own = {"init": finished.output, "model.weights": tmp_path / "own.pth", "output": tmp_path / str(number)}
        keys.add(stage_file(StageId.WARM_UP, job_for(smoke | own)))
    assert len(keys) == 2


def test_the_score_has_frames_that_train_nothing(smoke, tmp_path):
    write_scenes(Location.of(tmp_path / "frames"), DUSK, {"train": 30}, seed=3)
    job = job_for(smoke | {"target": tmp_path / "frames", "output": tmp_path / "run", "data.views": 600})
    job = replace(job, cfg=job.cfg.changed({"score.images": 99}))
    trained, scored = ({*images.rows[:, 1]} for images in (job.trained_target(), job.scored_target()))
    assert (len(trained), len(scored)) == (22, 6) and min(abs(a - b) for a in trained for b in scored) > 1


def test_lambda_takes_the_frames_on_which_the_teachers_agree(smoke, toys, tmp_path):
    toys(lambda camera, frame: 10, lambda camera, frame: 20 - frame)
    job = taught_job(smoke | {"output": tmp_path, "method.lambda": 0.5})
    assert objective_for(job, StageId.ENHANCEMENT).confident.bool().tolist() == [False, False, True, True]


@pytest.mark.parametrize(("closer", "max_size", "scale"), [(15, 320, 1.6), (10, 320, 1), (15, 256, 1)])
def test_without_a_detector_frames_are_enlarged_if_that_finds_more_people(
    smoke, toys, tmp_path, closer, max_size, scale
):
    toys(lambda camera, frame: 10 if camera.scale == 1 else closer)
    assert taught_job(smoke | {"output": tmp_path, "data.max_size": max_size}).pseudo_labels.scales.scale == scale


@pytest.mark.parametrize(("scale", "asked"), [(1, {1, 2}), (1.6, {1.6})])
def test_only_frames_that_are_not_enlarged_already_get_an_enlarged_view(
    smoke, toys, tmp_path, monkeypatch, scale, asked
):
    choose, seen = labelling.choose_scales, set()

    def fixed(*given):
        (camera,) = choose(*given).cameras
        seen.clear()
        return Scales(max_size=320, scale=scale, cameras=[camera.model_copy(update={"scale": scale})])

    monkeypatch.setattr(labelling, "choose_scales", fixed)
    toys(lambda camera, frame: seen.add(camera.scale) or 1, lambda camera, frame: 1)
    taught_job(smoke | {"output": tmp_path})
    assert seen == asked
