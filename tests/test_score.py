import pytest

from ifckt_ray.evaluation.label_free import Count, TargetCounts, collapse, label_free_score

GOOD_SOURCE = [Count(predicted=12, true=10), Count(predicted=26, true=30)]
GOOD_TARGET = [TargetCounts([9, 11, 9, 11], pixels=100), TargetCounts([30, 30, 30, 30], pixels=100)]


def test_the_score_is_relative_source_error_plus_target_inconsistency():
    score = label_free_score(GOOD_SOURCE, GOOD_TARGET, source_mean=25)
    assert (score.source_mae, score.constant_mae) == (3, 10)
    assert (score.source_error, score.target_inconsistency) == pytest.approx((3 / 20, 0.5 / 20))
    assert score.value == pytest.approx(3.5 / 20) and collapse(score, 2) is None


@pytest.mark.parametrize(
    ("source", "target", "reason"),
    [
        (GOOD_SOURCE, [TargetCounts([0] * 4, 100)] * 2, "finds nobody"),
        (GOOD_SOURCE, [TargetCounts([5] * 4, 100), TargetCounts([10] * 4, 200)], "same density"),
        ([Count(25, 10), Count(25, 30)], GOOD_TARGET, "constant guess"),
    ],
)
def test_the_guard_catches_models_that_only_look_consistent(source, target, reason):
    assert reason in collapse(label_free_score(source, target, source_mean=25), 2)
