"""Counting with Ray Data: a pool of actors, each holding the model, on the cluster's GPUs or else its CPUs."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cache, cached_property
from itertools import chain

import ray

from ifckt_ray.inference.counter import Counter
from ifckt_ray.inference.engines import Engine
from ifckt_ray.inference.predict import FileEvents, Predictor, Task
from ifckt_ray.runtime.ray import cluster
from ifckt_ray.runtime.ray.placement import Node, total
from ifckt_ray.runtime.ray.pool import flat_map
from ifckt_ray.utils import UserError, log


def count_on_ray(engine: Engine, tasks: Sequence[Task], predictor: Predictor, device: str | None = None) -> FileEvents:
    """Yield frames as they are counted, in any order of files. The model goes through the object store."""
    if device not in (None, "cpu", "cuda"):
        raise UserError(f"--device {device}: Ray chooses the GPUs itself. Give cpu or cuda, or add --runtime local.")
    with ExitStack() as opened:
        if not ray.is_initialized():
            address = cluster.running_address()
            opened.enter_context(cluster.connected(address) if address else cluster.embedded(cluster.this_machine()))
        cpus, gpus = total(cluster.possible_nodes())
        if device == "cuda" and not gpus:
            raise UserError("--device cuda: the cluster has no GPU. Give --device cpu, or add --runtime local.")
        gpus = 0 if device == "cpu" else gpus
        actors = max(1, min(len(tasks), int(gpus or cpus)))
        log.info(f"Counting with Ray Data, on up to {actors} {'GPUs' if gpus else 'CPUs'}.")
        work, warn_once = _Counting(engine, predictor, device if gpus else "cpu"), cache(log.warning)
        for event in flat_map(work, tasks, actors, Node(cpus=1, gpus=1 if gpus else 0), in_order=False):
            if isinstance(event, str):
                warn_once(event)
            else:
                yield event


class _Counting:
    """Counts on `device`, or by default on the actor's GPU if that works. It yields its warnings, then the events."""

    def __init__(self, engine: Engine, predictor: Predictor, device: str | None) -> None:
        self._engine, self._predictor, self._device, self._warnings = engine, predictor, device, list[str]()

    @cached_property
    def _counter(self) -> Counter:
        return Counter(self._engine.to(self._device, self._warnings.append))

    def __call__(self, task: Task) -> Iterator[object]:
        events = self._predictor(self._counter, task)
        return chain(self._warnings, events)
