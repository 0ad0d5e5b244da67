"""What ``--dry-run`` expects a run or a search to cost."""

from pydantic import BaseModel


class CostPart(BaseModel):
    name: str
    minutes: float
    disk_gb: float


class Cost(BaseModel):
    """The figures are None if this machine cannot time the work. `note` then says why."""

    minutes: float | None = None
    memory_gb: float | None = None
    """The peak of all the processes together."""
    gpu_gb: float | None = None
    """The peak of one worker's tensors. None without a GPU."""
    disk_gb: float | None = None
    """What is added to the output folder and the cache."""
    parts: list[CostPart] = []
    note: str = ""
