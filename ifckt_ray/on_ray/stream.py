"""Ray Data as the engine's `Stream`: tasks anywhere in the cluster fetch, decode and augment a worker's batches.

Each worker runs plans of its own over step numbers, not a split of a shared one over rows. So an epoch costs
nothing to start, no row is dropped, and a resumed run gets exactly the batches it would have had.

Plans are short, and each is drained at once while the one before is trained on. One long plan would be held back
by the trainer, and Ray Data's scheduler, a thread of this process, spins while it is held back.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

import ray.data
from ray.exceptions import RayTaskError

from ifckt_ray.data.ahead import map_ahead
from ifckt_ray.data.batches import Row
from ifckt_ray.errors import IfcktError

ITEMS_A_BLOCK = 4
BLOCKS_A_PLAN = 8


def stream_on_ray(load: Callable[[int], Row], items: range) -> Iterator[Row]:
    span = ITEMS_A_BLOCK * BLOCKS_A_PLAN
    plans = (_plan(load, items[start : start + span]) for start in range(0, len(items), span))
    try:
        for rows in map_ahead(ray.data.Dataset.take_all, plans, threads=1, ahead=1):
            yield from rows
    except RayTaskError as error:
        if isinstance(error.cause, IfcktError):
            raise error.cause from None
        raise


def _plan(load: Callable[[int], Row], items: range) -> ray.data.Dataset:
    def load_item(row: dict[str, int]) -> Row:
        return load(items[row["id"]])

    with quiet_and_ordered():
        return ray.data.range(len(items), override_num_blocks=-(-len(items) // ITEMS_A_BLOCK)).map(load_item)


def quiet_and_ordered() -> AbstractContextManager[object]:
    """For the plans that are made within."""
    context = ray.data.DataContext.get_current().copy()
    context.execution_options.preserve_order = True
    context.raise_original_map_exception = True
    context.enable_progress_bars = context.print_on_execution_start = False
    return ray.data.DataContext.current(context)
