import numpy as np
import pytest
import torch
from PIL import Image

from ifckt_ray.evaluation import reverse
from ifckt_ray.evaluation.guard import are_alike, collapse_failure
from ifckt_ray.evaluation.label_free import Count, TargetCounts, score_by_consistency, score_by_teachers
from ifckt_ray.runs.evidence import Evidence
from ifckt_ray.runs.folder import RunFolder
from tests.helpers import job_for, picture

GOOD_SOURCE = [Count(predicted=12, true=10), Count(predicted=26, true=30)]
GOOD_TARGET = [TargetCounts([9, 11, 9, 11], pixels=100), TargetCounts([30, 30, 30, 30], pixels=100)]


def collapse(source, target, adapted=True, source_mean=25):
    score, _ = score_by_consistency(source, target, np.zeros(len(source)), source_mean)
    return collapse_failure(score, [count.true for count in source], len(target), adapted)


def test_the_score_is_the_weighted_sum_that_it_declares():
    score, frames = score_by_consistency(GOOD_SOURCE, GOOD_TARGET, np.array([14, 24]), source_mean=25)
    assert (score.source_mae, score.constant_mae) == (3, 10)
    assert (score.source_error, score.target_inconsistency) == pytest.approx((3 / 20, 0.5 / 20))
    assert score.reverse_error == 5 / 20 and score.value == pytest.approx(eval(score.made_of, score.model_dump()))
    assert score.value == pytest.approx(10 / 20) and collapse(GOOD_SOURCE, GOOD_TARGET) is None
    assert frames.tolist() == [4 * 1 / 20, 0]


def test_with_teachers_the_score_is_the_distance_from_their_counts():
    score, frames = score_by_teachers(GOOD_SOURCE, [TargetCounts([8, 10], 100), TargetCounts([36, 30], 100)], 25)
    assert frames.tolist() == [2 / 20, 6 / 20] and score.value == score.target_error == 4 / 20
    assert (score.made_of, score.target_mean_count, score.source_mae) == ("target_error", 22, 3)
    assert score.validated([(5, 8)]).value == 3 and score.validated([(5, 8)]).validated([]) == score


@pytest.mark.parametrize(
    ("source", "target", "reason"),
    [
        (GOOD_SOURCE, [TargetCounts([0] * 4, 100)] * 2, "finds nobody"),
        (GOOD_SOURCE, [TargetCounts([5] * 4, 100), TargetCounts([10] * 4, 200)], "same density"),
        ([Count(25, 10), Count(25, 30)] * 3, GOOD_TARGET, "constant guess"),
        ([Count(250, 25)], GOOD_TARGET, "constant guess"),
    ],
)
def test_the_guard_catches_models_that_only_look_consistent(source, target, reason):
    assert reason in collapse(source, target)


@pytest.mark.parametrize("source", [[Count(102, 100)], [Count(140, 100)], [Count(105, 100)] * 500], ids=len)
def test_a_constant_that_wins_by_luck_or_on_steady_counts_is_no_collapse(source):
    assert collapse(source, GOOD_TARGET, source_mean=100) is None


@pytest.mark.parametrize("count", [0, 5])
def test_an_empty_or_still_scene_is_no_collapse_of_a_sound_unadapted_model(count):
    target = [TargetCounts([count] * 4, 100)] * 2
    assert collapse(GOOD_SOURCE, target, adapted=False) is None
    assert collapse([Count(count, 10), Count(count, 30)], target, adapted=False)


def test_an_empty_scene_is_no_collapse_where_a_constant_wins_by_luck():
    assert collapse([Count(110, 100)], [TargetCounts([0] * 4, 100)] * 2, adapted=False, source_mean=100) is None


@pytest.mark.parametrize(("count", "cause"), [(Count(0.3, 0), "labels mark nobody"), (Count(1, 40), "has one image")])
def test_a_source_without_people_or_of_one_image_is_named(count, cause):
    failure = collapse([count], GOOD_TARGET, source_mean=count.true)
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
    score, _ = score_by_consistency(GOOD_SOURCE, [TargetCounts([count] * 4, 100)] * len(seeds), np.zeros(2), 25)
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


@pytest.mark.parametrize("gain", [1, 2])
def test_reverse_validation_passes_the_maps_mistake_on_to_the_source(gain):
    """People are one mix of the features in both domains, and the model finds `gain` times as many."""
    mix, generator = torch.tensor([0.5, 0.1, 0.2]), torch.manual_seed(0)
    images = [torch.rand(3, 1, 1, generator=generator) * torch.rand(3, 12, 17, generator=generator) for _ in range(23)]
    maps = [torch.einsum("c,chw->hw", mix, cells).numpy() for cells in images]
    equations = sum(
        reverse.normal_equations(cells, gain * one) for cells, one in zip(images[:20], maps[:20], strict=True)
    )
    learnt = reverse.ridge_counts(equations, np.array([cells.sum((1, 2)).numpy() for cells in images[20:]]))
    assert learnt == pytest.approx([gain * one.sum() for one in maps[20:]], rel=0.03)
