"""A teacher that is a counter trained on the labelled source, one for each of `teacher.encoders`.

It is the warm-up of another config, so it is trained, resumed and cached by the same code as any counter.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import torch

from ifckt_ray.config import StageId
from ifckt_ray.engine.job import Job, SearchHooks
from ifckt_ray.engine.stage_cache import find_stage, stage_file
from ifckt_ray.engine.state import TrainState
from ifckt_ray.inference.engines.pytorch import TorchEngine
from ifckt_ray.inference.tiling import tiled
from ifckt_ray.model.initial import teacher_configs
from ifckt_ray.runs.checkpoints import Checkpoints
from ifckt_ray.runs.folder import RunFolder
from ifckt_ray.teaching.teacher import CameraFrames, Sighting, Teacher
from ifckt_ray.utils import TrainingError, log

TILE = 2048
"""A frame of the default size cap fits in one tile even when enlarged. The margins of tiles would cost time."""


class SourceCounter(Teacher):
    def __init__(self, job: Job) -> None:
        self._stage = stage_file(StageId.WARM_UP, job).name.removesuffix(".pt")
        folder = RunFolder(job.folder.root / "teachers" / self._stage)
        self._job = replace(job, folder=folder, candidate=folder, scored=False)

    @classmethod
    def of(cls, job: Job) -> list[Self]:
        hooks = SearchHooks(largest=job.hooks.largest or job.cfg)  # so that a GPU that is too small is found at once
        return [cls(replace(job, cfg=cfg, hooks=hooks)) for cfg in teacher_configs(job.cfg)]

    def key(self) -> object:
        return self._stage

    def train(self, train: Callable[[Job], None]) -> None:
        job, folder = self._job, self._job.folder
        if self._latest_state().get("step") != job.cfg.train.warmup_steps:
            log.info(f"Training the teacher on {job.cfg.model.encoder}")
            folder.remove_result()
            folder.claim(job.cfg, job.data.contents)
            train(job)
            if failure := folder.result().failure:
                raise TrainingError(f"The teacher on {job.cfg.model.encoder} failed. {failure}")
        self._weights = self._latest_state()["network"]

    def _latest_state(self) -> dict[str, Any]:
        stage = find_stage(StageId.WARM_UP, self._job, log.warning)
        return stage or Checkpoints(self._job.folder.root).newest(log.warning) or {}

    def load(self, device: torch.device) -> None:
        network = TrainState(self._job.cfg, device).network  # it has the encoder that training had, even a random one
        # The stage may be a counter's warm-up, which also holds a graph.
        network.load_trained({name: self._weights[name] for name in network.trained_weights()})
        self._engine = TorchEngine(network.eval())

    def look(self, camera: CameraFrames, frame: int) -> Sighting:
        spec = self._engine.spec.model_copy(update={"tile": TILE})
        return Sighting(density=tiled(self._engine.density, camera.pixels(frame), spec))
