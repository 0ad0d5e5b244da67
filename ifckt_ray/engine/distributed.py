"""A worker's place among the others, and what its runtime provides."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from ifckt_ray.data.batches import Row, Stream, WholeImages
from ifckt_ray.utils import Update
from ifckt_ray.utils.console import Show
from ifckt_ray.utils.prefetch import prefetch
from ifckt_ray.utils.signals import Stopped

T = TypeVar("T")
# Newer releases of torch renamed it.
_RENAMED = "forward_sync_buffers" in inspect.signature(DistributedDataParallel).parameters
_NO_BUFFER_SYNC: dict[str, Any] = {"forward_sync_buffers" if _RENAMED else "broadcast_buffers": False}


@dataclass(frozen=True)
class Worker:
    """With `world_size` above 1, torch's default process group must be up."""

    device: torch.device
    stream: Stream
    on_progress: Show
    on_warning: Callable[[str], None]
    rank: int = 0
    world_size: int = 1
    stopping: Callable[[], bool] = lambda: False
    """Whether the driver wants the run saved and ended. Once true, it stays so."""

    @property
    def is_main(self) -> bool:
        """Only the leader writes and speaks."""
        return self.rank == 0

    def show(self, update: Update) -> None:
        if self.is_main:
            self.on_progress(update)

    def warn(self, message: str) -> None:
        if self.is_main:
            self.on_warning(message)

    def share(self, items: int) -> range:
        """Neighbours stay together, so that the crops of one image need one decoding."""
        return range(items * self.rank // self.world_size, items * (self.rank + 1) // self.world_size)

    def batches(self, load: Callable[[int], Row], steps: range) -> Iterator[dict[str, Tensor]]:
        """On the device. For a GPU a thread pins them ahead, so that the host never waits for a copy."""
        pins = self.device.type == "cuda"

        def tensors(row: Row) -> dict[str, Tensor]:
            return {name: torch.tensor(a).pin_memory() if pins else torch.tensor(a) for name, a in row.items()}

        rows = self.stream(load, steps)
        for batch in prefetch(tensors, rows, threads=1, ahead=2) if pins else map(tensors, rows):
            yield {name: tensor.to(self.device, non_blocking=True) for name, tensor in batch.items()}

    def parallel(self, module: nn.Module) -> nn.Module:
        """`module`, with its gradients averaged over the workers. No step reads a buffer that can differ."""
        return DistributedDataParallel(module, **_NO_BUFFER_SYNC) if self.world_size > 1 else module

    def mean(self, values: Tensor) -> Tensor:
        if self.world_size > 1:
            values = values.clone()
            dist.all_reduce(values)
        return values / self.world_size

    def all_agree(self, yes: bool) -> bool:
        return yes if self.world_size == 1 else not self.mean(torch.tensor(float(not yes), device=self.device))

    def stop_if_asked(self) -> None:
        """On all workers or on none."""
        if not self.all_agree(not self.stopping()):
            raise Stopped

    def broadcast_buffers(self, module: nn.Module) -> None:
        """Take the leader's buffers: batch-norm statistics, where they train, are each worker's own."""
        if self.world_size > 1:
            for buffer in module.buffers():
                dist.broadcast(buffer, src=0)

    def map_images(self, task: str, images: WholeImages, measure: Callable[[Row], T]) -> list[T]:
        """Measure every image once, sharing the work. All workers get the whole list, in order."""
        total = len(images.images)
        mine: list[T] = []
        for row in self.stream(images, self.share(total)):
            self.show(Update(task, len(mine) * self.world_size, total, minor=True))
            mine.append(measure(row))
            if self.stopping():
                break
        self.stop_if_asked()
        shares: list[Any] = [mine] * self.world_size
        if self.world_size > 1:
            dist.all_gather_object(shares, mine)
        self.show(Update(task, total, total, minor=True))
        return [measured for share in shares for measured in share]
