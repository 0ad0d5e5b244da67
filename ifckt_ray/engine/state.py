"""Everything that training changes. A checkpoint needs nothing else, since batches are a function of the step."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import nn

from ifckt_ray.config import Config
from ifckt_ray.model.critics import Critics
from ifckt_ray.model.devices import training_precision
from ifckt_ray.model.initial import initial_network
from ifckt_ray.runs.scales import Scales

SGD_MOMENTUM = 0.9
BuildCritics = Callable[[Config], dict[str, nn.Module]]


class TrainState:
    def __init__(self, cfg: Config, device: torch.device, more_critics: Iterable[BuildCritics] = ()) -> None:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(cfg.seed)
            self.critics = Critics(cfg.model.width, cfg.model.critic_widths)
            self.network = initial_network(cfg).to(device)
            self._more_critics = set[str]()
            for build in more_critics:  # last, and seeded again, so that they change no other initial weights
                torch.default_generator.manual_seed(cfg.seed + 2**31)
                for name, critic in build(cfg).items():
                    self.critics.add_module(name, critic)
                    self._more_critics.add(name)
        self.critics.to(device)
        self.network.precision = training_precision(device, cfg.train.precision)
        fused = device.type == "cuda"  # not for SGD, whose fused step fails when parameters join after the warm-up
        self.optimizer = (
            torch.optim.SGD(self.network.parameters(), cfg.train.lr, SGD_MOMENTUM)
            if cfg.train.optimizer == "sgd"
            else torch.optim.Adam(self.network.parameters(), cfg.train.lr, fused=fused)
        )
        self.critic_optimizer = torch.optim.Adam(self.critics.parameters(), cfg.train.critic_lr, fused=fused)
        self.device, self.step, self.reused_steps, self.seconds = device, 0, 0, 0.0
        self.objective_state: dict[str, Any] = {}
        """What the current stage's objective keeps: tensors and state dicts, by name."""

    def state_dict(self) -> dict[str, Any]:
        return {
            "step": self.step,
            "reused_steps": self.reused_steps,
            "seconds": self.seconds,
            "scales": self.network.spec.model_dump(include={*Scales.model_fields}),
            "network": self.network.trained_weights(),
            "critics": self.critics.state_dict(),
            "optimizer": _moments(self.optimizer, self.network),
            "critic_optimizer": _moments(self.critic_optimizer, self.critics),
            "objective": self.objective_state,
        }

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.step, self.reused_steps, self.seconds = saved["step"], saved["reused_steps"], saved["seconds"]
        self.network.load_trained(saved["network"])
        self.critics.load_state_dict(saved["critics"], strict=False)  # a cached stage may lack a later stage's critics
        _load_moments(self.optimizer, self.network, saved["optimizer"])
        _load_moments(self.critic_optimizer, self.critics, saved["critic_optimizer"])
        self.objective_state = saved["objective"]

    def load_stage(self, saved: dict[str, Any], with_graph: bool) -> None:
        """Load the weights and the step from a cached stage. Skip a graph it never trained, whose shape may differ."""
        own, theirs = self.network.trained_weights(), saved["network"]
        network = {name: theirs[name] if with_graph or not name.startswith("graph.") else own[name] for name in own}
        # An untrained critic is that of a later stage, which may have had another objective.
        untrained = self._more_critics - {str(name).partition(".")[0] for name in saved["critic_optimizer"]}
        critics = {name: one for name, one in saved["critics"].items() if name.partition(".")[0] not in untrained}
        self.load_state_dict(
            saved | {"network": network, "critics": critics, "reused_steps": saved["step"], "seconds": 0.0}
        )


def _moments(optimizer: torch.optim.Optimizer, module: nn.Module) -> dict[str, Any]:
    """Return the optimiser's state by parameter name, so that it still loads after a module is added or moved."""
    return {name: optimizer.state[p] for name, p in module.named_parameters() if optimizer.state.get(p)}


def _load_moments(optimizer: torch.optim.Optimizer, module: nn.Module, saved: dict[str | int, Any]) -> None:
    """Load only the moments, and keep this run's learning rates. Version 1 of the format keys them by position."""
    names = [name for name, _ in module.named_parameters()]
    by_position = {place: moments for place, name in enumerate(names) if (moments := saved.get(name, saved.get(place)))}
    optimizer.load_state_dict(optimizer.state_dict() | {"state": by_position})
