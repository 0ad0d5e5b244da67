"""Which frames are chosen, and where the guesses go."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from ifckt_ray.commands.label.choice import draw_frames, validation_size
from ifckt_ray.commands.label.guesses import guess_points


def test_the_split_gives_a_range_as_soon_as_it_can():
    assert [validation_size(n) for n in (1, 2, 3, 8, 16, 18, 25, 50)] == [0, 1, 1, 4, 6, 9, 9, 18]
    assert all(0 < validation_size(n) <= n / 2 for n in range(2, 200))


@given(st.lists(st.integers(1, 40), min_size=1, max_size=8), st.data())
def test_any_request_that_fits_is_met(sizes, data):
    cameras = np.repeat(range(len(sizes)), sizes).tolist()
    train = data.draw(st.integers(1, len(cameras)))
    val = data.draw(st.integers(0, len(cameras) - train))
    chosen, _ = draw = draw_frames(cameras, train, val)
    assert (len(set(chosen)), len(set(draw.val)), len({*chosen, *draw.val})) == (train, val, train + val)
    if train >= len(sizes):
        assert {cameras[index] for index in chosen} == set(cameras)
    if len(sizes) == 1 and len(cameras) >= train + 3 * val:
        assert not {index + step for index in draw.val for step in (-1, 1)} & {*chosen, *draw.val}


def test_training_frames_cover_the_cameras_and_the_hours():
    cameras = ["gate"] * 3000 + ["hall"] * 1000 + ["door"] * 5
    chosen, val = draw_frames(cameras, 16, 9)
    assert Counter(cameras[index] for index in chosen) == {"gate": 11, "hall": 4, "door": 1}
    assert np.diff([0, *chosen]).max() < 600
    assert min(abs(a - b) for a in val for b in chosen + val if a != b and cameras[a] == cameras[b]) > 40


def test_a_rush_over_a_fifth_of_the_day_is_never_missed():
    for seed in range(100):
        chosen, _ = draw_frames([0] * 1000, 16, 9, seed)
        assert any(400 <= index < 600 for index in chosen)


def test_many_folders_are_covered_from_the_first_to_the_last():
    chosen, _ = draw_frames([index // 10 for index in range(1000)], 4, 0)
    assert [index // 250 for index in chosen] == [0, 1, 2, 3]


def test_validation_frames_are_even_over_time_and_follow_the_seed():
    draws = [draw_frames([0] * 200, 16, 9, seed) for seed in range(200)]
    assert draws[0] == draw_frames([0] * 200, 16, 9) != draws[1]
    assert np.bincount([index // 40 for draw in draws for index in draw.val]) == pytest.approx([360] * 5, rel=0.15)


def test_guesses_lie_on_the_peaks_of_the_map():
    heads = [[4.0, 4.0], [100.0, 36.0], [132.0, 36.0], [236.0, 156.0]]
    density = np.zeros((20, 30))
    for x, y in heads:
        density[int(y // 8), int(x // 8)] = 1
    points = guess_points(gaussian_filter(density, 0.7), 16, (480, 320))
    assert points == pytest.approx(2 * np.array(heads), abs=6)


@pytest.mark.parametrize("people", [0, 0.4, 3, 2000])
def test_there_are_as_many_guesses_as_the_map_counts(people):
    density = np.random.default_rng(0).uniform(size=(30, 40))
    points = guess_points(density * people / density.sum(), 8, (317, 233))
    assert points.shape == (pytest.approx(round(people), rel=0.01), 2)
    assert ((points >= 0) & (points <= (317, 233))).all()
