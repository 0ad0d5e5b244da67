"""Works out each run's CPUs and GPUs, and how many runs fit. Ray would wait for ever for a run that cannot fit."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ifckt_ray.config import Config
from ifckt_ray.utils import UserError, number_of

LOADER_CPUS = 1
"""CPUs that are left free for each run's Ray Data tasks."""


class Node(NamedTuple):
    cpus: float
    gpus: float

    @classmethod
    def of(cls, resources: Mapping[str, float]) -> "Node":
        return cls(resources.get("CPU", 0), resources.get("GPU", 0))

    def holds(self, other: "Node") -> bool:
        return self.cpus >= other.cpus and self.gpus >= other.gpus


class Placement(NamedTuple):
    workers: int
    cpus_per_worker: int
    gpus_per_worker: float
    runs: int
    """How many runs train at the same time."""

    @property
    def run_cpus(self) -> int:
        return self.workers * self.cpus_per_worker + LOADER_CPUS

    @property
    def run_gpus(self) -> float:
        return self.workers * self.gpus_per_worker

    def room_on(self, node: Node) -> int:
        """Return how many workers fit on one node. A worker's share of a GPU cannot span two GPUs."""
        by_cpus = int(node.cpus // self.cpus_per_worker)
        if not self.gpus_per_worker:
            return by_cpus
        return min(by_cpus, int(node.gpus) * math.floor(1 / self.gpus_per_worker + 1e-9))

    def loaders_on(self, node: Node) -> int:
        """Return how many of Ray Data's tasks a worker may run: its share of the CPUs that its node's workers leave."""
        workers = max(1, min(self.room_on(node), self.runs * self.workers))
        return max(1, int(node.cpus // workers) - self.cpus_per_worker)


def place(cfg: Config, nodes: Sequence[Node], runs: int) -> Placement:
    """Fit as many of `runs` at a time as the nodes and `search.concurrent` allow."""
    one = Placement(cfg.workers, cfg.cpus_per_worker or 1, cfg.gpus_per_worker or 0, runs=1)
    if cfg.workers > 1 and 0 < one.gpus_per_worker < 1:
        raise UserError("gpus_per_worker: NCCL needs a GPU for each worker of a run. Set it to 1, or workers=1.")
    cpus, gpus = total(nodes)
    room = sum(one.room_on(node) for node in nodes)
    needs = f"A run needs {number_of(one.workers, 'worker')} x"
    if one.run_gpus > gpus:
        raise UserError(
            f"{needs} {one.gpus_per_worker:g} GPU = {number_of(one.run_gpus, 'GPU')}, and the cluster can "
            f"have {gpus:g}. Lower workers, set gpus_per_worker=0, or add GPUs."
        )
    if one.run_cpus > cpus:
        raise UserError(
            f"{needs} {one.cpus_per_worker} CPU + {LOADER_CPUS} for Ray Data = {one.run_cpus} CPUs, and the "
            f"cluster can have {cpus:g}. Lower workers or cpus_per_worker, or start Ray with more CPUs "
            f"(--num-cpus={one.run_cpus} may exceed the cores)."
        )
    if room < one.workers:
        raise UserError(
            f"{needs} ({one.cpus_per_worker} CPU, {one.gpus_per_worker:g} GPU), each on one node, and the "
            f"nodes have room for {room}. Lower workers or cpus_per_worker."
        )
    fit = min(room // one.workers, int(cpus // one.run_cpus))
    return one._replace(runs=min(fit, runs, cfg.search.concurrent or runs))


def place_embedded(cfg: Config, machine: Node, runs: int) -> tuple[Placement, Node]:
    """Place runs on this machine. Also return the resources to declare: CPUs are logical, and may exceed the cores."""
    cores, at_once = int(machine.cpus), min(runs, cfg.search.concurrent or runs)
    if cfg.gpus_per_worker:
        threads = cfg.cpus_per_worker or 1
    elif cfg.search.concurrent:
        threads = cfg.cpus_per_worker or max(1, cores // (cfg.workers * at_once))
    else:
        threads = cfg.cpus_per_worker or max(1, cores // cfg.workers)
        at_once = min(at_once, max(1, cores // (cfg.workers * threads)))
    unlimited = Node(at_once * (cfg.workers * threads + LOADER_CPUS), machine.gpus)
    placement = place(cfg.changed({"cpus_per_worker": threads}), [unlimited], at_once)
    loaders = max(placement.runs * LOADER_CPUS, cores // 4)
    return placement, Node(max(cores, placement.runs * cfg.workers * threads + loaders), machine.gpus)


def total(nodes: Sequence[Node]) -> Node:
    return Node(sum(node.cpus for node in nodes), sum(node.gpus for node in nodes))
