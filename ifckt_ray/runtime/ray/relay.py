"""Carries progress and warnings from workers on any node to the driver, and stop requests back to the workers."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import RayActorError

from ifckt_ray.runtime.ray.visits import this_node
from ifckt_ray.utils import Update, log, progress
from ifckt_ray.utils.console import Show
from ifckt_ray.utils.signals import StopRequest

SECONDS_BETWEEN_CALLS = 0.5


class _MessageQueue:
    def __init__(self) -> None:
        self._messages: list[Update | str] = []
        self._stopping = False

    def post(self, message: Update | str) -> None:
        self._messages.append(message)

    def stopping(self) -> bool:
        return self._stopping

    def collect(self, stopping: bool) -> list[Update | str]:
        messages, self._messages, self._stopping = self._messages, [], stopping
        return messages


@dataclass
class Relay:
    """A handle of the message queue. `prefix` starts each message."""

    queue: Any
    prefix: str = ""
    confirm: Callable[[], None] | None = None
    """Called whenever `stopping` has asked the driver. It raises an error if the caller must end without saving."""
    _sent: float = 0
    _asked: float = 0
    _stopping: bool = False

    def show(self, update: Update) -> None:
        if update.done == update.total or time.time() - self._sent >= SECONDS_BETWEEN_CALLS:
            self._sent = time.time()
            self._post(update._replace(task=self.prefix + update.task))

    def warn(self, message: str) -> None:
        self._post(self.prefix + message)

    def stopping(self) -> bool:
        """Return whether the driver has asked to stop, or has stopped listening."""
        if not self._stopping and time.time() - self._asked >= SECONDS_BETWEEN_CALLS:
            self._asked, self._stopping = time.time(), True
            with suppress(RayActorError):
                self._stopping = ray.get(self.queue.stopping.remote())
            if self.confirm:
                self.confirm()
        return self._stopping

    @contextmanager
    def displayed(self, stop: StopRequest) -> Iterator[None]:
        """In the driver: show the messages, and pass a stop request on, until the block ends."""
        ended = threading.Event()

        def display(show: Show) -> None:
            last = False
            while not last:
                last = ended.wait(SECONDS_BETWEEN_CALLS)
                for message in ray.get(self.queue.collect.remote(stop.asked())):
                    log.warning(message) if isinstance(message, str) else show(message)

        with progress() as show, ThreadPoolExecutor(1) as thread:
            displaying = thread.submit(display, show)
            try:
                yield
            finally:
                ended.set()
        displaying.result()

    def _post(self, message: Update | str) -> None:
        with suppress(RayActorError):
            ray.get(self.queue.post.remote(message))


@contextmanager
def open_relay() -> Iterator[Relay]:
    queue: Any = ray.remote(_MessageQueue).options(num_cpus=0, label_selector=this_node()).remote()
    try:
        yield Relay(queue)
    finally:
        ray.kill(queue)
