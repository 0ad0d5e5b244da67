"""The teachers' labels, with teachers whose answers are known."""

import pytest
import torch
import torch.nn.functional as F

from ifckt_ray import Config
from ifckt_ray.engine.pseudo_labels import Teachers, blend, combine, disagreement, whole_people
from ifckt_ray.model.spec import Spec


def spot(people, row=2, column=2):
    density = torch.zeros(1, 1, 12, 12)
    density[..., row, column] = people
    return density


@pytest.mark.parametrize(
    ("first", "second", "label"),
    [
        (1, 1, 1),
        (0.6, 1, 1),  # a doubtful person, whom the second teacher confirms
        (1, 0.2, 1),  # the second one's misses cost nothing
        (0.01, 5, 0.04),  # a sign
        (0, 5, 0),
    ],
)
def test_the_second_teacher_can_only_multiply_what_the_first_sees(first, second, label):
    assert combine(spot(first), spot(second, column=3)).sum() == pytest.approx(label)


def test_people_that_are_left_out_go_to_no_other_cell():
    assert torch.equal(combine(spot(1), spot(1) + spot(7, 9, 9)), spot(1))


@pytest.mark.parametrize(("people", "blended"), [(0, 4), (1, 2.5), (3, 3.25)])
def test_the_enlarged_view_counts_less_in_a_crowd(people, blended):
    plain, enlarged = torch.full((1, 1, 6, 6), 10.0 * people), torch.full((1, 1, 6, 6), 40.0)
    torch.testing.assert_close(blend(plain, enlarged, density_scale=10), torch.full_like(plain, 10 * blended))


def test_disagreement_is_about_where_people_are_and_not_only_how_many():
    assert disagreement(spot(2), spot(2)).tolist() == [pytest.approx([0, 4])]
    assert disagreement(spot(2), spot(2, 8, 8)).tolist() == [pytest.approx([4, 4])]


class Redness:
    """Counts the red in each cell, so it finds four times as much in an image twice as large."""

    spec = Spec.of(Config())

    def __call__(self, images):
        return F.avg_pool2d(images[:, None, ..., 0] / 255, 16) / 1000


@pytest.mark.parametrize(("scale", "gain"), [(1, 4), (1.6, 1)])
def test_only_frames_that_are_not_enlarged_already_get_an_enlarged_view(scale, gain):
    first, second = Teachers(Redness(), Redness(), scale).maps(torch.full((2, 64, 96, 3), 255, dtype=torch.uint8))
    assert first.shape == second.shape == (2, 1, 4, 6)
    assert first.sum() / second.sum() == pytest.approx(gain, rel=1e-3)


@pytest.mark.parametrize(
    ("people", "label"), [(0, 0), (0.2, 0), (0.35, 0.21875), (0.6, 0.75), (0.9, 1), (1, 1), (7, 7)]
)
def test_less_than_one_person_moves_towards_nobody_or_one(people, label):
    assert whole_people(spot(people, 5, 5)).sum() == pytest.approx(label, abs=1e-6)


def test_haze_is_removed_and_a_person_in_it_stays():
    haze = torch.full((1, 1, 12, 12), 0.005)
    assert whole_people(haze).sum() == 0 and whole_people(haze + spot(1))[..., 2, 2] == pytest.approx(1.005)
