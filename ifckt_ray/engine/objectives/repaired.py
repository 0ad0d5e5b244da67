"""All that `method.repaired` changes in the printed stages. ``docs/method.md`` gives the reason for each repair."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ifckt_ray.data.batches import Row
from ifckt_ray.engine.objectives import losses
from ifckt_ray.engine.objectives.alignment import Alignment
from ifckt_ray.engine.objectives.enhancement import Enhancement, Teacher
from ifckt_ray.engine.pseudo_labels import disagreement
from ifckt_ray.inference.resampling import regrid


class RepairedAlignment(Alignment):
    def cell_weights(self, p_s: Tensor, p_t: Tensor) -> losses.Weights:
        """Align only cells of similar density, so that the target is not made to look as crowded as the source."""
        return losses.likeness(p_s, p_t)

    def loss_weights(self) -> dict[str, float]:
        """Give the alignment terms a tenth of their weight. At full weight they dominate the density loss."""
        return {name: weight / 10 for name, weight in super().loss_weights().items()} | {"density": 1.0}


class RepairedEnhancement(RepairedAlignment, Enhancement):
    def loss_weights(self) -> dict[str, float]:
        return super().loss_weights() | {"pseudo_label": 8.0, "target_density": 8.0}


class TaughtEnhancement(RepairedEnhancement):
    """Stage II with two teachers in place of the stage I model, which the student already equals."""

    clip_factor = 20
    """Clipping every step would weight the largest errors down, and leave the student's total off the teachers'."""

    def loss_weights(self) -> dict[str, float]:
        """Where the user's labels and the teachers differ, the labels must win."""
        return super().loss_weights() | {"pseudo_label": 4.0 if self.job.target_labels is None else 1.0}

    def build_teacher(self) -> Teacher:
        teachers, stride = self.state.teachers, self.network.spec.stride
        assert teachers is not None
        return lambda images: regrid(teachers(images), images.shape[1], images.shape[2], stride)

    def uncertainties(self) -> Sequence[float]:
        """Return how far the teachers disagree on the crops of each image."""
        teachers, crops = self.state.teachers, self.target_crops()
        assert teachers is not None

        def measure(row: Row) -> tuple[int, list[float]]:
            maps = teachers.maps(torch.tensor(row["images"], device=self.worker.device)[None])
            return row["index"].item(), disagreement(*maps)[0].tolist()

        drawn = self.cfg.train.stage2_steps * self.cfg.train.batch_size
        most = max(len(crops.images), drawn)  # a very short stage should not have to wait for every crop
        sums = np.zeros((len(crops.images), 2))
        for index, measured in self.worker.map_images("labelling the target", crops, measure, most):
            sums[index] += measured
        # With one more person in each image, an empty image is a confident one.
        return list(sums[:, 0] / (sums[:, 1] + 2 * teachers.spec.density_scale))
