"""One data-parallel worker: its rank, its device, its data stream and its collective operations."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from ifckt_ray.data.batches import Loader, WholeImages
from ifckt_ray.runs.arrays import Arrays
from ifckt_ray.utils import Update
from ifckt_ray.utils.console import Show
from ifckt_ray.utils.prefetch import prefetch
from ifckt_ray.utils.signals import Stopped

T = TypeVar("T")
# Newer releases of torch call DDP's `broadcast_buffers` option `forward_sync_buffers`.
_HAS_NEW_NAME = "forward_sync_buffers" in inspect.signature(DistributedDataParallel).parameters
_NO_BUFFER_SYNC: dict[str, Any] = {"forward_sync_buffers" if _HAS_NEW_NAME else "broadcast_buffers": False}


@dataclass(frozen=True)
class Worker:
    """One rank of a job. If `world_size` is above 1, torch's default process group must be initialised."""

    device: torch.device
    stream: Loader
    on_progress: Show
    on_warning: Callable[[str], None]
    rank: int = 0
    world_size: int = 1
    stopping: Callable[[], bool] = lambda: False
    """Returns whether the driver has asked to save and stop. Once true, it stays true."""

    @property
    def is_main(self) -> bool:
        """Whether this is the main rank, the only one that writes files and shows messages."""
        return self.rank == 0

    def show(self, update: Update) -> None:
        if self.is_main:
            self.on_progress(update)

    def warn(self, message: str) -> None:
        if self.is_main:
            self.on_warning(message)

    def share(self, items: int) -> range:
        """Return this rank's part of `items`. It is contiguous, so that an image is decoded once for its crops."""
        return range(items * self.rank // self.world_size, items * (self.rank + 1) // self.world_size)

    def batches(self, load: Callable[[int], Arrays], steps: range) -> Iterator[dict[str, Tensor]]:
        """Yield the batches on the device. For a GPU, a thread pins them ahead, so the host never waits for a copy."""
        pins = self.device.type == "cuda"

        def tensors(row: Arrays) -> dict[str, Tensor]:
            return {name: torch.tensor(a).pin_memory() if pins else torch.tensor(a) for name, a in row.items()}

        rows = self.stream(load, steps)
        for batch in prefetch(tensors, rows, threads=1, ahead=2) if pins else map(tensors, rows):
            yield {name: tensor.to(self.device, non_blocking=True) for name, tensor in batch.items()}

    def accumulating(self, module: nn.Module) -> AbstractContextManager[None]:
        """Return a context in which a backward pass through `parallel`'s module adds gradients, and sends none."""
        return module.no_sync() if isinstance(module, DistributedDataParallel) else nullcontext()

    def parallel(self, module: nn.Module) -> nn.Module:
        """Wrap `module` in DDP if there are several ranks. Buffers are not synced: no step reads one that differs."""
        return DistributedDataParallel(module, **_NO_BUFFER_SYNC) if self.world_size > 1 else module

    def mean(self, values: Tensor) -> Tensor:
        if self.world_size > 1:
            values = values.clone()
            dist.all_reduce(values)
        return values / self.world_size

    def all_agree(self, yes: bool) -> bool:
        return yes if self.world_size == 1 else not self.mean(torch.tensor(float(not yes), device=self.device))

    def stop_if_asked(self) -> None:
        """Raise `Stopped` on every rank if any rank has been asked to stop."""
        if not self.all_agree(not self.stopping()):
            raise Stopped

    def broadcast_buffers(self, module: nn.Module) -> None:
        """Copy the main rank's buffers to all ranks, since each rank updates its own batch-norm statistics."""
        if self.world_size > 1:
            for buffer in module.buffers():
                dist.broadcast(buffer, src=0)

    def map_images(self, task: str, images: WholeImages, measure: Callable[[Arrays], T]) -> list[T]:
        """Call `measure` once on each image, split over the ranks. Return the whole list, in order, on every rank."""
        total, mine = len(images), list[T]()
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
