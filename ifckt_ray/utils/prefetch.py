"""Runs a function on threads and yields the results in order, with bounded prefetching."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

MAX_THREADS = 8


def prefetch(function: Callable[[T], R], items: Iterable[T], threads: int, ahead: int) -> Iterator[R]:
    """Map `function` over `items` on threads, in order, at most `ahead` items beyond the one in use."""
    pending: deque[Future[R]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def parallel_map(function: Callable[[T], R], items: Iterable[T], share: float = 1) -> Iterator[R]:
    threads = max(1, min(MAX_THREADS, int(share * (os.cpu_count() or 1))))
    return prefetch(function, items, threads, ahead=2 * threads)
