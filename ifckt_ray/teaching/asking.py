"""Asks the teachers about frames. The runtime spreads the work, and each answer is stored as soon as it is made."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch

from ifckt_ray.config import Config
from ifckt_ray.data.shards import Images
from ifckt_ray.engine.job import Job
from ifckt_ray.runs.arrays import Arrays, ArrayStore
from ifckt_ray.runs.code_version import code_version
from ifckt_ray.teaching.cameras import TargetCamera
from ifckt_ray.teaching.teacher import CameraFrames, Sighting, Teacher
from ifckt_ray.utils import TrainingError, Update, progress
from ifckt_ray.utils.errors import NEW_SETTINGS

Work = Callable[[Any, torch.device], Any]


class Workers(Protocol):
    """The part of a runtime that teaching needs."""

    def train(self, job: Job) -> None:
        """Call `run_worker` on every rank, and return when the job has its result."""

    def map(self, cfg: Config, work: Work, items: Sequence[Any]) -> Iterator[Any]:
        """Yield `work(item, device)` for each item, in order. A process keeps its copy of `work` for all its items."""


class Question(NamedTuple):
    """Asks one teacher what it sees in one frame of the target."""

    teacher: int
    frame: int
    scale: float
    max_size: int


class Asker:
    def __init__(self, teachers: Sequence[Teacher], cameras: list[TargetCamera], job: Job, workers: Workers) -> None:
        self.teachers, self._cfg, self._workers = teachers, job.cfg, workers
        store = job.cache.arrays.within(job.data.footage_digest)
        self._answer = Answerer(teachers, job.data.target, [camera.places for camera in cameras], store)
        self._trained = False

    def __call__(self, task: str, questions: Sequence[Question]) -> dict[Question, Sighting]:
        answers, unique = dict[Question, Sighting](), list(dict.fromkeys(questions))
        if not unique:
            return answers
        if not self._trained:
            for teacher in self.teachers:
                teacher.train(self._workers.train)
            self._trained = True
        with progress() as show:
            for arrays, question in zip(self._workers.map(self._cfg, self._answer, unique), unique, strict=True):
                if not all(np.isfinite(array).all() for array in arrays.values()):
                    raise TrainingError(f"A teacher's counts are not finite. Set train.precision=fp32 {NEW_SETTINGS}.")
                answers[question] = Sighting(**arrays)
                show(Update(task, len(answers), len(unique)))
        return answers


def identity(teacher: Teacher) -> object:
    """Return all that decides what a teacher sees in some footage, with its code."""
    return teacher.key(), code_version(type(teacher).__module__)


class Answerer:
    """Answers questions in a process that labels frames. It loads a teacher only if an answer is not stored."""

    def __init__(
        self, teachers: Sequence[Teacher], target: Images, cameras: list[np.ndarray], store: ArrayStore
    ) -> None:
        self._teachers, self._target, self._cameras, self._loaded = teachers, target, cameras, set[int]()
        self._stores = [store.within("a teacher's sighting", identity(teacher)) for teacher in teachers]
        self._frames: dict[tuple[int, float, int], CameraFrames] = {}

    def __call__(self, question: Question, device: torch.device) -> Arrays:
        teacher = self._teachers[question.teacher]

        def compute() -> Arrays:
            if question.teacher not in self._loaded:
                teacher.load(device)
                self._loaded.add(question.teacher)
            number, own = next((n, places) for n, places in enumerate(self._cameras) if question.frame in places)
            camera = CameraFrames(self._target.subset(own), question.scale, question.max_size)
            # A teacher gets the same object for each frame of a camera, so that it can keep what it has worked out.
            camera = self._frames.setdefault((number, question.scale, question.max_size), camera)
            sighting = teacher.look(camera, int(own.searchsorted(question.frame)))
            return {name: array for name, array in sighting._asdict().items() if array is not None}

        return self._stores[question.teacher].get(question[1:], compute)

    def stored(self, question: Question) -> Arrays | None:
        def missing() -> Arrays:
            raise LookupError

        with suppress(LookupError):
            return self._stores[question.teacher].get(question[1:], missing)
        return None
