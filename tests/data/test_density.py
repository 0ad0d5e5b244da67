"""Counts survive every crop, flip, resize and stride."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from ifckt_ray.config.schema import Data
from ifckt_ray.data.augment import View
from ifckt_ray.data.density import density_map, head_widths
from ifckt_ray.data.images import cap_factor

sizes = st.tuples(st.integers(1, 300), st.integers(1, 300))
seeds = st.integers(0, 10**6)
crowds = st.integers(0, 4) | st.integers(5, 200)


@given(sizes, crowds, st.sampled_from([1, 4, 8, 16, 32]), st.floats(0.5, 50), seeds)
def test_a_map_sums_to_its_heads_even_on_the_border(size, people, stride, sigma, seed):
    heads = (np.random.default_rng(seed).uniform(-0.2, 1.2, (people, 2)).clip(0, 1)) * size
    density = density_map(heads, head_widths(heads, heads, sigma), size, stride)
    assert density.shape == (math.ceil(size[1] / stride), math.ceil(size[0] / stride))
    assert density.min() >= 0 and density.sum() == pytest.approx(people, rel=1e-4)


def drawn(image, settings, rng, evenly, scale):
    """Return a crop of a photo or, with a scale, of a camera's frame."""
    if scale is None:
        return View.draw(image, settings, rng, evenly)
    return View.of_camera(image, settings, rng, cap_factor(image, settings.max_size, scale), rng.random((3, 4)))


@given(sizes, crowds, st.floats(1, 4), st.integers(32, 400), st.booleans(), st.sampled_from([None, 0.6, 1, 1.6]), seeds)
def test_a_crop_holds_exactly_the_heads_in_its_box(size, people, zoom, max_size, evenly, scale, seed):
    rng = np.random.default_rng(seed)
    points, image = rng.uniform(-0.1, 1.1, (people, 2)) * size, Image.new("RGB", size)
    view = drawn(image, Data(crop=64, zoom=zoom, max_size=max_size), rng, evenly, scale)
    left, top, right, bottom = view.box
    assert 0 <= left < right <= size[0] and 0 <= top < bottom <= size[1]
    density = view.density(points, sigma=8)
    assert density.sum() == pytest.approx(sum(left <= x <= right and top <= y <= bottom for x, y in points), rel=1e-4)
    assert view.pixels(image).shape == (64, 64, 3) and density.shape == (8, 8)
    assert not density[math.ceil(view.size[1] / 8) :].any() and not density[:, math.ceil(view.size[0] / 8) :].any()


@pytest.mark.parametrize(("evenly", "share"), [(False, 32 / 192), (True, 1 / 4)])
def test_only_even_crops_give_the_top_quarter_a_quarter_of_their_pixels(evenly, share):
    image, rng = Image.new("RGB", (256, 256)), np.random.default_rng(0)
    tops = np.array([View.draw(image, Data(crop=64, zoom=1), rng, evenly).box[1] for _ in range(4000)])
    assert (1 - tops / 64).clip(0).mean() == pytest.approx(share, abs=0.02)


@pytest.mark.parametrize(("scale", "share"), [(None, 0), (1, 1)])
def test_crops_at_a_cameras_scale_keep_their_pixels(scale, share):
    rng = np.random.default_rng(0)
    image = Image.fromarray(255 * rng.integers(2, size=(256, 256, 3), dtype=np.uint8))
    crops = [drawn(image, Data(crop=64, relight=0), rng, True, scale).pixels(image) for _ in range(200)]
    assert np.mean([np.isin(crop, (0, 255)).all() for crop in crops]) == pytest.approx(share, abs=0.01)


@pytest.mark.parametrize("flip", [False, True])
@pytest.mark.parametrize(("box", "size"), [((10, 5, 74, 69), (64, 64)), ((0, 0, 101, 77), (50, 38))])
def test_pixels_and_heads_move_together(flip, box, size):
    image = Image.new("RGB", (101, 77))
    ImageDraw.Draw(image).rectangle((28, 38, 31, 41), "white")
    view = View(box, size, side=64, flip=flip, colour=(1, 1, 1))
    bright = view.pixels(image)[: size[1], : size[0], 0].astype(float)
    density = view.density(np.array([[30.0, 40.0]]), sigma=4)
    for axis in (0, 1):
        in_pixels = np.average(np.arange(size[axis]) + 0.5, weights=bright.sum(axis))
        assert np.average(np.arange(8) * 8 + 4, weights=density.sum(axis)) == pytest.approx(in_pixels, abs=0.3)


def test_a_head_is_three_tenths_of_the_way_to_its_three_neighbours_wide():
    crowd = np.array([[0, 0], [10, 0], [0, 20], [-30, 0], [900, 900.0]])
    assert head_widths(crowd, crowd, widest=15)[[0, 4]] == pytest.approx([0.3 * 20, 15])


def test_heads_on_one_spot_all_count():
    heads = np.full((5000, 2), 8.0)
    assert density_map(heads, head_widths(heads, heads, 8), (32, 32), 8).sum() == pytest.approx(5000)
