"""The teachers' labels, with teachers whose answers are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from ifckt_ray import Config
from ifckt_ray.data.augment import View
from ifckt_ray.teaching.joining import blend, disagreement, join, one_person, raised, sure, whole_people, with_boxes
from tests.teaching.sightings import LEFT, SETTINGS, box, label, said, spot


@pytest.mark.parametrize(
    ("first", "second", "people"),
    [
        (1, 1, 1),
        (0.6, 1, 1),  # a doubtful person, whom the second teacher confirms
        (1, 0.2, 1),  # the second one's misses cost nothing
        (0.01, 5, 0.04),  # a sign
        (0, 5, 0),
    ],
)
def test_the_second_teacher_can_only_multiply_what_the_first_sees(first, second, people):
    assert raised(spot(first), [spot(second, column=3)], SETTINGS).sum() == pytest.approx(people)


def test_people_that_are_left_out_go_to_no_other_cell():
    assert raised(spot(1), [spot(1) + spot(7, 9, 9)], SETTINGS) == pytest.approx(spot(1))


@pytest.mark.parametrize(("people", "blended"), [(0, 4), (1, 2.5), (3, 3.25)])
def test_the_enlarged_view_counts_less_in_a_crowd(people, blended):
    assert blend(np.full((6, 6), float(people)), np.full((6, 6), 4.0), SETTINGS) == pytest.approx(blended)


def test_disagreement_is_about_where_people_are_and_not_only_how_many():
    assert disagreement(said(spot(2), spot(2))) == 0 == disagreement(said(spot(2)))
    assert disagreement(said(spot(2), spot(2, 8, 8))) == pytest.approx(4 / (4 + 2))


def test_the_manuals_example():
    frame = said(spot(0.5) + spot(0.03, 9, 9), spot(0.9) + spot(2, 9, 9))
    assert label(frame) == pytest.approx(spot(1)) and disagreement(frame) == pytest.approx(2.37 / 5.43)


def test_the_constants_are_settings_and_any_teacher_may_have_its_own_grid():
    frame = said(spot(1), np.zeros((5, 7)), np.kron(spot(9), np.full((2, 2), 0.25)))
    assert label(frame) == pytest.approx(spot(4))
    assert join([frame], Config().changed({"teacher.max_gain": 2}).teacher)[0] == pytest.approx(spot(2))


@pytest.mark.parametrize(
    ("unchanged", "boxes", "people"),
    [
        ("same_for_hours", [], 0),  # an empty seat
        ("same_for_hours", [box()], 0),  # a mannequin
        ("same_for_minutes", [], 0),
        ("same_for_minutes", [box()], 1),  # someone who keeps still
        ("same_throughout", [], 1),  # anyone, in a clip of seconds
    ],
)
def test_time_takes_people_away_unless_it_is_short_or_the_detector_vouches(unchanged, boxes, people):
    frame = said(spot(1) + spot(1, 9, 9), boxes=boxes, **{unchanged: LEFT})
    assert label(frame)[:, :6].sum() == pytest.approx(people) and label(frame)[:, 6:].sum() == pytest.approx(1)
    assert frame.lookalikes.sum() == 2


@pytest.mark.parametrize(
    ("counted", "boxes", "people"),
    [
        (0.6, [box()], 1),  # raised
        (1.15, [box()], 1),  # lowered
        (5, [box()], 5),  # overruled in a crowd
        (0, [box()], 0),  # a shadow
        (0, [box(confidence=0.99)], 1),  # someone whom no counter knows
        (0.6, [box(confidence=0.5)], 0.75),  # a doubtful box changes nothing
        (1.5, [box(), box(column=3)], 0.7 * 2 + 0.3 * 1.5),  # people who touch may hide others
    ],
)
def test_a_group_of_boxes_moves_the_count_towards_their_number(counted, boxes, people):
    density = whole_people(spot(counted), SETTINGS)
    assert with_boxes(density, sure(np.array(boxes), SETTINGS), 0).sum() == pytest.approx(people)


def test_a_detector_that_finds_everyone_decides_in_groups_too():
    pair = np.array([box(), box(column=3)])
    assert [with_boxes(spot(4), pair, trust).sum() for trust in (0, 1)] == pytest.approx([4, 2])


def test_people_who_stand_alone_tell_what_the_counter_gives_one_person():
    frames = [said(spot(0.7) + spot(9, 9, 9), boxes=[box(), box(9, 9)])] * 30
    assert one_person(frames, SETTINGS) == pytest.approx((30 * 0.7 + 10) / 40)


@pytest.mark.parametrize(
    ("missed", "still", "row", "left"),
    [
        (0, 1, 9, 0),  # a shrub
        (2, 1, 9, 1),  # the detector misses people who move, so it may miss this one
        (0, 1, 0, 1),  # too far away for the detector
        (0, 20, 9, 20),  # an audience
    ],
)
def test_seconds_of_footage_drop_a_fixture_only_where_the_detector_finds_everyone(missed, still, row, left):
    density = spot(1, 4, 9) + spot(1, 9, 9) + spot(missed, 0, 9) + spot(still, row, 1)
    frame = said(density, boxes=[box(4, 9), box(9, 9)], same_throughout=LEFT)
    assert label(frame)[:, :6].sum() == pytest.approx(left)


def test_without_counters_a_doubtful_box_counts_only_in_a_crowd():
    crowd = [box(row, column, 0.6) for row in range(2, 6) for column in range(2, 6)]
    assert label(said(boxes=[box(confidence=0.99), box(9, 9, 0.6)])).sum() == pytest.approx(1)
    assert label(said(boxes=crowd)).sum() == pytest.approx(16, abs=0.5) and label(said(boxes=[])).sum() == 0


@given(st.integers(20, 300), st.integers(20, 300), st.sampled_from([0.5, 1, 1.6]), st.integers(0, 99))
def test_a_crop_of_a_map_has_the_people_that_its_points_give(width, height, scale, seed):
    rng, image = np.random.default_rng(seed), Image.new("RGB", (width, height))
    pixels = rng.integers(0, image.size, (50, 2))
    whole = np.zeros((height, width))
    np.add.at(whole, (pixels[:, 1], pixels[:, 0]), 1)
    view = View.of_camera(image, Config().changed({"data.crop": 64}).data, rng, scale, whole)
    cropped, true = view.cropped(whole, image, 16), view.density(pixels + 0.5, 0.5, 16)
    assert (
        cropped.sum() == pytest.approx(true.sum(), abs=1e-4) and np.abs(cropped - true).sum() <= 0.35 * true.sum() + 1
    )


@pytest.mark.parametrize(
    ("people", "whole"), [(0, 0), (0.2, 0), (0.35, 0.21875), (0.6, 0.75), (0.9, 1), (1, 1), (7, 7)]
)
def test_less_than_one_person_moves_towards_nobody_or_one(people, whole):
    assert whole_people(spot(people, 5, 5), SETTINGS).sum() == pytest.approx(whole, abs=1e-6)


def test_haze_is_removed_and_a_person_in_it_stays():
    haze = np.full((12, 12), 0.005)
    assert whole_people(haze, SETTINGS).sum() == 0 and whole_people(haze + spot(1), SETTINGS)[
        ..., 2, 2
    ] == pytest.approx(1.005)


def test_a_cameras_crops_favour_what_looks_like_people_and_half_are_in_another_light():
    image, wanted = Image.new("RGB", (1200, 1200), (120, 120, 120)), spot(1, 9, 2)
    views = [View.of_camera(image, Config().data, np.random.default_rng(seed), 1, wanted) for seed in range(200)]
    showing = np.mean([view.cropped(wanted, image, 16).sum() > 0 for view in views])
    relit = np.mean([view.pixels(image)[0, 0].tolist() != [120] * 3 for view in views])
    assert 0.45 < showing < 0.65 and 0.4 < relit < 0.6
