"""The refined labels, with teachers whose answers are known."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from ifckt_ray.config import StageId
from ifckt_ray.config.schema import Config, Data
from ifckt_ray.engine.objectives.pseudo_labels import credible, disagreement, propose, regrid
from ifckt_ray.engine.objectives.teacher import MeanTeacher, gain
from ifckt_ray.engine.state import TrainState
from tests.helpers import job_for, objective_for, worker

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
    ("views", "proposed", "kept"),
    [
        ({}, 1, 1),
        ({"enlarged": 7}, 1, 1),  # one head: no need to look closer
        ({"plain": 12, "enlarged": 15}, 15, 15),  # a crowd: small heads, resolved
        ({"plain": 12, "enlarged": 9}, 9, 9),  # or a pattern that only looked like them
        ({"upside_down": 1.2}, 1, 1),
        ({"upside_down": 1.3}, 1, 0),  # no person
        ({"plain": 0.05, "upside_down": 0}, 0.05, 0),  # haze
    ],
)
def test_what_the_views_propose_and_bear_out(views, proposed, kept):
    _, proposal = propose(teacher(**views), scene(255), SETTINGS)
    assert proposal.shape == (1, 1, 12, 12)
    assert [proposal.sum(), proposal[..., 1:5, 1:5].sum()] == pytest.approx([proposed] * 2, rel=0.02)
    assert credible(teacher(**views), scene(255), SETTINGS).sum() == pytest.approx(kept, rel=0.02)


def test_the_floor_follows_the_scale_and_width_of_the_maps():
    assert not credible(teacher(), scene(255), Data(density_scale=100)).any()
    assert not credible(teacher(), scene(15), SETTINGS).any()
    assert credible(teacher(), scene(15), Data(density_scale=1, sigma=16)).any()


def test_the_gain_restores_the_total_within_bounds():
    assert gain(torch.tensor([120.0, 120, 120, 0]), torch.tensor([96.0, 1, 0, 0])).tolist() == [1.25, 2, 2, 0]


class RightSide(torch.nn.Module):
    """Sees red on the right only, and a faint haze everywhere. It sees green only low down, so better upside down."""

    def __init__(self):
        super().__init__()
        self.level = torch.nn.Parameter(torch.tensor(1.0))

    def forward(self, images):
        later = torch.arange(images.shape[2] // 8) >= images.shape[2] // 16
        green = redness(images.roll(-1, 3)) * (0.25 + later[:, None])
        return self.level * (redness(images) * later + green + 0.001)


def mean_teacher():
    cfg = Config(data=SETTINGS).changed({"train.stage2_steps": 50})
    return MeanTeacher(RightSide(), RightSide(), RightSide(), torch.zeros(2), None, cfg, worker())


HEAD = 1 + 144 * 0.001  # with the haze of every cell


def test_a_label_is_the_mirror_images_map_with_its_haze_handed_to_the_heads():
    label = mean_teacher()(scene(255))
    assert label[..., :6, :6].sum() == pytest.approx(HEAD) and not label[..., 6:].any()


def test_what_counts_more_upside_down_is_handed_to_the_heads():
    images = scene(255)
    images[:, 16:32, 64:80, 1] = 255
    label = mean_teacher()(images)
    assert label[..., :6].sum() == pytest.approx(HEAD + 0.25, rel=0.02) and label[..., 6:].sum() < 0.02


@pytest.mark.parametrize(
    ("warmup_steps", "init", "anchor"), [(5, False, "the warm-up"), (0, True, "the warm-up"), (4, False, "stage I")]
)
def test_the_anchor_is_from_before_stage_one_if_that_model_had_learnt_to_count(
    smoke, finished, tmp_path, warmup_steps, init, anchor
):
    job = job_for(
        smoke | {"output": tmp_path, "train.warmup_steps": warmup_steps, "init": finished.output if init else None}
    )
    state = TrainState(job.cfg, torch.device("cpu"))
    state.warmup_network, biases = (
        state.frozen_copy(),
        {"the warm-up": state.network.decoder[0].bias[0].item(), "stage I": 7},
    )
    state.network.decoder[0].bias.data[0] = 7
    assert objective_for(job, StageId.ENHANCEMENT, state).teacher.anchor.decoder[0].bias[0] == biases[anchor]


def test_the_teacher_follows_the_student_but_its_total_stays_with_the_anchor():
    teacher = mean_teacher()
    teacher.student.level.data.fill_(1.5)
    totals = [teacher(scene(255)).sum().item() for _ in range(3)]
    assert teacher.average.level.item() == pytest.approx(1.5 - 0.5 * 0.9**3) and teacher.anchor.level == 1
    assert totals == pytest.approx([HEAD] * 3, rel=0.04)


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
