"""Each loss against a value worked out by hand, and who it pushes which way."""

import math

import pytest
import torch

from ifckt_ray.engine.objectives import losses

LOGIT_75 = math.log(3)
"""Of a probability of 3/4."""
RIGHT, WRONG = -math.log(3 / 4), -math.log(1 / 4)


def maps(*values):
    """An image for each value, with that value in all its cells."""
    return torch.tensor(values, dtype=torch.float32).view(-1, 1, 1, 1).repeat(1, 1, 2, 2).requires_grad_()


def as_logits(features):
    return features


@pytest.mark.parametrize("loss", [losses.specific_loss, losses.invariant_loss])
def test_domain_losses_label_the_source_0_and_the_target_1(loss):
    assert loss(as_logits, maps(-LOGIT_75), maps(LOGIT_75)).item() == pytest.approx(2 * RIGHT)
    assert loss(as_logits, maps(LOGIT_75), maps(0)).item() == pytest.approx(WRONG + math.log(2))


def test_mutual_information_is_minus_the_donsker_varadhan_bound():
    specific, invariant = torch.tensor([1.0, 2]).view(1, 1, 1, 2), torch.tensor([3.0, 5]).view(1, 1, 1, 2)
    loss = losses.mutual_information_loss(lambda a, b: (a * b).sum(-1), specific, invariant, torch.tensor([1, 0]))
    assert loss.item() == pytest.approx(math.log((math.exp(5) + math.exp(6)) / 2) - (3 + 10) / 2)


def test_mutual_information_does_not_overflow():
    big = torch.full((1, 1, 2, 2), 100.0, dtype=torch.bfloat16)
    loss = losses.mutual_information_loss(lambda a, b: (a * b).sum(-1), big, big, torch.arange(4))
    assert loss.dtype == torch.float32 and loss.item() == pytest.approx(0, abs=1e-2)


def test_bridge_losses():
    assert losses.feature_bridge_loss(maps(1), maps(2), maps(5)).item() == 1 + 9
    loss = losses.density_bridge_loss(as_logits, maps(LOGIT_75), maps(LOGIT_75), maps(0))
    assert loss.item() == pytest.approx(RIGHT + math.log(2) + 2 * WRONG)


def test_density_loss():
    assert losses.density_loss(losses.squared_error, maps(1, 2), maps(2, 5)).item() == (1 + 9) / 2
    deviance = losses.density_loss(losses.poisson_deviance, maps(100, 300), maps(200, 0))
    assert deviance.item() == pytest.approx(-100 + 200 * math.log(2) + 300, rel=1e-4)


def test_the_poisson_deviance_is_least_at_the_mean():
    guess = torch.tensor(3.0, requires_grad=True)
    losses.density_loss(losses.poisson_deviance, guess, torch.tensor([0.0, 0, 9])).backward()
    assert guess.grad == pytest.approx(0, abs=1e-6)


def test_likeness_conditions_alignment_on_density():
    alike = losses.likeness(maps(0, 500, 1000, 0), maps(0, 1000, 500, 1000))
    assert alike[:, 0, 0, 0].tolist() == pytest.approx([1, 1 / 4, 1 / 4, 0], abs=1e-4) and not alike.requires_grad
    first = maps(2, 0)
    assert losses.feature_bridge_loss(maps(1, 70), maps(2, 80), maps(5, 0), first).item() == 1 + 9
    assert losses.invariant_loss(as_logits, maps(0, 70), maps(0, 0), first).item() == pytest.approx(2 * math.log(2))
    loss = losses.density_bridge_loss(as_logits, maps(0, 0), maps(0, 70), maps(0, 0), first)
    assert loss.item() == pytest.approx(4 * math.log(2))


def test_stage_two_losses_read_only_the_images_they_are_given():
    second = torch.tensor([0.0, 2.0])
    assert losses.pseudo_label_loss(losses.squared_error, maps(50, 2), maps(0, 5), second).item() == 9
    loss = losses.pseudo_adversarial_loss(as_logits, maps(-50, LOGIT_75), maps(50, 0), second)
    assert loss.item() == pytest.approx(RIGHT + math.log(2))
