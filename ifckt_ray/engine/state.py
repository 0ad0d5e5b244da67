"""Everything that training changes. It is all that a checkpoint holds: batches follow from the step."""

import copy
from typing import Any

import torch
from torch import Tensor

from ifckt_ray.config import Config
from ifckt_ray.model.critics import Critics
from ifckt_ray.model.initial import initial_network
from ifckt_ray.model.network import Network

SGD_MOMENTUM = 0.9


class TrainState:
    def __init__(self, cfg: Config, device: torch.device) -> None:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(cfg.seed)
            self.critics = Critics(cfg.model.width, cfg.model.critic_widths).to(device)
            self.network = initial_network(cfg).to(device)
        self.network.encoder.train_batch_norm = cfg.model.train_batch_norm
        self.network.mixed_precision = cfg.train.precision == "auto" and _has_bfloat16(device)
        fused = device.type == "cuda"  # not SGD, whose fused step fails when parameters join after the warm-up
        self.optimizer = (
            torch.optim.SGD(self.network.parameters(), cfg.train.lr, SGD_MOMENTUM)
            if cfg.train.optimizer == "sgd"
            else torch.optim.Adam(self.network.parameters(), cfg.train.lr, fused=fused)
        )
        self.critic_optimizer = torch.optim.Adam(self.critics.parameters(), cfg.train.critic_lr, fused=fused)
        self.device = device
        self.step = self.reused_steps = 0
        self.seconds = 0.0
        # After the warm-up: the network as it left it, for reverse validation.
        self.warmed: Network | None = None
        # From stage II on: the stage I model, and for each target image whether it is confident.
        self.teacher: Network | None = None
        self.confident: Tensor | None = None
        # If it is repaired, also what a `MeanTeacher` remembers.
        self.mean_teacher: Network | None = None
        self.totals = torch.zeros(2, device=device)

    def frozen_copy(self) -> Network:
        return copy.deepcopy(self.network).requires_grad_(False).eval()

    def state_dict(self) -> dict[str, Any]:
        return {
            "step": self.step,
            "reused_steps": self.reused_steps,
            "seconds": self.seconds,
            "network": self.network.state_dict(),
            "critics": self.critics.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "critic_optimizer": self.critic_optimizer.state_dict(),
            "warmed": None if self.warmed is None else self.warmed.state_dict(),
            "teacher": None if self.teacher is None else self.teacher.state_dict(),
            "confident": self.confident,
            "mean_teacher": None if self.mean_teacher is None else self.mean_teacher.state_dict(),
            "totals": self.totals,
        }

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.step, self.reused_steps, self.seconds = saved["step"], saved["reused_steps"], saved["seconds"]
        self.network.load_state_dict(saved["network"])
        self.critics.load_state_dict(saved["critics"])
        for optimizer, name in ((self.optimizer, "optimizer"), (self.critic_optimizer, "critic_optimizer")):
            # Its moments alone: the rates are this run's. The graph's parameters come last, and have none while idle.
            optimizer.load_state_dict(optimizer.state_dict() | {"state": saved[name]["state"]})
        self.warmed = self._frozen(saved["warmed"])
        self.teacher, self.mean_teacher = self._frozen(saved["teacher"]), self._frozen(saved["mean_teacher"])
        self.confident = None if saved["confident"] is None else saved["confident"].to(self.device)
        self.totals.copy_(saved["totals"])

    def take_over(self, saved: dict[str, Any], with_graph: bool) -> None:
        """Stand where another run's stage ended. A graph that it left idle may be of another shape, or absent."""
        own, theirs = self.network.state_dict(), saved["network"]
        network = {name: theirs[name] if with_graph or not name.startswith("graph.") else own[name] for name in own}
        self.load_state_dict(saved | {"network": network, "reused_steps": saved["step"], "seconds": 0.0})

    def _frozen(self, weights: dict[str, Tensor] | None) -> Network | None:
        if weights is None:
            return None
        network = self.frozen_copy()
        network.load_state_dict(weights)
        return network


def _has_bfloat16(device: torch.device) -> bool:
    """Where it is faster than float32. Emulated, or by AVX-512 alone on a Xeon, it is slower."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    cpu = torch.cpu.get_capabilities()
    return bool(cpu.get("amx_bf16") or (cpu.get("avx512_bf16") and "AMD" in cpu.get("cpu_name", "")))
