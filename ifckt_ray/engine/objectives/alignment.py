"""Stage I, Eq. 19: decouple the features of both domains, relate them, and bridge the two."""

import numpy as np
import torch
from torch import Tensor

from ifckt_ray.engine.distributed import Worker
from ifckt_ray.engine.job import Job
from ifckt_ray.engine.objectives import losses
from ifckt_ray.engine.objectives.base import Batch, Objective, Recipe, Terms
from ifckt_ray.engine.state import TrainState


class Alignment(Objective):
    """The objective of stage I. f is a graph's output and p its density, of the source s, target t or bridge m."""

    def __init__(self, state: TrainState, job: Job, worker: Worker, recipe: Recipe) -> None:
        super().__init__(state, job, worker, recipe)
        method, critics = job.cfg.method, state.critics
        for module in filter(None, (self.network.specific, self.network.graph)):
            module.requires_grad_(True)
        self.d1, self.d2, self.mine = critics.specific, critics.invariant, critics.mine
        self.d_inv = critics.bridge if method.graphs and method.bridge else None

    def forward(self, batch: Batch, step: int) -> Terms:
        return self.align(batch, step)[0]

    def align(self, batch: Batch, step: int) -> tuple[Terms, Tensor]:
        """Return stage I's terms, and the target's density."""
        network, crops = self.network, len(batch["source_images"])
        both = network.decouple(torch.cat([batch["source_images"], batch["target_images"]]))
        related = network.relate(both) if self.d_inv is None else network.relate_and_bridge(both)
        (f_s, f_t, *f_m), (p_s, p_t, *p_m) = related.split(crops), self.decode(related, step).split(crops)
        weights = self.cell_weights(p_s, p_t)
        shuffle = torch.from_numpy(np.random.default_rng([self.cfg.seed, step]).permutation(p_s[0].numel()))
        shuffle = shuffle.to(p_s.device, non_blocking=True)
        terms = {
            "density": losses.density_loss(self.distance, p_s, batch["source_density"] * network.spec.density_scale),
            "specific": losses.specific_loss(self.d1, *both.specific.chunk(2)),
            "invariant": losses.invariant_loss(self.d2, both.invariant[:crops], both.invariant[crops:], weights),
            "mutual_information": 2 * losses.mutual_information_loss(self.mine, *both, shuffle),  # once per domain
        }
        if self.d_inv is not None:
            terms["feature_bridge"] = losses.feature_bridge_loss(f_s, f_m[0], f_t, weights)
            terms["density_bridge"] = losses.density_bridge_loss(self.d_inv, p_s, p_m[0], p_t, weights)
        return terms, p_t
