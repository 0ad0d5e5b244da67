"""A worker and a trainer that take a few steps of each stage and count a few frames, and book the others."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import cycle, islice
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from ifckt_ray.config import StageId
from ifckt_ray.data.batches import Batches, Crops, WholeImages
from ifckt_ray.engine.distributed import Worker
from ifckt_ray.engine.gallery import PICTURES
from ifckt_ray.engine.job import Job, Milestone
from ifckt_ray.engine.loop import Trainer
from ifckt_ray.engine.stages import Stage
from ifckt_ray.runs.arrays import Arrays
from ifckt_ray.runtime import Capacity
from ifckt_ray.runtime.cost.ledger import Amount, Ledger, typical

T = TypeVar("T")

LEAST_STEPS, MOST_STEPS, ENOUGH_SECONDS = 3, 16, 2
"""A stage is timed for so many steps. Between the two numbers, it ends once they have taken these seconds."""
CROPS = 12
"""The crops of a domain whose storing is timed."""
FEATURES, SCORING = "stored features", "scoring and saving"


@dataclass
class Timer:
    """What a job's rehearsed worker and trainer share."""

    ledger: Ledger
    capacity: Capacity
    name: str | None
    """The part under which all of the job is booked. If None, each stage and the scoring are parts."""
    done: int
    """The step of the real job's newest checkpoint."""
    step_seconds: dict[StageId, float] = field(default_factory=dict)
    batches: Batches | None = None
    loads: list[Amount] = field(default_factory=list)
    passes: list[Amount] = field(default_factory=list)
    """These three are of the current stage."""


@dataclass(frozen=True, kw_only=True)
class RehearsedWorker(Worker):
    timer: Timer

    def batches(self, load: Callable[[int], Arrays], steps: range) -> Iterator[dict[str, Tensor]]:
        """Yield a few batches, and time loading and training apart. Stored crops are timed on one repeated batch."""
        assert isinstance(load, Batches)
        timer, stored = self.timer, bool(_stored_crops(load))
        timer.batches, timer.loads, timer.passes = load, [], []
        for taken, step in enumerate(steps[:MOST_STEPS], start=1):
            with timer.ledger.measure() as loading:
                batch = {name: torch.tensor(one).to(self.device) for name, one in load(0 if stored else step).items()}
            with timer.ledger.measure() as training:
                yield batch
            timer.loads.append(loading)
            timer.passes.append(training)
            if taken >= LEAST_STEPS and np.sum(timer.loads[1:] + timer.passes[1:], axis=0)[0] > ENOUGH_SECONDS:
                return

    def map_images(self, task: str, images: WholeImages, measure: Callable[[Arrays], T]) -> list[T]:
        """Measure the frames that the report shows anyway, and let them stand for all."""
        ledger, amounts, found = self.timer.ledger, [], []
        with ledger.part(self.timer.name or SCORING, self.timer.capacity.workers):
            for index in range(min(len(images), PICTURES)):
                with ledger.measure() as amount:
                    found.append(measure(images(index)))
                amounts.append(amount)
            if found:
                ledger.add(typical(amounts) * (len(images) - len(found)))
        return list(islice(cycle(found), len(images)))


class RehearsedTrainer(Trainer):
    def __init__(self, job: Job, worker: Worker) -> None:
        assert isinstance(worker, RehearsedWorker)
        super().__init__(job, worker)
        self._timer = worker.timer

    def train_stage(self, stage: Stage) -> Milestone | None:
        timer, ledger = self._timer, self._timer.ledger
        left = len(range(max(self.state.step, timer.done), stage.steps.stop))
        if left:
            with ledger.part(timer.name or stage.id.title, timer.capacity.workers):
                super().train_stage(stage)
                seconds = self._step_seconds()
                timer.step_seconds[stage.id] = seconds / timer.capacity.workers
                ledger.add(np.array([seconds * (left - len(timer.passes)), 0]))
            assert timer.batches is not None
            with ledger.part(FEATURES, timer.capacity.workers):
                for crops in _stored_crops(timer.batches):
                    self._book_storing(crops, left * timer.batches.batch_size)
        with ledger.part(timer.name or stage.id.title):
            self._skip_to_the_end(stage, left)
        return None

    def _step_seconds(self) -> float:
        """Loading runs beside training, as far as there are cores for both."""
        timer = self._timer
        load, train = typical(timer.loads)[0], np.median(timer.passes[1:] or timer.passes, axis=0)[0]
        threads = 1 if self.worker.device.type == "cuda" else timer.capacity.threads
        return float(max(train, (train * min(threads, timer.capacity.cores) + load) / timer.capacity.cores))

    @torch.no_grad()
    def _book_storing(self, crops: Crops, drawn: int) -> None:
        """Book the first use of each crop, which cuts and encodes it. An earlier stage or run may have done that."""
        assert crops.views is not None
        size, ledger, amounts = self.job.cfg.train.batch_size, self._timer.ledger, []
        if (unbooked := min(crops.views, drawn) - size - CROPS) <= 0:
            return
        for _ in ("for the first time", "again"):
            with ledger.measure() as amount:
                images = crops.batch(range(size, size + CROPS), self.job.cfg.seed)["images"]
                self.state.network.features(torch.tensor(images, device=self.worker.device))
            amounts.append(amount)
        if amounts[0][1]:
            ledger.add((amounts[0] - amounts[1]).clip(0) * unbooked / CROPS)

    def _skip_to_the_end(self, stage: Stage, left: int) -> None:
        """Store the stage as if it had ended, so that the jobs which would reuse it do."""
        on_the_way = (left - 1) // self.job.cfg.train.checkpoint_every
        if on_the_way > 0 and self.state.step in stage.steps[:-1]:
            self.state.step += 1
            with self._timer.ledger.measure() as saving:
                self.checkpoints.save()
            self._timer.ledger.add(saving * (on_the_way - 1, 0))
        self.state.step = stage.steps.stop
        self.checkpoints.save(ended=stage.id)


def _stored_crops(batches: Batches) -> list[Crops]:
    return [crops for crops in (batches.source, batches.target, batches.labelled) if crops and crops.views]
