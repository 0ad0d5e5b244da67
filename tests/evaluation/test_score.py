import numpy as np
import pytest
from PIL import Image

from ifckt_ray.evaluation.guard import are_alike, collapse_failure
from ifckt_ray.evaluation.label_free import TargetCount, label_free_score
from ifckt_ray.runs.evidence import Evidence
from ifckt_ray.runs.folder import RunFolder
from tests.helpers import job_for, picture


def frame(model, teachers, pixels):
    """A frame in which the model and the teachers find people in the same place."""
    return TargetCount(np.array([model, 0]), np.array([teachers, 0]), pixels)


GOOD_SOURCE = [(12, 10), (26, 30)]
GOOD_TARGET = [frame(8, 10, 100), frame(36, 30, 100)]


def collapse(source, target, adapted=True, source_mean=25):
    score, _ = label_free_score(source, target, source_mean)
    return collapse_failure(score, [true for _, true in source], len(target), adapted)


def test_the_score_is_the_distance_from_the_teachers_counts():
    score, frames = label_free_score(GOOD_SOURCE, GOOD_TARGET, 25)
    assert frames == [2 / 20, 6 / 20] and score.value == score.target_error == 4 / 20
    assert score.constant_mae == 10 and collapse(GOOD_SOURCE, GOOD_TARGET) is None
    assert (score.made_of, score.target_mean_count, score.source_mae) == ("target_error", 22, 3)
    assert score.validated([(5, 8)]).value == 3 and score.validated([(5, 8)]).validated([]) == score


def test_people_in_the_wrong_place_cost_though_the_total_is_right():
    score, _ = label_free_score([], [TargetCount(np.array([7, 3]), np.array([3, 7]), 100)], 0)
    assert score.value == (0 + 8) / 2 / 10 and score.source_mae is None


@pytest.mark.parametrize("source", [GOOD_SOURCE, []], ids=["with a source", "without"])
def test_a_model_may_find_nobody_only_where_the_teachers_do(source):
    assert collapse(source, [frame(0, 0, 100)] * 2) is None
    assert "finds nobody" in collapse(source, [frame(0, 7, 100)] * 2)


@pytest.mark.parametrize(
    ("source", "target", "reason"),
    [
        (GOOD_SOURCE, [frame(0, 7, 100)] * 2, "finds nobody"),
        (GOOD_SOURCE, [frame(5, 7, 100), frame(10, 7, 200)], "same density"),
        ([(25, 10), (25, 30)] * 3, GOOD_TARGET, "constant guess"),
        ([(250, 25)], GOOD_TARGET, "constant guess"),
    ],
)
def test_the_guard_catches_models_that_only_look_consistent(source, target, reason):
    assert reason in collapse(source, target)


@pytest.mark.parametrize("source", [[(102, 100)], [(140, 100)], [(105, 100)] * 500], ids=len)
def test_a_constant_that_wins_by_luck_or_on_steady_counts_is_no_collapse(source):
    assert collapse(source, GOOD_TARGET, source_mean=100) is None


@pytest.mark.parametrize("count", [0, 5])
def test_an_empty_or_still_scene_is_no_collapse_of_a_sound_unadapted_model(count):
    target = [frame(count, 7, 100)] * 2
    assert collapse(GOOD_SOURCE, target, adapted=False) is None
    assert collapse([(count, 10), (count, 30)], target, adapted=False)


def test_an_empty_scene_is_no_collapse_where_a_constant_wins_by_luck():
    assert collapse([(110, 100)], [frame(0, 7, 100)] * 2, adapted=False, source_mean=100) is None


@pytest.mark.parametrize(("count", "cause"), [((0.3, 0), "labels mark nobody"), ((1, 40), "has one image")])
def test_a_source_without_people_or_of_one_image_is_named(count, cause):
    failure = collapse([count], GOOD_TARGET, source_mean=count[1])
    assert cause in failure and "warmup_steps" not in failure


@pytest.mark.parametrize(
    ("seeds", "count", "cause"),
    [
        ([0], 5, None),
        ([0], 0, "only one frame"),
        ([0, 0, 0], 0, "seems empty"),
        ([0, 0, 0], 5, "all show the same picture"),
        ([0, 1, 2], 0, "If the scene is empty"),
        ([0, 1, 2], 5, "same density"),
    ],
)
def test_a_sound_model_is_never_told_to_train_longer(smoke, tmp_path, seeds, count, cause):
    for number, seed in enumerate(seeds):
        picture(tmp_path / f"target/{number}.png", seed=seed)
    job = job_for(smoke | {"target": tmp_path / "target", "output": tmp_path / "run", "score.guard": True})
    score, _ = label_free_score(GOOD_SOURCE, [frame(count, 7, 100)] * len(seeds), 25)
    evidence = Evidence(source_counts=GOOD_SOURCE)
    failure = job.collapse(score, evidence)
    assert failure is None if cause is None else cause in failure and "warmup_steps" not in failure
    assert job.baseline(RunFolder(job.folder.root / "unadapted")).collapse(score, evidence) is None


def test_noise_and_light_leave_frames_alike_and_one_person_does_not():
    scene = np.asarray(picture(size=(640, 480)), float) * 0.8
    lit, visited = scene + 20 + np.random.default_rng(0).normal(0, 3, scene.shape), scene.copy()
    visited[200:220, 300:310] = 255
    scene, lit, visited = (Image.fromarray(one.clip(0, 255).astype(np.uint8)) for one in (scene, lit, visited))
    assert are_alike([scene, lit]) and not are_alike([scene, lit, visited])
