"""All that `method.repaired` changes in the printed stages. ``docs/method.md`` gives the reason for each repair."""

import torch
from torch import Tensor

from ifckt_ray.engine.objectives import losses
from ifckt_ray.engine.objectives.alignment import Alignment
from ifckt_ray.engine.objectives.enhancement import Enhancement
from ifckt_ray.engine.objectives.exposure import correction
from ifckt_ray.engine.objectives.pseudo_labels import Teacher, disagreement
from ifckt_ray.engine.objectives.teacher import MeanTeacher
from ifckt_ray.model.network import Network


class RepairedAlignment(Alignment):
    def cell_weights(self, p_s: Tensor, p_t: Tensor) -> losses.Weights:
        """Align only cells of similar density, so that the target is not made to look as crowded as the source."""
        return losses.likeness(p_s, p_t)

    def loss_weights(self) -> dict[str, float]:
        """Give the alignment terms a tenth of their weight. At full weight they dominate the density loss."""
        return {name: weight / 10 for name, weight in super().loss_weights().items()} | {"density": 1.0}


class RepairedEnhancement(RepairedAlignment, Enhancement):
    # A student that matches its teacher's total only on blurred crops overcounts the sharp images that it later sees.
    sharp_target = True

    def loss_weights(self) -> dict[str, float]:
        return super().loss_weights() | {"pseudo_label": 8.0}

    def uncertainty(self, stage_one: Network, image: Tensor) -> Tensor:
        """Compare the image's centre with its mirror image. Whole images would take as long as the stage itself."""
        side = 2 * self.cfg.data.crop
        top, left = (max(0, length - side) // 2 for length in image.shape[:2])
        return disagreement(stage_one, image[None, top : top + side, left : left + side])

    def build_teacher(self, stage_one: Network) -> Teacher:
        """Use a mean teacher, anchored to the model from before stage I unless that had hardly learnt to count.

        A short stage I can move the target's total by a tenth, in either direction.
        """
        cfg, before = self.cfg, self.state.warmup_network
        anchor = before if before and (cfg.init or cfg.train.warmup_steps > cfg.train.stage1_steps) else stage_one
        average, totals = self.saved_network("mean_teacher"), self.saved_tensor("totals", lambda: torch.zeros(2))
        return MeanTeacher(self.network, average, anchor, totals, correction(self.job, self.worker), cfg, self.worker)
