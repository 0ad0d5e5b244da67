"""The interface between the training loop and a stage."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

import torch
from torch import Tensor, nn

from ifckt_ray.config import Config
from ifckt_ray.data.batches import Batches
from ifckt_ray.engine.distributed import Worker
from ifckt_ray.engine.job import Job
from ifckt_ray.engine.objectives.losses import DISTANCES
from ifckt_ray.engine.state import TrainState
from ifckt_ray.model.network import Network

Batch = dict[str, Tensor]
Terms = dict[str, Tensor]


class Objective(nn.Module, ABC):
    """One stage's batches, forward pass, losses and saved state.

    Its submodules are what the stage trains, and DDP averages their gradients. So hold a teacher in a plain
    callable: as a submodule, DDP would treat it as trainable.
    """

    reads_target: ClassVar[bool] = True
    sharp_target: ClassVar[bool] = False
    """Whether half of the target's crops are taken without zoom, so that they stay sharp."""

    def __init__(self, state: TrainState, job: Job, worker: Worker) -> None:
        super().__init__()
        self.state, self.job, self.worker, self.cfg = state, job, worker, job.cfg
        self.network, self.distance = state.network, DISTANCES[job.cfg.method.distance]
        if state.step >= job.cfg.train.warmup_steps and state.warmup_network is None:
            state.warmup_network = state.frozen_copy()

    @classmethod
    def build_critics(cls, cfg: Config) -> dict[str, nn.Module]:
        """Build any trained modules beyond the paper's critics. They appear in `state.critics` under their names."""
        return {}

    @abstractmethod
    def forward(self, batch: Batch, step: int) -> Terms:
        """Return each term of the loss, unweighted, as ``metrics.jsonl`` shows it."""

    def loss_weights(self) -> dict[str, float]:
        """Return the weight of every term. A term without one is an error."""
        return {"density": 1.0}

    def total_loss(self, terms: Terms) -> Tensor:
        """Sum the weighted terms (Eq. 15 and 19-21)."""
        weights = self.loss_weights()
        return torch.stack([weights[name] * value for name, value in terms.items()]).sum()

    def batches(self) -> Batches:
        """Return the function from a step's number to this worker's share of its batch."""
        cfg, source, target = self.cfg, self.job.split_source()[0], self.job.target if self.reads_target else None
        size = cfg.train.batch_size
        return Batches(source, target, cfg.data, cfg.seed, size, self.worker.share(size), self.sharp_target)

    def saved_tensor(self, name: str, make: Callable[[], Tensor]) -> Tensor:
        """Return a tensor that checkpoints keep. `make` is called once, when the stage starts."""
        saved = self.state.objective_state
        saved[name] = (saved[name] if name in saved else make()).to(self.state.device)
        return saved[name]

    def saved_network(self, name: str) -> Network:
        """Return a frozen network that checkpoints keep. It starts as a copy of the one that trains."""
        network = self.state.frozen_copy(self.state.objective_state.get(name))
        self.state.objective_state[name] = network.state_dict()  # views, so they follow changes made in place
        return network
