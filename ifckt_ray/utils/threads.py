"""Work on several items at once, and get the results in their order as soon as they are ready."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from pathlib import Path
from queue import Empty, Queue
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")
_END = object()


def usable_cores() -> float:
    """Return the cores that this process may use. A container's limit can be a fraction."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # without a limit, the file is missing or starts with "max"
        quota, period = map(int, CPU_QUOTA.read_text().split())
        return min(cores, quota / period)
    return cores


def map_on_threads(function: Callable[[T], R], items: Iterable[T], threads: int) -> Generator[R, None, None]:
    """Yield what `map` would. An item is taken only when a thread is free for it, so that it is never stale."""
    if threads == 1:
        yield from map(function, items)
        return
    running, remaining = deque[Future[R]](), iter(items)
    with ThreadPoolExecutor(threads) as pool:
        while True:
            try:
                running.append(pool.submit(function, next(remaining)))
            except Exception as ending:  # the results so far come before an error of `items`
                yield from (future.result() for future in running)
                if isinstance(ending, StopIteration):
                    return
                raise
            if len(busy := [future for future in running if not future.done()]) == threads:
                wait(busy, return_when=FIRST_COMPLETED)
            while running and running[0].done():
                yield running.popleft().result()


def chain_on_threads(
    function: Callable[[T, Callable[[], bool]], Generator[R, None, None]], items: Iterable[T], threads: int, ahead: int
) -> Generator[R, None, None]:
    """Yield all that `function` yields for each item in turn, while it already runs for the next items.

    For each of those, up to `ahead` results wait. Its second argument says whether nobody wants its results any more.
    """
    if threads == 1:
        for item in items:
            yield from function(item, lambda: False)
        return
    started, stopped = deque[tuple[Queue[Any], Future[None]]](), threading.Event()

    def fill(queue: Queue[Any], item: T) -> None:
        try:
            with closing(function(item, stopped.is_set)) as results:
                while not stopped.is_set() and (result := next(results, _END)) is not _END:
                    queue.put(result)
        finally:
            queue.put(_END)

    def results_of_first() -> Generator[R, None, None]:
        queue, filling = started[0]
        while (result := queue.get()) is not _END:
            yield result
        started.popleft()
        filling.result()

    with ThreadPoolExecutor(threads) as pool:
        try:
            for item in items:
                queue = Queue[Any](max(2, ahead))
                started.append((queue, pool.submit(fill, queue, item)))
                if len(started) == 2 * threads:
                    yield from results_of_first()
            while started:
                yield from results_of_first()
        finally:
            stopped.set()
            for queue, _ in started:  # a thread may wait for room, which it needs for one more result and the end
                with suppress(Empty):
                    while True:
                        queue.get_nowait()
