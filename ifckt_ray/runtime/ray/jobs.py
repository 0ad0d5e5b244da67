"""Hands jobs from the driver, or from Tune's trials, to the groups of workers, and their outcomes back.

This module loads neither torch nor Ray Train, so the processes that need only it start quickly.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import ray
from ray import cloudpickle

from ifckt_ray.runs.checkpoints import Checkpoints
from ifckt_ray.runtime.ray.relay import Relay
from ifckt_ray.utils import IfcktError, TrainingError, Update
from ifckt_ray.utils.errors import OUT_OF_MEMORY
from ifckt_ray.utils.signals import Stopped

if TYPE_CHECKING:
    from ifckt_ray.engine.job import Job

POLL_SECONDS = 0.1
ATTEMPTS = 3
"""Crashes allowed without a new checkpoint. The loss of a node is no crash: spot nodes go at any time."""
MOST_LOSSES = 20
"""Lost nodes allowed without a new checkpoint. A job that fills its container's memory looks like one."""


class Failure(NamedTuple):
    """Why a group of workers ended."""

    text: str
    explained: IfcktError | None = None
    """An error that another attempt would meet again."""
    out_of_memory: bool = False
    nodes: frozenset[str] = frozenset()


Status = Literal["waiting", "running", "done"] | Failure


@dataclass
class JobQueue:
    """An actor on the driver's node. A group takes a job only once it runs, so one that lacks a node holds none up."""

    _tickets: "count[int]" = field(default_factory=count)
    _waiting: dict[int, bytes] = field(default_factory=dict)
    _running: dict[int, int] = field(default_factory=dict)
    """Each busy group's ticket."""
    _outcomes: dict[int, Status] = field(default_factory=dict)
    _nodes: dict[int, set[str]] = field(default_factory=dict)
    _controllers: dict[int, Any] = field(default_factory=dict)
    _served: set[int] = field(default_factory=set)
    _ended: set[int] = field(default_factory=set)

    def submit(self, job: bytes) -> int:
        self._waiting[ticket := next(self._tickets)] = job
        return ticket

    def status(self, ticket: int) -> Status:
        return "waiting" if ticket in self._waiting else self._outcomes.pop(ticket, "running")

    def withdraw(self, ticket: int) -> bool:
        """Remove a job, unless a group has taken it."""
        return self._waiting.pop(ticket, None) is not None

    def demand(self) -> int:
        return len(self._waiting) + len(self._running)

    def may_start(self, group: int, controller: Any) -> bool:
        """Note a group's controller. If no job is waiting any more, the group ends instead of waiting for a node."""
        self._controllers[group] = controller
        if not self._waiting:
            self._ended.add(group)
        return group not in self._ended

    def dismiss(self, groups: list[int]) -> list[Any]:
        """Give these groups no more jobs, and return the controllers that they have so far."""
        self._ended.update(groups)
        return [self._controllers.pop(group) for group in groups if group in self._controllers]

    def is_dismissed(self, group: int) -> bool:
        return group in self._ended

    def join(self, group: int, node: str) -> None:
        self._nodes.setdefault(group, set()).add(node)

    def take(self, group: int) -> bytes | None:
        if group in self._ended or not self._waiting:
            return None
        self._running[group] = ticket = min(self._waiting)
        self._served.add(group)
        return self._waiting.pop(ticket)

    def finish(self, group: int) -> None:
        if group in self._running:
            self._outcomes[self._running.pop(group)] = "done"

    def fail(self, group: int, failure: Failure) -> None:
        """Fail the group's job. A group that could not even start fails the next one, or it would start for ever."""
        if group not in self._served:
            self.take(group)
        self._ended.add(group)
        if group in self._running:
            self._outcomes[self._running.pop(group)] = failure._replace(nodes=frozenset(self._nodes.get(group, ())))


@dataclass(frozen=True)
class JobClient:
    queue: Any
    relay: Relay
    needs: str
    """The resources of one run, in words."""

    def train(self, job: "Job", prefix: str = "", meanwhile: Callable[[], None] = lambda: None) -> None:
        """Have a group train the job, and another go on if that one is lost. `prefix` starts each of its messages."""
        relay, crashes = Relay(self.relay.queue, prefix), list[tuple[object, frozenset[str]]]()
        while job.needs_workers():
            if relay.stopping():
                raise Stopped
            if (failure := self._attempt(job, relay, meanwhile)) is None:
                continue
            if failure.explained:
                raise failure.explained
            checkpoint = Checkpoints(job.folder.root).files()[:1]
            crashes.append((checkpoint, failure.nodes))
            # Ray may notice a lost node later than the workers do, so the earlier crashes are judged again.
            alive = {node["NodeID"] for node in ray.nodes() if node["Alive"]}
            on_live_nodes = [nodes <= alive for at, nodes in crashes if at == checkpoint]
            if sum(on_live_nodes) < ATTEMPTS and len(on_live_nodes) < MOST_LOSSES:
                relay.warn("A worker was lost. Going on from the last checkpoint.")
            elif failure.out_of_memory:
                raise TrainingError(OUT_OF_MEMORY)
            else:
                raise IfcktError(f"{failure.text}\nRun the same command again to resume.")

    def _attempt(self, job: "Job", relay: Relay, meanwhile: Callable[[], None]) -> Failure | None:
        ticket, since = ray.get(self.queue.submit.remote(cloudpickle.dumps((job, relay.prefix)))), time.monotonic()
        waited, task = 0, f"waiting for workers with {self.needs}, seconds"
        while (status := ray.get(self.queue.status.remote(ticket))) == "waiting":
            if relay.stopping() and ray.get(self.queue.withdraw.remote(ticket)):
                raise Stopped
            if waited := int(time.monotonic() - since):
                relay.show(Update(task, waited, None))
            time.sleep(POLL_SECONDS)
        if waited:
            relay.show(Update(task, waited, waited, minor=True))
        while status == "running":
            meanwhile()
            time.sleep(POLL_SECONDS)
            status = ray.get(self.queue.status.remote(ticket))
        return status if isinstance(status, Failure) else None
