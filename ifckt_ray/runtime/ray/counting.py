"""Counting with Ray Data: a pool of actors, each holding the model, on the cluster's GPUs or else its CPUs."""

import logging
import pickle
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cache, cached_property
from itertools import chain
from typing import Any

import ray.data

from ifckt_ray.inference.counter import Counter
from ifckt_ray.inference.engines import Engine
from ifckt_ray.inference.predict import FileEvents, Predictor, Task
from ifckt_ray.runtime.ray import cluster
from ifckt_ray.runtime.ray.placement import total
from ifckt_ray.runtime.ray.stream import quiet_context
from ifckt_ray.utils import UserError, log

MAX_BLOCKS = 512


def count_on_ray(engine: Engine, tasks: Sequence[Task], predictor: Predictor, device: str | None = None) -> FileEvents:
    """Yield frames as they are counted, in any order of files. The model goes through the object store."""
    if device not in (None, "cpu", "cuda"):
        raise UserError(f"--device {device}: Ray chooses the GPUs itself. Give cpu or cuda, or add --runtime local.")
    with ExitStack() as opened:
        chatter = logging.getLogger("ray.data")
        opened.callback(chatter.setLevel, chatter.level)
        chatter.setLevel(logging.ERROR)
        if not ray.is_initialized():
            address = cluster.running_address()
            opened.enter_context(cluster.connected(address) if address else cluster.embedded(cluster.this_machine()))
        cpus, gpus = total(cluster.possible_nodes())
        if device == "cuda" and not gpus:
            raise UserError("--device cuda: the cluster has no GPU. Give --device cpu, or add --runtime local.")
        gpus = 0 if device == "cpu" else gpus
        actors = max(1, min(len(tasks), int(gpus or cpus)))
        log.info(f"Counting with Ray Data, on up to {actors} {'GPUs' if gpus else 'CPUs'}.")
        with quiet_context(preserve_order=False, target_max_block_size=1):  # else a video's frames come at its end
            rows = [{"number": number} for number in range(len(tasks))]
            plan = ray.data.from_items(rows, override_num_blocks=min(len(rows), MAX_BLOCKS)).flat_map(
                _Actor,
                fn_constructor_args=(ray.put((engine, tasks, predictor)), device if gpus else "cpu"),
                compute=ray.data.ActorPoolStrategy(min_size=1, max_size=actors),
                num_cpus=1,
                num_gpus=1 if gpus else 0,
            )
        warn_once = cache(log.warning)
        for row in plan.iter_rows():
            if isinstance(event := pickle.loads(row["event"]), UserError):
                raise event
            if isinstance(event, str):
                warn_once(event)
            else:
                yield event


class _Actor:
    """Counts on `device`, or by default on its GPU if that works. It sends its warnings and errors to the driver."""

    def __init__(self, job: "ray.ObjectRef[tuple[Engine, Sequence[Task], Predictor]]", device: str | None) -> None:
        self._engine, self._tasks, self._predictor = ray.get(job)
        self._device, self._warnings = device, list[str]()

    @cached_property
    def _counter(self) -> Counter:
        return Counter(self._engine.to(self._device, self._warnings.append))

    def __call__(self, row: dict[str, Any]) -> Iterator[dict[str, Any]]:
        try:
            events = self._predictor(self._counter, self._tasks[row["number"]])
            yield from ({"event": pickle.dumps(event)} for event in chain(self._warnings, events))
        except UserError as error:  # If the actor raised it, the user would get it inside Ray's traceback.
            yield {"event": pickle.dumps(error)}
