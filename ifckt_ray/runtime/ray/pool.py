"""A Ray Data job on a pool of actors, each with one CPU or GPU, and its own copy of the work to do."""

import logging
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import ray.data

from ifckt_ray.runtime.ray.machines import naming_this_machine
from ifckt_ray.runtime.ray.placement import Node
from ifckt_ray.runtime.ray.stream import quiet_context
from ifckt_ray.utils import IfcktError

MAX_BLOCKS = 512
Work = Callable[[Any], Iterable[Any]]


def flat_map(work: Work, items: Sequence[Any], actors: int, each: Node, in_order: bool) -> Iterator[Any]:
    """Yield all that `work` yields for each item, as soon as it arrives. The actors end with the job."""
    with ExitStack() as held:
        chatter = logging.getLogger("ray.data")
        held.callback(chatter.setLevel, chatter.level)
        chatter.setLevel(logging.ERROR)
        with quiet_context(in_order, target_max_block_size=1):  # else a video's frames would all come at its end
            rows = [{"number": number} for number in range(len(items))]
            plan = ray.data.from_items(rows, override_num_blocks=min(len(rows), MAX_BLOCKS)).flat_map(
                _Actor,
                fn_constructor_args=(ray.put((work, items)), ray.util.get_node_ip_address()),
                compute=ray.data.ActorPoolStrategy(min_size=1, max_size=max(1, min(actors, len(items)))),
                num_cpus=each.cpus,
                num_gpus=each.gpus,
            )
        for row in plan.iter_rows():
            if isinstance(answer := pickle.loads(row["answer"]), IfcktError):
                raise answer
            yield answer


class _Actor:
    def __init__(self, job: "ray.ObjectRef[tuple[Work, Sequence[Any]]]", driver: str) -> None:
        (self._work, self._items), self._driver = ray.get(job), driver

    def __call__(self, row: dict[str, Any]) -> Iterator[dict[str, Any]]:
        try:
            with naming_this_machine(self._driver):
                yield from ({"answer": pickle.dumps(answer)} for answer in self._work(self._items[row["number"]]))
        except IfcktError as error:  # If the actor raised it, the user would get it inside Ray's traceback.
            yield {"answer": pickle.dumps(error)}
