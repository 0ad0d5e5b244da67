"""Stage II, Eq. 16-21: rank the target, then learn from a teacher's maps. Stage I's losses stay on."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ifckt_ray import losses
from ifckt_ray.data.batches import Row, WholeImages
from ifckt_ray.engine.alignment import Alignment
from ifckt_ray.engine.exposure import correction
from ifckt_ray.engine.job import Job
from ifckt_ray.engine.mean_teacher import MeanTeacher
from ifckt_ray.engine.pseudo_labels import disagreement
from ifckt_ray.engine.state import TrainState
from ifckt_ray.engine.world import World
from ifckt_ray.model.network import Network


class Enhancement(Alignment):
    def __init__(self, state: TrainState, job: Job, world: World) -> None:
        super().__init__(state, job, world)
        if state.teacher is None or state.confident is None:  # unless a checkpoint brought them
            state.teacher = state.frozen_copy()
            state.confident = rank_target(state.teacher, job, world).to(state.device)
        self.d_spe = state.critics.pseudo
        # Neither is a module, which would then be trained with this one.
        self.label = MeanTeacher(state, job.cfg, world) if self.repaired else state.teacher.forward
        self.expose = correction(job, world) if self.repaired else None
        self.confident, self.uncertain = _weights(state.confident), _weights(~state.confident)

    def forward(self, batch: dict[str, Tensor], step: int) -> dict[str, Tensor]:
        terms, p_t = self.align(batch, step)
        images, index = batch["target_images"], batch["target_index"]
        pseudo = self.label(self.expose(images) if self.expose else images)
        return terms | {
            "pseudo_label": losses.pseudo_label_loss(self.distance, p_t, pseudo, self.confident[index]),
            "pseudo_adversarial": losses.pseudo_adversarial_loss(self.d_spe, p_t, pseudo, self.uncertain[index]),
        }


def rank_target(teacher: Network, job: Job, world: World) -> Tensor:
    """Which target images are confident. The workers share the measuring, and all get the same answer."""
    graph = teacher.graph
    if graph is None or not job.cfg.method.ranking:
        return torch.ones(len(job.target), dtype=torch.bool)

    def uncertainty(row: Row) -> float:
        image = torch.tensor(row["image"], device=world.device)
        if job.cfg.method.repaired:
            return float(disagreement(teacher, _middle(image, 2 * job.cfg.data.crop)[None]))
        return float(graph.uncertainty(*teacher.decouple(image[None])))

    scores = world.survey("ranking the target", WholeImages(job.target, job.cfg.data.max_size), uncertainty)
    return most_confident(scores, job.cfg.method.lambda_)


def most_confident(uncertainty: Sequence[float], share: float) -> Tensor:
    """A mask of the `share` of images with the lowest uncertainty. Of equals, the earlier image comes first."""
    confident = torch.zeros(len(uncertainty), dtype=torch.bool)
    confident[np.argsort(uncertainty, kind="stable")[: round(share * len(uncertainty))]] = True
    return confident


def _middle(image: Tensor, side: int) -> Tensor:
    """At most `side` square: ranking whole images would take as long as the stage itself."""
    top, left = (max(0, length - side) // 2 for length in image.shape[:2])
    return image[top : top + side, left : left + side]


def _weights(members: Tensor) -> Tensor:
    """Weights that turn a mean over a random batch into an estimate of the mean over `members` alone."""
    return members * (len(members) / members.sum().clamp(min=1))
