"""Stage II as printed, Eq. 16-21: rank the target, then learn from a teacher's maps. Stage I's losses stay on."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ifckt_ray.data.batches import Batches, LabelledTargetCrops, Row, WholeImages
from ifckt_ray.engine.distributed import Worker
from ifckt_ray.engine.job import Job
from ifckt_ray.engine.objectives import losses
from ifckt_ray.engine.objectives.alignment import Alignment
from ifckt_ray.engine.objectives.base import Batch, Terms
from ifckt_ray.engine.state import TrainState

Teacher = Callable[[Tensor], Tensor]
"""A function from images to their pseudo-labels."""


class Enhancement(Alignment):
    def __init__(self, state: TrainState, job: Job, worker: Worker) -> None:
        super().__init__(state, job, worker)
        self.teacher, self.d_spe = self.build_teacher(), state.critics.pseudo
        confident = self.saved_tensor("confident", self.rank_target)
        self.confident, self.uncertain = _mean_over(confident), _mean_over(~confident)

    def loss_weights(self) -> dict[str, float]:
        own = {"pseudo_label": 1.0, "pseudo_adversarial": self.cfg.method.gamma3, "target_density": 1.0}
        return super().loss_weights() | own

    def batches(self) -> Batches:
        frames = self.job.target_labels
        labelled = None if frames is None else self._camera_crops(LabelledTargetCrops, frames)
        return replace(super().batches(), labelled=labelled)

    def build_teacher(self) -> Teacher:
        return self.saved_network("teacher").forward

    def forward(self, batch: Batch, step: int) -> Terms:
        terms, p_t = self.align(batch, step)
        pseudo, index = self.teacher(batch["target_images"]), batch["target_index"]
        if "labelled_images" in batch:  # not in the paper: L_den on the frames of `target_labels`
            predicted = self.decode(self.network.features(batch["labelled_images"]), step)
            true = batch["labelled_density"] * self.network.spec.density_scale
            terms["target_density"] = losses.density_loss(self.distance, predicted, true)
        return terms | {
            "pseudo_label": losses.pseudo_label_loss(self.distance, p_t, pseudo, self.confident[index]),
            "pseudo_adversarial": losses.pseudo_adversarial_loss(self.d_spe, p_t, pseudo, self.uncertain[index]),
        }

    def rank_target(self) -> Tensor:
        """Return a mask of the confident target images. The workers share the work, and all get the same mask."""
        if self.network.graph is None or not self.cfg.method.ranking:
            return torch.ones(len(self.job.trained_target()), dtype=torch.bool)
        return most_confident(self.uncertainties(), self.cfg.method.lambda_)

    def uncertainties(self) -> Sequence[float]:
        """Return the uncertainty R of each target image (Eq. 16), by the stage I model."""
        stage_one = self.network.frozen_copy()

        def measure(row: Row) -> float:
            assert stage_one.graph is not None
            features = stage_one.decouple(torch.tensor(row["image"], device=self.worker.device)[None])
            return float(stage_one.graph.uncertainty(*features))

        images = WholeImages(self.job.trained_target(), self.cfg.data.max_size)
        return self.worker.map_images("ranking the target", images, measure)


def most_confident(uncertainty: Sequence[float], share: float) -> Tensor:
    """Return a mask of the `share` of images with the lowest uncertainty. In a tie, the earlier image wins."""
    confident = torch.zeros(len(uncertainty), dtype=torch.bool)
    confident[np.argsort(uncertainty, kind="stable")[: round(share * len(uncertainty))]] = True
    return confident


def _mean_over(members: Tensor) -> Tensor:
    """Return weights that turn a mean over a random batch into an estimate of the mean over `members` alone."""
    return members * (len(members) / members.sum().clamp(min=1))
