"""Stage I, Eq. 19: decouple the features of both domains, relate them, and bridge the two."""

import numpy as np
import torch
from torch import Tensor, nn

from ifckt_ray import losses
from ifckt_ray.engine.job import Job
from ifckt_ray.engine.state import TrainState
from ifckt_ray.engine.world import World
from ifckt_ray.model.network import Features


class Alignment(nn.Module):
    def __init__(self, state: TrainState, job: Job, world: World) -> None:
        super().__init__()
        method, critics = job.cfg.method, state.critics
        self.network = state.network
        self.network.specific.requires_grad_(True)
        self.d1, self.d2, self.mine = critics.specific, critics.invariant, critics.mine
        self.d_inv = critics.bridge if method.graphs and method.bridge else None
        self.seed = job.cfg.seed

    def forward(self, batch: dict[str, Tensor], step: int) -> dict[str, Tensor]:
        return self.align(batch, self.network.decouple(batch["target_images"]), step)[0]

    def align(self, batch: dict[str, Tensor], target: Features, step: int) -> tuple[dict[str, Tensor], Tensor | None]:
        """Stage I's terms, and the target's density if the bridge needed it."""
        network = self.network
        source = network.decouple(batch["source_images"])
        f_s = network.relate(source)
        p_s = network.decoder(f_s)
        cells = p_s.shape[-2] * p_s.shape[-1]
        shuffle = torch.from_numpy(np.random.default_rng([self.seed, step]).permutation(cells)).to(p_s.device)
        terms = {
            "density": losses.density_loss(p_s, batch["source_density"] * network.spec.density_scale),
            "specific": losses.specific_loss(self.d1, source.specific, target.specific),
            "invariant": losses.invariant_loss(self.d2, source.invariant, target.invariant),
            "mutual_information": losses.mutual_information_loss(self.mine, *source, shuffle)
            + losses.mutual_information_loss(self.mine, *target, shuffle),
        }
        if self.d_inv is None or network.graph is None:
            return terms, None
        f_m, f_t = network.graph(source.invariant, target.invariant), network.relate(target)
        p_m, p_t = network.decoder(f_m), network.decoder(f_t)
        terms["feature_bridge"] = losses.feature_bridge_loss(f_s, f_m, f_t)
        terms["density_bridge"] = losses.density_bridge_loss(self.d_inv, p_s, p_m, p_t)
        return terms, p_t
