import numpy as np
import pytest
import torch

from ifckt_ray.evaluation import reverse
from ifckt_ray.evaluation.label_free import Count, TargetCounts, collapse, label_free_score

GOOD_SOURCE = [Count(predicted=12, true=10), Count(predicted=26, true=30)]
GOOD_TARGET = [TargetCounts([9, 11, 9, 11], pixels=100), TargetCounts([30, 30, 30, 30], pixels=100)]


def test_the_score_is_the_weighted_sum_that_it_declares():
    score = label_free_score(GOOD_SOURCE, GOOD_TARGET, np.array([14, 24]), source_mean=25)
    assert (score.source_mae, score.constant_mae) == (3, 10)
    assert (score.source_error, score.target_inconsistency) == pytest.approx((3 / 20, 0.5 / 20))
    assert score.reverse_error == 5 / 20 and score.value == pytest.approx(eval(score.made_of, score.model_dump()))
    assert score.value == pytest.approx(10 / 20) and collapse(score, 2) is None


@pytest.mark.parametrize(
    ("source", "target", "reason"),
    [
        (GOOD_SOURCE, [TargetCounts([0] * 4, 100)] * 2, "finds nobody"),
        (GOOD_SOURCE, [TargetCounts([5] * 4, 100), TargetCounts([10] * 4, 200)], "same density"),
        ([Count(25, 10), Count(25, 30)], GOOD_TARGET, "constant guess"),
    ],
)
def test_the_guard_catches_models_that_only_look_consistent(source, target, reason):
    assert reason in collapse(label_free_score(source, target, np.zeros(2), source_mean=25), 2)


@pytest.mark.parametrize("gain", [1, 2])
def test_reverse_validation_passes_the_maps_mistake_on_to_the_source(gain):
    """People are one mix of the features in both domains, and the model finds `gain` times as many."""
    mix, generator = torch.tensor([0.5, 0.1, 0.2]), torch.manual_seed(0)
    images = [torch.rand(3, 1, 1, generator=generator) * torch.rand(3, 12, 17, generator=generator) for _ in range(23)]
    maps = [torch.einsum("c,chw->hw", mix, cells).numpy() for cells in images]
    lessons = sum(reverse.lesson(cells, gain * one) for cells, one in zip(images[:20], maps[:20], strict=True))
    learnt = reverse.learnt_counts(lessons, np.array([cells.sum((1, 2)).numpy() for cells in images[20:]]))
    assert learnt == pytest.approx([gain * one.sum() for one in maps[20:]], rel=0.03)
