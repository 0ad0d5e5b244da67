"""Training on the source alone: the warm-up before stage I, and all of `no-adapt`.

The warm-up is not in the paper. Without it, stage I would begin by aligning features that cannot count yet.
"""

from torch import Tensor, nn

from ifckt_ray.engine.job import Job
from ifckt_ray.engine.state import TrainState
from ifckt_ray.engine.world import World
from ifckt_ray.losses import DISTANCES, density_loss


class SourceOnly(nn.Module):
    def __init__(self, state: TrainState, job: Job, world: World) -> None:
        super().__init__()
        self.network, self.distance = state.network, DISTANCES[job.cfg.method.distance]
        # The warm-up leaves an idle graph idle. That halves its cost, and makes it the same for every N and K.
        warms_up = state.step < job.cfg.train.warmup_steps
        self.relates = self.network.graph is not None and not (warms_up and self.network.graph_is_idle())
        for unread_otherwise in filter(None, (self.network.specific, self.network.graph)):
            unread_otherwise.requires_grad_(self.relates)

    def forward(self, batch: dict[str, Tensor], step: int) -> dict[str, Tensor]:
        network = self.network
        features = network.decouple(batch["source_images"])
        predicted = network.decoder(network.relate(features) if self.relates else features.invariant)
        true = batch["source_density"] * network.spec.density_scale
        return {"density": density_loss(self.distance, predicted, true)}
