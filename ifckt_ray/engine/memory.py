"""Makes a step fit its GPU: a batch goes through the network in parts, and their gradients add up to the whole's."""

import math
from collections.abc import Iterator

import torch
from torch import nn

from ifckt_ray.config import Config
from ifckt_ray.engine.objectives.base import Batch, Objective
from ifckt_ray.model.devices import training_precision
from ifckt_ray.model.network import Network
from ifckt_ray.model.spec import Spec
from ifckt_ray.utils import UserError, number_of

HEADROOM = 0.1
"""The share of a GPU's memory that a step leaves free, for fragmentation and for the batches that are on their way."""


def parts(batch: Batch, slots: range, crops: int) -> Iterator[tuple[Batch, range]]:
    """Split a worker's batch into parts of at most `crops` a domain, each with its slots of the global batch."""
    for start in range(0, len(slots), crops):
        yield {name: tensor[start : start + crops] for name, tensor in batch.items()}, slots[start : start + crops]


def crops_that_fit(objective: Objective, batch: Batch, crops: int, step: int) -> int:
    """Try a forward and a backward pass, and halve `crops` until they fit. Nothing is learnt from them.

    This comes before DDP wraps the objective, since a rank that fails within a step would leave the others waiting.
    """
    slots, reserve = objective.slots, _reserve(objective, objective.network.device)
    while True:
        try:
            part, objective.slots = next(parts(batch, slots, crops))
            objective.total_loss(objective(part, step)).backward()
            del reserve
            return crops
        except torch.OutOfMemoryError:
            if crops == 1:
                raise
            crops = math.ceil(crops / 2)
        finally:
            objective.slots = slots
            objective.zero_grad()


def _reserve(trained: nn.Module, device: torch.device) -> torch.Tensor:
    """Hold the memory that training needs beyond one pass: summed gradients, Adam's two moments, and DDP's buckets."""
    size = 4 * sum(p.nbytes for p in trained.parameters() if p.requires_grad)
    if device.type == "cuda":
        total = torch.cuda.get_device_properties(device).total_memory
        size += int(HEADROOM * total * torch.cuda.get_per_process_memory_fraction(device.index))
    return torch.empty(size, dtype=torch.uint8, device=device)


def check_largest_step(cfg: Config, device: torch.device) -> None:
    """Try the smallest part of stage I's step, on blank crops, so that a run fails before its warm-up."""
    workers = cfg.workers if cfg.runtime == "ray" else 1
    crops = math.ceil(cfg.train.batch_size / workers) if cfg.model.train_batch_norm else 1
    try:
        with torch.random.fork_rng(devices=[]):
            network = Network(Spec.of(cfg)).to(device)
        network.precision = training_precision(device, cfg.train.precision)
        reserve = _reserve(network, device)
        images = torch.zeros(2 * crops, cfg.data.crop, cfg.data.crop, 3, dtype=torch.uint8, device=device)
        network.decoder(network.relate_and_bridge(network.decouple(images))).sum().backward()
        del reserve
    except torch.OutOfMemoryError:
        raise UserError(
            f"A pass of {number_of(crops, 'crop')} a domain does not fit the GPU, with data.crop={cfg.data.crop}, "
            f"model.width={cfg.model.width}, method.N={cfg.method.N} and method.K={cfg.method.K}. "
            "Lower one of them, raise gpus_per_worker, or end what else uses the GPU."
        ) from None
