"""The interface between the training loop and a stage."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from ifckt_ray.config import Config
from ifckt_ray.data.batches import Batches, Crops
from ifckt_ray.data.shards import Images
from ifckt_ray.engine.distributed import Worker
from ifckt_ray.engine.job import Job
from ifckt_ray.engine.objectives.losses import DISTANCES, Weights
from ifckt_ray.engine.state import TrainState
from ifckt_ray.model.network import Network
from ifckt_ray.runs.scales import Scales
from ifckt_ray.utils import UserError

Batch = dict[str, Tensor]
Terms = dict[str, Tensor]
C = TypeVar("C", bound=Crops)


class Recipe(NamedTuple):
    objectives: tuple[type["Objective"], ...]
    """Those of the warm-up, stage I and stage II."""
    cell_weights: Callable[[Tensor, Tensor], Weights]
    """From a source and a target density, how much each pair of cells counts in the losses that align the domains."""
    weights: dict[str, float]
    """The weight of each term of the loss. A term without one is an error."""
    with_target_labels: dict[str, float]
    """The weights that differ if the user's labelled frames train too."""


class Objective(nn.Module, ABC):
    """One stage's batches, forward pass, losses and saved state.

    Its submodules are what the stage trains, and DDP averages their gradients. So do not hold a frozen
    network as a submodule.
    """

    reads_target: ClassVar[bool] = True
    clip_factor: ClassVar[float] = 1
    """The gradient is clipped at `train.clip_norm` times this."""
    term_weights: ClassVar[dict[str, float]] = {}
    """The weights of a user's own terms, and any that differ from the recipe's in this stage."""

    def __init__(self, state: TrainState, job: Job, worker: Worker, recipe: Recipe) -> None:
        super().__init__()
        self.state, self.job, self.worker, self.cfg = state, job, worker, job.cfg
        self.network, self.distance = state.network, DISTANCES[job.cfg.method.distance]
        self.slots = worker.share(job.cfg.train.batch_size)
        """The places in the global batch of the crops that `forward` is given."""
        self.cell_weights = recipe.cell_weights
        self.weights = recipe.weights | (recipe.with_target_labels if job.labelled.train else {}) | self.term_weights
        for name in ("specific", "invariant", "mutual_information"):
            self.weights[name] *= job.cfg.method.gamma0
        self.weights["density_bridge"] *= job.cfg.method.gamma1
        self.weights["feature_bridge"] *= job.cfg.method.gamma2
        self.weights["pseudo_adversarial"] *= job.cfg.method.gamma3

    @classmethod
    def build_critics(cls, cfg: Config) -> dict[str, nn.Module]:
        """Build any trained modules beyond the paper's critics. They appear in `state.critics` under their names."""
        return {}

    @abstractmethod
    def forward(self, batch: Batch, step: int) -> Terms:
        """Return each term of the loss, unweighted, as ``metrics.jsonl`` shows it."""

    def total_loss(self, terms: Terms) -> Tensor:
        """Sum the weighted terms (Eq. 15 and 19-21)."""
        if unknown := terms.keys() - self.weights.keys():
            raise UserError(f"{type(self).__name__}: add {', '.join(sorted(unknown))} to its term_weights.")
        return torch.stack([self.weights[name] * value for name, value in terms.items()]).sum()

    def batches(self) -> Batches:
        """Return the function from a step's number to this worker's share of its batch."""
        size, target = self.cfg.train.batch_size, self.target_crops() if self.reads_target else None
        return Batches(self.source_crops(), target, self.cfg.seed, size, self.worker.share(size))

    def source_crops(self) -> Crops:
        """Without a source, the frames that the teachers have labelled stand in for it."""
        if self.job.data.source is None:
            return self._camera_crops(Crops, self.job.ranked_target())
        return Crops(self.job.split_source()[0], self.cfg.data, self.network.spec.stride, None, self.job.crop_store)

    def target_crops(self) -> Crops:
        return self._camera_crops(Crops, self.job.trained_target())

    def _camera_crops(self, kind: type[C], images: Images) -> C:
        """In our recipe, crops look as the frames will when they are counted. Blurred crops teach another total."""
        spec = self.network.spec
        scales = Scales(max_size=spec.max_size, scale=spec.scale, cameras=spec.cameras) if self.cfg.taught else None
        return kind(images, self.cfg.data, spec.stride, scales, self.job.crop_store)

    def decode(self, features: Tensor, step: int) -> Tensor:
        """Return the densities of this worker's crops, or of several sets of them, with channel dropout.

        A crop's mask depends only on the step and on its slot, so neither resuming nor the workers change it.
        """
        if rate := self.cfg.train.dropout:
            size = self.cfg.train.batch_size
            kept = np.random.default_rng([self.cfg.seed, step, 1]).random((size, features.shape[1], 1, 1)) >= rate
            mask = torch.from_numpy(kept[self.slots]).to(features.device, non_blocking=True)
            features = features * mask.repeat(len(features) // len(mask), 1, 1, 1) / (1 - rate)
        return self.network.decoder(features)

    def saved_tensor(self, name: str, make: Callable[[], Tensor]) -> Tensor:
        """Return a tensor that checkpoints keep. `make` is called once, when the stage starts."""
        saved = self.state.objective_state
        saved[name] = (saved[name] if name in saved else make()).to(self.state.device)
        return saved[name]

    def saved_network(self, name: str) -> Network:
        """Return a frozen network that checkpoints keep. It starts as a copy of the one that trains."""
        network = self.network.frozen_copy(self.state.objective_state.get(name))
        self.state.objective_state[name] = network.trained_weights()  # views, so they follow changes made in place
        return network
