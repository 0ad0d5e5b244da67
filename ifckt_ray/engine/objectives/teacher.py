"""The repaired stage II's mean teacher. The student's average says where people are, and a frozen anchor how many.

A teacher that learns from its own labels drifts if it sets its own total. It drifts down if it only drops doubtful
cells, and up if it gives their people to the other cells.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from ifckt_ray.config import Config
from ifckt_ray.engine.distributed import Worker
from ifckt_ray.engine.objectives.exposure import Exposure
from ifckt_ray.engine.objectives.pseudo_labels import credible, propose

EMA_WINDOWS = 5
"""The teacher averages the student's weights over about a fifth of the stage, however long that is."""
TOTALS_DECAY = 0.95
MAX_GAIN = 2


@dataclass(frozen=True)
class MeanTeacher:
    student: nn.Module
    average: nn.Module
    """The exponential moving average of the student. It is updated in place, and so is `totals`."""
    anchor: nn.Module
    totals: Tensor
    """Decaying sums of the people that the anchor proposed, and of those in the labels."""
    exposure: Exposure | None
    cfg: Config
    worker: Worker

    @torch.no_grad()
    def __call__(self, images: Tensor) -> Tensor:
        """Update the average, and return pseudo-labels. Mirror the crops, so its errors differ from the student's."""
        pairs = zip(self.average.parameters(), self.student.parameters(), strict=True)
        own, students = zip(*(pair for pair in pairs if pair[0] is not pair[1]), strict=True)  # frozen ones are shared
        get_ema_multi_avg_fn(decay=1 - min(1, EMA_WINDOWS / self.cfg.train.stage2_steps))([*own], [*students], 0)
        mirrored = (self.exposure(images) if self.exposure else images).flip(2)
        labels = credible(self.average, mirrored, self.cfg.data)
        _, anchored = propose(self.anchor, mirrored, self.cfg.data)
        self.totals.mul_(TOTALS_DECAY).add_(self.worker.mean(torch.stack([anchored.sum(), labels.sum()])))
        return gain(*self.totals) * labels.flip(3)


def gain(anchored: Tensor, labelled: Tensor) -> Tensor:
    """Return the factor that makes recent labels hold as many people as the anchor proposed for the same crops."""
    return (anchored / labelled.clamp(min=1e-12)).clamp(max=MAX_GAIN)
