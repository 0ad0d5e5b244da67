"""Ray Data as the engine's `Stream`: tasks anywhere in the cluster fetch, decode and augment a worker's batches.

Each worker runs a plan of its own over step numbers, not a split of a shared one over rows. So an epoch costs
nothing to start, no row is dropped, and a resumed run gets exactly the batches it would have had.
"""

from collections.abc import Callable, Iterator

import ray.data
from ray.exceptions import RayTaskError

from ifckt_ray.data.batches import Row
from ifckt_ray.errors import IfcktError

ITEMS_A_BLOCK = 8
BLOCKS_A_PLAN = 256
"""Planning slows down with the number of blocks, so a long stage is several plans."""
BYTES_AHEAD = 512 << 20


def stream_on_ray(load: Callable[[int], Row], items: range) -> Iterator[Row]:
    span = ITEMS_A_BLOCK * BLOCKS_A_PLAN
    try:
        for start in range(0, len(items), span):
            yield from _plan(load, items[start : start + span]).iter_rows()
    except RayTaskError as error:
        if isinstance(error.cause, IfcktError):
            raise error.cause from None
        raise


def _plan(load: Callable[[int], Row], items: range) -> ray.data.Dataset:
    def load_item(row: dict[str, int]) -> Row:
        return load(items[row["id"]])

    context = ray.data.DataContext.get_current().copy()
    context.execution_options.preserve_order = True
    context.execution_options.resource_limits = ray.data.ExecutionResources.for_limits(object_store_memory=BYTES_AHEAD)
    context.raise_original_map_exception = True
    context.enable_progress_bars = context.print_on_execution_start = False
    with ray.data.DataContext.current(context):
        return ray.data.range(len(items), override_num_blocks=-(-len(items) // ITEMS_A_BLOCK)).map(load_item)
