"""Progress and warnings, from workers anywhere in the cluster to the driver's console."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

from ray.util.queue import Queue

from ifckt_ray.console import Show, Update, warn
from ifckt_ray.on_ray.cluster import this_node

SECONDS_BETWEEN_UPDATES = 0.5


@dataclass
class Relay:
    """The workers' end."""

    queue: Queue
    prefix: str = ""
    sent: float = 0

    def show(self, update: Update) -> None:
        if update.done == update.total or time.time() - self.sent >= SECONDS_BETWEEN_UPDATES:
            self.sent = time.time()
            self.queue.put(update._replace(task=self.prefix + update.task))

    def warn(self, message: str) -> None:
        self.queue.put(self.prefix + message)


@contextmanager
def relay_to(show: Show) -> Iterator[Relay]:
    queue = Queue(actor_options={"num_cpus": 0, "label_selector": this_node()})

    def display() -> None:
        while (message := queue.get()) is not None:
            warn(message) if isinstance(message, str) else show(message)

    with ThreadPoolExecutor(1) as thread:
        displaying = thread.submit(display)
        try:
            yield Relay(queue)
        finally:
            queue.put(None)
    queue.shutdown(force=True)
    displaying.result()
