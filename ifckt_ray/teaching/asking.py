"""Gets the teachers' maps of frames. The runtime spreads the work, and each map is stored as soon as it is made."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch

from ifckt_ray.config import Config
from ifckt_ray.data.shards import Images
from ifckt_ray.engine.job import Job
from ifckt_ray.runs.arrays import ArrayStore
from ifckt_ray.runs.code_version import code_version
from ifckt_ray.teaching.teacher import CameraFrames, Teacher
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
    """Asks one teacher for its map of one frame of the target."""

    teacher: int
    frame: int
    scale: float
    max_size: int


class Asker:
    def __init__(self, teachers: Sequence[Teacher], job: Job, workers: Workers) -> None:
        self.teachers, self._cfg, self._workers = teachers, job.cfg, workers
        store = job.cache.arrays.within(job.data.footage_digest)
        self._answer, self._trained = _Answerer(teachers, job.data.target, store), False

    def __call__(self, task: str, questions: Sequence[Question]) -> dict[Question, np.ndarray]:
        if not self._trained:
            for teacher in self.teachers:
                teacher.train(self._workers.train)
            self._trained = True
        maps, unique = {}, list(dict.fromkeys(questions))
        with progress() as show:
            for density, question in zip(self._workers.map(self._cfg, self._answer, unique), unique, strict=True):
                if not np.isfinite(density).all():
                    raise TrainingError(f"A teacher's counts are not finite. Set train.precision=fp32 {NEW_SETTINGS}.")
                maps[question] = density
                show(Update(task, len(maps), len(unique)))
        return maps


def identity(teacher: Teacher) -> object:
    """Return all that decides a teacher's maps of some footage, with its code."""
    return teacher.key(), code_version(type(teacher).__module__)


class _Answerer:
    """Answers questions in a process that labels frames. It loads a teacher only if one of its maps is not stored."""

    def __init__(self, teachers: Sequence[Teacher], target: Images, store: ArrayStore) -> None:
        self._teachers, self._target, self._loaded = teachers, target, set[int]()
        self._stores = [store.within("a teacher's map", identity(teacher)) for teacher in teachers]

    def __call__(self, question: Question, device: torch.device) -> np.ndarray:
        teacher, cameras = self._teachers[question.teacher], self._target.cameras

        def compute() -> dict[str, np.ndarray]:
            if question.teacher not in self._loaded:
                teacher.load(device)
                self._loaded.add(question.teacher)
            own = np.flatnonzero(cameras == cameras[question.frame])
            camera = CameraFrames(self._target.subset(own), question.scale, question.max_size)
            return {"map": teacher.density(camera, int(own.searchsorted(question.frame)))}

        return self._stores[question.teacher].get(question[1:], compute)["map"]
