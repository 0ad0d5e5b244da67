"""Training on the source alone: the warm-up, and every step of `no-adapt`.

Like the other objectives, this one is a module that holds exactly what it trains, and returns its loss terms.
"""

from torch import Tensor, nn

from ifckt_ray.engine.job import Job
from ifckt_ray.engine.state import TrainState
from ifckt_ray.engine.world import World
from ifckt_ray.losses import density_loss


class SourceOnly(nn.Module):
    def __init__(self, state: TrainState, job: Job, world: World) -> None:
        super().__init__()
        self.network = state.network
        # Without graphs, nothing here reads the specific features.
        self.network.specific.requires_grad_(job.cfg.method.graphs)

    def forward(self, batch: dict[str, Tensor], step: int) -> dict[str, Tensor]:
        true = batch["source_density"] * self.network.spec.density_scale
        return {"density": density_loss(self.network(batch["source_images"]), true)}
