"""Ray Data as the engine's `Loader`: tasks on a worker's own node fetch, decode and augment its batches.

The tasks reserve no CPU. Otherwise Ray Data would ask the autoscaler for more, which only GPU nodes offer.

Each worker runs its own Ray Data plans over step numbers, not a split of a shared plan over rows. So an epoch costs
nothing to start, no row is dropped, and a resumed run gets exactly the batches it would have had.

Plans are short, and each is read in full while the trainer uses the previous one. One long plan would be under
backpressure from the trainer, and Ray Data's scheduler, a thread of this process, busy-waits under backpressure.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

import ray.data
from ray.exceptions import RayTaskError

from ifckt_ray.runs.arrays import Arrays
from ifckt_ray.runtime.ray.visits import this_node
from ifckt_ray.utils import IfcktError
from ifckt_ray.utils.prefetch import prefetch

BLOCKS_PER_PLAN = 8
BLOCK_BYTES = 16 << 20
MAX_ITEMS_PER_BLOCK = 16
PLANS_AT_ONCE = 2
"""Plans that run concurrently. One keeps the cores busy while the other starts or ends."""


def stream_on_ray(load: Callable[[int], Arrays], items: range, loaders: int = 2) -> Iterator[Arrays]:
    at_once = min(PLANS_AT_ONCE, loaders)
    items_per_block = 1  # until their size is known

    def plans(left: range) -> Iterator[ray.data.Dataset]:
        while now := left[: items_per_block * max(BLOCKS_PER_PLAN, loaders)]:
            left = left[len(now) :]
            yield _plan(load, now, math.ceil(loaders / at_once))

    try:
        for rows in prefetch(ray.data.Dataset.take_all, plans(items), at_once, ahead=PLANS_AT_ONCE - 1):
            largest = max(sum(array.nbytes for array in row.values()) for row in rows)
            items_per_block = min(MAX_ITEMS_PER_BLOCK, math.ceil(BLOCK_BYTES / largest))
            yield from rows
    except RayTaskError as error:
        if isinstance(error.cause, IfcktError):
            raise error.cause from None
        raise


def _plan(load: Callable[[int], Arrays], items: range, tasks: int) -> ray.data.Dataset:
    def load_item(row: dict[str, int]) -> Arrays:
        return load(int(row["item"]))

    with quiet_context(preserve_order=True):
        blocks = min(len(items), 2 * tasks)  # each block is a task, which has a fixed cost
        numbers = ray.data.from_items([{"item": item} for item in items], override_num_blocks=blocks)
        return numbers.map(load_item, compute=ray.data.TaskPoolStrategy(tasks), num_cpus=0, label_selector=this_node())


def quiet_context(preserve_order: bool, target_max_block_size: int | None = None) -> AbstractContextManager[object]:
    """Return a Ray Data context without progress output. It applies to the plans that are created inside it."""
    context = ray.data.DataContext.get_current().copy()
    context.execution_options.preserve_order = preserve_order
    context.target_max_block_size = target_max_block_size or context.target_max_block_size
    context.raise_original_map_exception = True
    context.enable_progress_bars = context.print_on_execution_start = False
    return ray.data.DataContext.current(context)
