"""The repaired stage II's teacher. It follows the student in where people are, and a frozen anchor in how many.

Left to set its own total, a teacher that learns from its labels drifts: down if it only drops doubtful cells, up
if it hands their people to the others. The anchor is the model from before stage I, unless that has learnt less
than stage I teaches: a short stage I can move the target's total by a tenth, either way.
"""

import torch
from torch import Tensor
from torch.optim.swa_utils import get_ema_multi_avg_fn

from ifckt_ray.config import Config
from ifckt_ray.engine.pseudo_labels import credible, propose
from ifckt_ray.engine.state import TrainState
from ifckt_ray.engine.world import World

RENEWALS = 5
"""The teacher averages the student's weights over about a fifth of the stage, however long that is."""
MEMORY = 0.95
"""What the totals keep from one step to the next."""
GREATEST_GAIN = 2


class MeanTeacher:
    """All that it remembers is in the state, and so in a checkpoint."""

    def __init__(self, state: TrainState, cfg: Config, world: World) -> None:
        anchor = state.warmed if cfg.init or cfg.train.warmup_steps > cfg.train.stage1_steps else state.teacher
        assert anchor is not None
        if state.mean_teacher is None:
            state.mean_teacher = state.frozen_copy()
        self.student, self.network, self.anchor = state.network, state.mean_teacher, anchor
        self.totals, self.settings, self.world = state.totals, cfg.data, world
        self.follow = get_ema_multi_avg_fn(decay=1 - min(1, RENEWALS / cfg.train.stage2_steps))

    @torch.no_grad()
    def __call__(self, images: Tensor) -> Tensor:
        """Take a step towards the student, then label the crops' mirror images, where its mistakes are others."""
        self.follow([*self.network.parameters()], [*self.student.parameters()], 0)
        mirrored = images.flip(2)
        labels = credible(self.network, mirrored, self.settings)
        _, anchored = propose(self.anchor, mirrored, self.settings)
        self.totals.mul_(MEMORY).add_(self.world.mean(torch.stack([anchored.sum(), labels.sum()])))
        return gain(*self.totals) * labels.flip(3)


def gain(anchored: Tensor, labelled: Tensor) -> Tensor:
    """The factor that makes recent labels hold as many people as the anchor proposed for the same crops."""
    return (anchored / labelled.clamp(min=1e-12)).clamp(max=GREATEST_GAIN)
