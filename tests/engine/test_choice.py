"""The lead that the adapted model needs."""

from types import SimpleNamespace

import numpy as np
import pytest

from ifckt_ray import Config
from ifckt_ray.engine.choice import choose
from ifckt_ray.runs.evidence import Evidence
from ifckt_ray.runs.results import Verdict


def candidate(name, frames, people=50, target_mae=None, trained_frames=0, can_judge=True):
    score = SimpleNamespace(value=np.mean(frames), target_mae=target_mae, target_mean_count=people)
    counts = [(error, 0) for error in frames] if target_mae else []
    evidence = Evidence(source_counts=[], frame_scores=[] if counts else frames, target_counts=counts)
    result = SimpleNamespace(evidence=lambda: "the score")
    folder, verdict = SimpleNamespace(evidence=lambda: evidence, result=lambda: result), Verdict(can_judge=can_judge)
    return SimpleNamespace(
        name=name,
        cfg=Config(),
        usable_score=lambda: score,
        candidate=folder,
        trained_frames=trained_frames,
        verdict=lambda: verdict,
    )


@pytest.mark.parametrize(
    ("adapted", "winner", "said"),
    [
        ([0.9, 1.9, 2.8, 3.9], "adapted", "scores better"),  # a small lead, on every frame
        ([0.1, 2.5, 2.0, 4.4], "unadapted", "A lead of under 0.310 could be chance"),  # 0.7649 * 0.8103 / √4
        ([1.1, 2.1, 3.1, 4.2], "unadapted", "did not help"),
    ],
)
def test_a_lead_must_be_larger_than_its_noise_over_the_frames(adapted, winner, said):
    choice = choose(candidate("adapted", adapted), candidate("unadapted", [1, 2, 3, 4]))
    assert choice.winner.name == winner and said in choice.reason


def test_a_noise_that_prints_as_zero_is_not_mentioned():
    choice = choose(candidate("adapted", [0.9, 1.9, 2.9, 3.9001]), candidate("unadapted", [1, 2, 3, 4]))
    assert choice.reason.endswith("lower is better.")


@pytest.mark.parametrize(
    ("errors", "trained", "winner"),
    [([0.1, 3.5, 2.5, 4.4], 16, "adapted"), ([0.1, 3.5, 2.5, 4.4], 0, "unadapted"), ([2, 3.1, 4, 5], 16, "unadapted")],
)
def test_a_model_that_labels_trained_loses_only_clearly(errors, trained, winner):
    adapted = candidate("adapted", errors, target_mae=np.mean(errors), trained_frames=trained)
    assert choose(adapted, candidate("unadapted", [1, 2, 3, 4], target_mae=2.5)).winner.name == winner


def test_one_frame_shows_nothing_unless_it_has_a_label():
    assert choose(candidate("adapted", [1]), candidate("unadapted", [9])).winner.name == "unadapted"
    labelled = candidate("adapted", [1], target_mae=1), candidate("unadapted", [1.1], target_mae=1.1)
    assert choose(*labelled).winner.name == "adapted"


@pytest.mark.parametrize(("people", "said"), [(151, True), (20, True), (70, False)])
def test_counts_that_lie_far_apart_are_named(people, said):
    reason = choose(candidate("adapted", [1, 1], people), candidate("unadapted", [2, 2.1], 57)).reason
    assert (f"counts {people}.0 people in an average frame, and the unadapted one 57.0" in reason) == said


def test_teachers_who_cannot_judge_keep_the_unadapted_model_unless_labels_do():
    unadapted = candidate("unadapted", [5, 5], target_mae=5)
    assert choose(candidate("adapted", [1, 1], can_judge=False), unadapted).winner.name == "unadapted"
    assert choose(candidate("adapted", [1, 1], target_mae=1, can_judge=False), unadapted).winner.name == "adapted"
