"""The user's own teachers, from `teacher.extra`. What they return is checked before it is stored."""

from collections.abc import Callable
from typing import Self

import numpy as np
import torch

from ifckt_ray.engine.job import Job
from ifckt_ray.runs.user_code import UserCode
from ifckt_ray.teaching.teacher import CameraFrames, Sighting, Teacher
from ifckt_ray.utils import UserError


class ExtraTeacher(Teacher):
    def __init__(self, code: UserCode, name: str, teacher: Teacher) -> None:
        self._code = code  # first, so that a worker has the teacher's module when it unpickles the teacher
        self._name, self._teacher = name, teacher
        self.gives_boxes, self.leads = teacher.gives_boxes, teacher.leads

    @classmethod
    def of(cls, job: Job) -> list[Self]:
        code = job.code
        with code.explained():
            return [cls(code, name, one) for name in job.cfg.teacher.extra for one in code.find(name).of(job)]

    def key(self) -> object:
        with self._code.explained():
            return self._code.identity(self._name), self._teacher.key()

    def train(self, train: Callable[[Job], None]) -> None:
        with self._code.explained():
            self._teacher.train(train)

    def load(self, device: torch.device) -> None:
        with self._code.explained():
            self._teacher.load(device)

    def look(self, camera: CameraFrames, frame: int) -> Sighting:
        with self._code.explained():
            seen = self._teacher.look(camera, frame)
        if not isinstance(seen, Sighting):
            raise UserError(f"teacher.extra: {self._name}.look must return a Sighting, not {type(seen).__name__}.")
        if self.gives_boxes and seen.boxes is None:
            seen = seen._replace(boxes=np.empty((0, 5)))
        return Sighting(**{name: self._checked(name, one) for name, one in seen._asdict().items() if one is not None})

    def _checked(self, name: str, given: object) -> np.ndarray:
        array = np.asarray(given.detach().cpu() if isinstance(given, torch.Tensor) else given, np.float32)
        if name == "boxes":
            array = array if array.size else array.reshape(0, 5)
            fits = array.shape[1:] == (5,) and (abs(array - 0.5) <= 1).all() and (array[:, 2:4] > array[:, :2]).all()
            form = "[n, 5]: left, top, right and bottom as fractions of the frame, and a confidence up to 1"
        else:
            fits = array.ndim == 2 and array.size > 0 and np.isfinite(array).all() and (array >= 0).all()
            form = "[H, W], finite and not negative"
        if not fits:
            found = f"the shape {list(array.shape)}" + (
                f", from {array.min():g} to {array.max():g}" if array.size else ""
            )
            raise UserError(f"teacher.extra: the {name} of {self._name} must be {form}. It has {found}.")
        return array.clip(0, 1) if name == "boxes" else array
