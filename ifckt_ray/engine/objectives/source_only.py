"""Training on the source alone: the warm-up before stage I, and all of `no-adapt`.

The warm-up is not in the paper. Without it, stage I would begin by aligning features that cannot count yet.
"""

from ifckt_ray.engine.distributed import Worker
from ifckt_ray.engine.job import Job
from ifckt_ray.engine.objectives.base import Batch, Objective, Recipe, Terms
from ifckt_ray.engine.objectives.losses import density_loss
from ifckt_ray.engine.state import TrainState


class SourceOnly(Objective):
    reads_target = False

    def __init__(self, state: TrainState, job: Job, worker: Worker, recipe: Recipe) -> None:
        super().__init__(state, job, worker, recipe)
        # The warm-up skips a graph that adds nothing yet. That halves its cost, and lets it serve every N and K.
        in_warm_up = state.step < job.cfg.train.warmup_steps
        self.uses_graph = self.network.graph is not None and not (in_warm_up and self.network.graph_is_idle())
        for module in filter(None, (self.network.specific, self.network.graph)):
            module.requires_grad_(self.uses_graph)

    def forward(self, batch: Batch, step: int) -> Terms:
        network = self.network
        predicted = self.decode(network.features(batch["source_images"], self.uses_graph), step)
        true = batch["source_density"] * network.spec.density_scale
        return {"density": density_loss(self.distance, predicted, true)}
