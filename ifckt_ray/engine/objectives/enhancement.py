"""Stage II as printed, Eq. 16-21: rank the target, then learn from a teacher's maps. Stage I's losses stay on."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ifckt_ray.data.batches import WholeImages
from ifckt_ray.engine.distributed import Worker
from ifckt_ray.engine.job import Job
from ifckt_ray.engine.objectives import losses
from ifckt_ray.engine.objectives.alignment import Alignment
from ifckt_ray.engine.objectives.base import Batch, Terms
from ifckt_ray.engine.objectives.pseudo_labels import Teacher
from ifckt_ray.engine.state import TrainState
from ifckt_ray.model.network import Network


class Enhancement(Alignment):
    def __init__(self, state: TrainState, job: Job, worker: Worker) -> None:
        super().__init__(state, job, worker)
        stage_one = self.saved_network("teacher")
        confident = self.saved_tensor("confident", lambda: self.rank_target(stage_one))
        self.confident, self.uncertain = _mean_over(confident), _mean_over(~confident)
        self.teacher, self.d_spe = self.build_teacher(stage_one), state.critics.pseudo

    def loss_weights(self) -> dict[str, float]:
        return super().loss_weights() | {"pseudo_label": 1.0, "pseudo_adversarial": self.cfg.method.gamma3}

    def build_teacher(self, stage_one: Network) -> Teacher:
        return stage_one.forward

    def uncertainty(self, stage_one: Network, image: Tensor) -> Tensor:
        """Return the uncertainty R of one image (Eq. 16)."""
        assert stage_one.graph is not None
        return stage_one.graph.uncertainty(*stage_one.decouple(image[None]))

    def forward(self, batch: Batch, step: int) -> Terms:
        terms, p_t = self.align(batch, step)
        pseudo, index = self.teacher(batch["target_images"]), batch["target_index"]
        return terms | {
            "pseudo_label": losses.pseudo_label_loss(self.distance, p_t, pseudo, self.confident[index]),
            "pseudo_adversarial": losses.pseudo_adversarial_loss(self.d_spe, p_t, pseudo, self.uncertain[index]),
        }

    def rank_target(self, stage_one: Network) -> Tensor:
        """Return a mask of the confident target images. The workers share the work, and all get the same mask."""
        if stage_one.graph is None or not self.cfg.method.ranking:
            return torch.ones(len(self.job.target), dtype=torch.bool)
        scores = self.worker.map_images(
            "ranking the target",
            WholeImages(self.job.target, self.cfg.data.max_size),
            lambda row: float(self.uncertainty(stage_one, torch.tensor(row["image"], device=self.worker.device))),
        )
        return most_confident(scores, self.cfg.method.lambda_)


def most_confident(uncertainty: Sequence[float], share: float) -> Tensor:
    """Return a mask of the `share` of images with the lowest uncertainty. In a tie, the earlier image wins."""
    confident = torch.zeros(len(uncertainty), dtype=torch.bool)
    confident[np.argsort(uncertainty, kind="stable")[: round(share * len(uncertainty))]] = True
    return confident


def _mean_over(members: Tensor) -> Tensor:
    """Return weights that turn a mean over a random batch into an estimate of the mean over `members` alone."""
    return members * (len(members) / members.sum().clamp(min=1))
