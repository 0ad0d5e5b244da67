"""The frames that a page leaves out of its charts, because their status is not ok."""

from dataclasses import dataclass

from ifckt_ray.inference.page.timeline import Span
from ifckt_ray.inference.rows import Status


@dataclass
class Fault:
    frames: int
    first: float
    last: float


class Faults:
    """Those of one camera. It takes frames in any order."""

    def __init__(self) -> None:
        self.by_status: dict[Status, Fault] = {}

    def add(self, status: Status, frames: int, first: float, last: float) -> None:
        fault = self.by_status.setdefault(status, Fault(0, first, last))
        fault.frames, fault.first, fault.last = fault.frames + frames, min(fault.first, first), max(fault.last, last)

    def span(self) -> Span:
        return min(one.first for one in self.by_status.values()), max(one.last for one in self.by_status.values())
