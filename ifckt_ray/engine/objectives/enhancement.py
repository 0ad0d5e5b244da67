"""Stage II, Eq. 16-21: rank the target, then learn from pseudo-labels. By default, stage I's losses stay on."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ifckt_ray.data.batches import Batches, Crops, LabelledTargetCrops, WholeImages
from ifckt_ray.engine.distributed import Worker
from ifckt_ray.engine.job import Job
from ifckt_ray.engine.objectives import losses
from ifckt_ray.engine.objectives.alignment import Alignment
from ifckt_ray.engine.objectives.base import Batch, Recipe, Terms
from ifckt_ray.engine.state import TrainState
from ifckt_ray.model.network import Network
from ifckt_ray.runs.arrays import Arrays


class Enhancement(Alignment):
    """What both recipes do in stage II. They differ in where the pseudo-labels and the ranking come from."""

    def __init__(self, state: TrainState, job: Job, worker: Worker, recipe: Recipe) -> None:
        super().__init__(state, job, worker, recipe)
        self.d_spe = state.critics.pseudo
        if not self.cfg.method.keep_aligning:  # DDP would wait for the gradients of what is not used
            del self.d1, self.d2, self.mine, self.d_inv
            self.network.specific.requires_grad_(self.network.graph is not None)
        confident = self.saved_tensor("confident", self.rank_target)
        usable = self.usable().to(confident.device)
        self.confident, self.uncertain = _mean_over(confident) * usable, _mean_over(~confident) * usable

    @abstractmethod
    def pseudo_labels(self, batch: Batch) -> Tensor:
        """Return the density maps that the target's crops should get."""

    @abstractmethod
    def uncertainties(self) -> Sequence[float]:
        """Return the uncertainty R of each target image."""

    def usable(self) -> Tensor:
        """Return a mask of the target images whose pseudo-labels are used at all."""
        return torch.ones(len(self.job.ranked_target()), dtype=torch.bool)

    def rank_target(self) -> Tensor:
        """Return a mask of the confident target images. All workers get the same mask."""
        if self.network.graph is None or not self.cfg.method.ranking:
            return torch.ones(len(self.job.ranked_target()), dtype=torch.bool)
        return most_confident(self.uncertainties(), self.cfg.method.lambda_)

    def target_crops(self) -> Crops:
        return self._camera_crops(Crops, self.job.ranked_target())

    def batches(self) -> Batches:
        frames = self.job.labelled.train
        labelled = None if frames is None else self._camera_crops(LabelledTargetCrops, frames)
        batches = replace(super().batches(), labelled=labelled)
        return batches if self.cfg.method.keep_aligning else replace(batches, source=None)

    def forward(self, batch: Batch, step: int) -> Terms:
        if self.cfg.method.keep_aligning:
            terms, p_t = self.align(batch, step)
        else:
            terms, p_t = {}, self.decode(self.network.features(batch["target_images"]), step)
        pseudo, index = self.pseudo_labels(batch), batch["target_index"][:, 0]
        if "labelled_images" in batch:  # not in the paper: L_den on the frames of `target_labels`
            predicted = self.decode(self.network.features(batch["labelled_images"]), step)
            true = batch["labelled_density"] * self.network.spec.density_scale
            terms["target_density"] = losses.density_loss(self.distance, predicted, true)
        return terms | {
            "pseudo_label": losses.pseudo_label_loss(self.distance, p_t, pseudo, self.confident[index]),
            "pseudo_adversarial": losses.pseudo_adversarial_loss(self.d_spe, p_t, pseudo, self.uncertain[index]),
        }


class SelfTraining(Enhancement):
    """As printed: a frozen copy of the stage I model labels each crop, and its graph ranks the images (Eq. 16)."""

    @cached_property
    def stage_one(self) -> Network:
        """The copy is made before the stage's first update. A cached property is no submodule, so DDP ignores it."""
        return self.saved_network("teacher")

    def pseudo_labels(self, batch: Batch) -> Tensor:
        return self.stage_one(batch["target_images"])

    def uncertainties(self) -> Sequence[float]:
        def measure(row: Arrays) -> float:
            assert self.stage_one.graph is not None
            features = self.stage_one.decouple(torch.tensor(row["image"], device=self.worker.device)[None])
            return float(self.stage_one.graph.uncertainty(*features))

        images = WholeImages(self.job.ranked_target(), self.cfg.data.max_size)
        return self.worker.map_images("ranking the target", images, measure)


class Distillation(Enhancement):
    """Ours: the teachers have labelled whole frames, and their disagreement ranks the frames."""

    clip_factor = 20
    """Clipping every step would weight the largest errors down, and leave the student's total off the teachers'."""

    def pseudo_labels(self, batch: Batch) -> Tensor:
        return batch["target_density"] * self.network.spec.density_scale

    def uncertainties(self) -> Sequence[float]:
        assert self.job.pseudo_labels is not None
        return list(self.job.pseudo_labels.uncertainty())

    def usable(self) -> Tensor:
        """Where the teachers cannot see, their empty maps would only fight the user's labels."""
        labels = self.job.pseudo_labels
        return torch.tensor(labels.seen()) if labels and self.job.labelled.train else super().usable()

    def source_crops(self) -> Crops:
        """Nor do such maps stand in for a missing source. If no others are left, the user's labels do."""
        usable, labelled = np.flatnonzero(self.usable()), self.job.labelled.train
        if self.job.data.source is not None or labelled is None:
            return super().source_crops()
        if len(usable):
            return self._camera_crops(Crops, self.job.ranked_target().subset(usable))
        return self._camera_crops(LabelledTargetCrops, labelled)


def most_confident(uncertainty: Sequence[float], share: float) -> Tensor:
    """Return a mask of the `share` of images with the lowest uncertainty. In a tie, the earlier image wins."""
    confident = torch.zeros(len(uncertainty), dtype=torch.bool)
    confident[np.argsort(uncertainty, kind="stable")[: round(share * len(uncertainty))]] = True
    return confident


def _mean_over(members: Tensor) -> Tensor:
    """Return weights that turn a mean over a random batch into an estimate of the mean over `members` alone."""
    return members * (len(members) / members.sum().clamp(min=1))
