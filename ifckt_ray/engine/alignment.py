"""Stage I, Eq. 19: decouple the features of both domains, relate them, and bridge the two."""

import numpy as np
import torch
from torch import Tensor, nn

from ifckt_ray import losses
from ifckt_ray.engine.job import Job
from ifckt_ray.engine.state import TrainState
from ifckt_ray.engine.world import World


class Alignment(nn.Module):
    def __init__(self, state: TrainState, job: Job, world: World) -> None:
        super().__init__()
        method, critics = job.cfg.method, state.critics
        self.network = state.network
        for part in filter(None, (self.network.specific, self.network.graph)):
            part.requires_grad_(True)
        self.d1, self.d2, self.mine = critics.specific, critics.invariant, critics.mine
        self.d_inv = critics.bridge if method.graphs and method.bridge else None
        self.distance, self.repaired = losses.DISTANCES[method.distance], method.repaired
        self.seed = job.cfg.seed

    def forward(self, batch: dict[str, Tensor], step: int) -> dict[str, Tensor]:
        return self.align(batch, step)[0]

    def align(self, batch: dict[str, Tensor], step: int) -> tuple[dict[str, Tensor], Tensor]:
        """Stage I's terms, and the target's density."""
        network = self.network
        both = network.decouple(torch.cat([batch["source_images"], batch["target_images"]]))
        related = network.relate(both) if self.d_inv is None else network.relate_and_bridge(both)
        crops = len(batch["source_images"])
        (f_s, f_t, *f_m), (p_s, p_t, *p_m) = related.split(crops), network.decoder(related).split(crops)
        alike = losses.likeness(p_s, p_t) if self.repaired else 1.0
        cells = p_s.shape[-2] * p_s.shape[-1]
        shuffle = torch.from_numpy(np.random.default_rng([self.seed, step]).permutation(cells))
        shuffle = shuffle.to(p_s.device, non_blocking=True)
        terms = {
            "density": losses.density_loss(self.distance, p_s, batch["source_density"] * network.spec.density_scale),
            "specific": losses.specific_loss(self.d1, *both.specific.chunk(2)),
            "invariant": losses.invariant_loss(self.d2, both.invariant[:crops], both.invariant[crops:], alike),
            "mutual_information": 2 * losses.mutual_information_loss(self.mine, *both, shuffle),  # a term a domain
        }
        if self.d_inv is not None:
            terms["feature_bridge"] = losses.feature_bridge_loss(f_s, f_m[0], f_t, alike)
            terms["density_bridge"] = losses.density_bridge_loss(self.d_inv, p_s, p_m[0], p_t, alike)
        return terms, p_t
