"""The teachers' labels, with teachers whose answers are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from ifckt_ray import Config
from ifckt_ray.data.augment import View
from ifckt_ray.teaching.joining import blend, disagreement, join, raised, whole_people

SETTINGS = Config().teacher


def spot(people, row=2, column=2):
    density = np.zeros((12, 12))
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
    assert raised(spot(first), [spot(second, column=3)], SETTINGS).sum() == pytest.approx(label)


def test_people_that_are_left_out_go_to_no_other_cell():
    assert raised(spot(1), [spot(1) + spot(7, 9, 9)], SETTINGS) == pytest.approx(spot(1))


@pytest.mark.parametrize(("people", "blended"), [(0, 4), (1, 2.5), (3, 3.25)])
def test_the_enlarged_view_counts_less_in_a_crowd(people, blended):
    assert blend(np.full((6, 6), float(people)), np.full((6, 6), 4.0), SETTINGS) == pytest.approx(blended)


def test_disagreement_is_about_where_people_are_and_not_only_how_many():
    assert disagreement([[spot(2), spot(2)]]) == 0 == disagreement([[spot(2)]])
    assert disagreement([[spot(2), spot(2, 8, 8)]]) == pytest.approx(4 / (4 + 2))


def test_the_manuals_example():
    first = spot(0.5) + spot(0.03, 9, 9)
    label, uncertainty = join([first, spot(0.9) + spot(2, 9, 9)], None, SETTINGS)
    assert label == pytest.approx(spot(1)) and uncertainty == pytest.approx(2.37 / 5.43)


def test_the_constants_are_settings_and_any_teacher_may_have_its_own_grid():
    maps = [spot(1), np.zeros((5, 7)), np.kron(spot(9), np.full((2, 2), 0.25))]
    assert join(maps, None, SETTINGS).density == pytest.approx(spot(4))
    assert join(maps, None, Config().changed({"teacher.max_gain": 2}).teacher).density == pytest.approx(spot(2))


@given(st.integers(20, 300), st.integers(20, 300), st.sampled_from([1, 1.6]), st.integers(0, 99))
def test_a_crop_of_a_map_has_the_people_that_its_points_give(width, height, scale, seed):
    rng, image = np.random.default_rng(seed), Image.new("RGB", (width, height))
    pixels = rng.integers(0, image.size, (50, 2))
    whole = np.zeros((height, width))
    np.add.at(whole, (pixels[:, 1], pixels[:, 0]), 1)
    view = View.draw(image, Config().changed({"data.crop": 64}).data, rng, True, scale)
    cropped, true = view.cropped(whole, image, 16), view.density(pixels + 0.5, 0.5, 16)
    assert (
        cropped.sum() == pytest.approx(true.sum(), abs=1e-4) and np.abs(cropped - true).sum() <= 0.35 * true.sum() + 1
    )


@pytest.mark.parametrize(
    ("people", "label"), [(0, 0), (0.2, 0), (0.35, 0.21875), (0.6, 0.75), (0.9, 1), (1, 1), (7, 7)]
)
def test_less_than_one_person_moves_towards_nobody_or_one(people, label):
    assert whole_people(spot(people, 5, 5), SETTINGS).sum() == pytest.approx(label, abs=1e-6)


def test_haze_is_removed_and_a_person_in_it_stays():
    haze = np.full((12, 12), 0.005)
    assert whole_people(haze, SETTINGS).sum() == 0 and whole_people(haze + spot(1), SETTINGS)[
        ..., 2, 2
    ] == pytest.approx(1.005)
