"""The runtime of a rehearsal. It works in this process, and counts the processes that Ray would start."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from ifckt_ray.config import Config, StageId
from ifckt_ray.engine.job import Job
from ifckt_ray.engine.worker import run_worker
from ifckt_ray.runs.arrays import Arrays
from ifckt_ray.runs.checkpoints import Checkpoints
from ifckt_ray.runtime import Capacity
from ifckt_ray.runtime.cost.ledger import Amount, Ledger, typical
from ifckt_ray.runtime.cost.training import SCORING, RehearsedTrainer, RehearsedWorker, Timer
from ifckt_ray.runtime.local import LocalRuntime, stream_on_threads
from ifckt_ray.teaching.asking import Answerer, Question, Work
from ifckt_ray.teaching.scale import FRAMES_IN_ALL
from ifckt_ray.utils import IfcktError, Location

FRAMES = 3
"""The frames of each size on which a teacher is timed."""
TEACHERS, LABELLING, UNADAPTED = "training the teachers", "labelling", "the unadapted model"


class Rehearsal(LocalRuntime):
    def __init__(self, ledger: Ledger, capacity: Capacity, output: Location) -> None:
        super().__init__()
        self.ledger, self.real_capacity, self._output = ledger, capacity, output
        self.resumed: Location | None = None
        """The real output folder, if it holds this experiment already."""
        self.step_seconds: dict[StageId, float] = {}
        """Of the stages that the main model has trained. They are of all its workers together."""
        self.groups = self.pools = 0
        """How often Ray would start training workers, and workers that label."""
        self._warm = self._untrained_teachers = self._has_main = False

    def train(self, job: Job) -> None:
        name = TEACHERS if not job.scored else UNADAPTED if self._has_main and not job.cfg.adapts else None
        self._untrained_teachers |= name == TEACHERS
        self._has_main |= job.scored and job.cfg.adapts
        self.groups, self._warm = self.groups + (not self._warm), True
        timer = Timer(self.ledger, self.real_capacity, name, self._steps_done(job))
        with self._device(job.cfg) as device, self.ledger.part(name or SCORING):
            worker = RehearsedWorker(device, stream_on_threads, lambda _: None, lambda _: None, timer=timer)
            run_worker(job, worker, RehearsedTrainer)
        if failure := job.candidate.result().failure:
            raise IfcktError(f"The steps could not be timed. {failure}")
        if name is None:
            self.step_seconds |= timer.step_seconds

    def _steps_done(self, job: Job) -> int:
        if self.resumed is None:
            return 0
        real = Location.of(self.resumed.uri + job.folder.root.uri.removeprefix(self._output.uri))
        return Checkpoints(real).newest_step()

    def map(self, cfg: Config, work: Work, items: Sequence[Any]) -> Iterator[Any]:
        assert isinstance(work, Answerer)
        self.pools, self._warm = self.pools + 1, False
        with self._device(cfg) as device, self.ledger.part(LABELLING, min(self.real_capacity.labellers, len(items))):
            answers = self._answers(work, items, device)
        yield from answers

    def _answers(self, work: Answerer, questions: Sequence[Question], device: torch.device) -> list[Arrays]:
        """Answer a few questions of each kind, and repeat the last answer for the others.

        The few that choose the scale are all answered, since that decides the cost of everything after it. But an
        untrained counter finds more people at any larger size, so its first map stands for all: the scale then stays.
        """
        for_scale = len({one.teacher for one in questions}) == 1 and len(questions) <= 2 * FRAMES_IN_ALL
        timed, last, answers = defaultdict[object, list[Amount]](list), dict[object, Arrays](), list[Arrays]()
        for question in questions:
            kind = question.teacher, round(2 * math.log2(question.scale)), round(2 * math.log2(question.max_size))
            untrained = self._untrained_teachers and "density" in last.get(kind, {})
            if (answer := work.stored(question)) is not None:
                answers.append(answer)
            elif len(timed[kind]) < FRAMES or (for_scale and not untrained):
                with self.ledger.measure() as amount:
                    last[kind] = work(question, device)
                timed[kind].append(amount)
                answers.append(last[kind])
            else:
                self.ledger.add(typical(timed[kind]))
                answers.append(last[kind])
        repeats = for_scale and self._untrained_teachers and "density" in answers[0]
        return answers[:1] * len(answers) if repeats else answers
