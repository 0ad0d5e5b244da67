"""The refined labels, with teachers whose answers are known."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from ifckt_ray.config.schema import Data
from ifckt_ray.data.batches import Batches
from ifckt_ray.engine.enhancement import refined_labeller
from ifckt_ray.engine.pseudo_labels import disagreement, gain, propose, regrid
from tests.helpers import job_for, world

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
    ("views", "proposed", "credible"),
    [
        ({}, 1, 1),
        ({"enlarged": 7}, 1, 1),  # one head: no need to look closer
        ({"plain": 12, "enlarged": 15}, 15, 15),  # a crowd: small heads, resolved
        ({"upside_down": 1.2}, 1, 1),
        ({"upside_down": 1.3}, 1, 0),  # no person
        ({"plain": 0.05, "upside_down": 0}, 0.05, 0),  # haze
    ],
)
def test_what_the_views_propose_and_bear_out(views, proposed, credible):
    proposal = propose(teacher(**views), scene(255), SETTINGS)
    assert [density.sum().item() for density in proposal] == pytest.approx([proposed, credible], rel=0.02)
    assert proposal.density.shape == (1, 1, 12, 12)
    assert proposal.density[..., 1:5, 1:5].sum() == pytest.approx(proposed, rel=0.02)


def test_the_floor_follows_the_scale_and_width_of_the_maps():
    assert not propose(teacher(), scene(255), Data(density_scale=100)).credible.any()
    assert not propose(teacher(), scene(15), SETTINGS).credible.any()
    assert propose(teacher(), scene(15), Data(density_scale=1, sigma=16)).credible.any()


def test_the_gain_restores_the_total_within_bounds():
    assert [gain(120, 100), gain(120, 1), gain(120, 0)] == [1.2, 2, 1]


def test_refined_labels_move_people_and_lose_none(smoke, tmp_path):
    def bright_spots(images):
        light = F.avg_pool2d(images.float().mean(-1)[:, None], 8)
        return torch.where(light > light.mean() + 10, 0.5, 0.02)

    job = job_for(smoke | {"output": tmp_path})
    batches = Batches(job.source, job.target, job.cfg.data, 0, 4, range(4))
    crops = [torch.tensor(batches(step)["target_images"]) for step in range(job.cfg.train.stage2_steps)]
    label = refined_labeller(bright_spots, job, world())
    proposed, credible = np.sum([[m.sum() for m in propose(bright_spots, one, job.cfg.data)] for one in crops], 0)
    assert credible < 0.99 * proposed and sum(label(one).sum() for one in crops) == pytest.approx(proposed, rel=1e-4)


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
