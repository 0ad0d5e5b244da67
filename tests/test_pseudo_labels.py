"""The refined labels, with teachers whose answers are known."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from ifckt_ray.config.schema import Data
from ifckt_ray.engine.pseudo_labels import disagreement, refined_labels, regrid

SIDE, SETTINGS = 96, Data(density_scale=1)


def scene(red):
    """A red square near the top left."""
    images = torch.zeros(1, SIDE, SIDE, 3, dtype=torch.uint8)
    images[:, 16:32, 16:32, 0] = red
    return images


def redness(images):
    """A map that sums to 1 for a full red square, whatever the view."""
    return F.avg_pool2d(images[:, None, ..., 0] / 255, 8) * (SIDE / images.shape[1]) ** 2 / 4


def teacher(enlarged=1, upside_down=1, plain=1):
    def count(images):
        turned = images[0, : images.shape[1] // 2].sum() == 0
        return redness(images) * (enlarged if images.shape[1] > SIDE else upside_down if turned else plain)

    return count


@pytest.mark.parametrize(
    ("views", "red", "people"),
    [
        ({}, 255, 1),
        ({"enlarged": 1.5}, 255, 1.5),  # small heads, resolved
        ({"upside_down": 1.5}, 255, 1),
        ({"upside_down": 3}, 255, 0),  # no person
        ({"plain": 0.05, "upside_down": 0}, 255, 0),  # seen in one view only
        ({}, 15, 0),  # haze
    ],
)
def test_a_label_is_the_enlarged_views_count_where_the_others_bear_it_out(views, red, people):
    labels = refined_labels(teacher(**views), scene(red), SETTINGS)
    assert labels.shape == (1, 1, 12, 12) and labels.sum() == pytest.approx(people, rel=0.02)
    assert labels[..., 1:5, 1:5].sum() == pytest.approx(labels.sum().item(), abs=1e-4)


def test_the_floor_follows_the_scale_and_width_of_the_maps():
    assert refined_labels(teacher(), scene(255), Data(density_scale=100)).sum() == 0
    assert refined_labels(teacher(), scene(15), Data(density_scale=1, sigma=16)).sum() > 0


def test_disagreement_is_between_an_image_and_its_mirror_image():
    def left_only(images):
        return redness(images) * (torch.arange(12) < 6)

    assert disagreement(redness, scene(255)) == 0 and disagreement(redness, scene(0)) == 0
    assert disagreement(left_only, scene(255)) == 1


def test_regrid_shares_cells_by_their_overlap():
    assert regrid(torch.tensor([[2.0, 4, 8]]), 1, 2).tolist() == [[4, 10]]


@given(st.tuples(*[st.integers(1, 40)] * 4))
def test_regrid_keeps_the_count(sides):
    density = torch.rand(sides[:2], generator=torch.manual_seed(0))
    moved = regrid(density, *sides[2:])
    assert (
        moved.shape == sides[2:] and moved.min() >= 0 and moved.sum() == pytest.approx(density.sum().item(), rel=1e-5)
    )
