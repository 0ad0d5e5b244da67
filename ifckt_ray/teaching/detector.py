"""A person detector as a teacher. It learnt what a person is from other photos than the source's."""

import math
from itertools import product
from pathlib import Path
from typing import Self

import numpy as np
import torch

from ifckt_ray.engine.job import Job
from ifckt_ray.model.detector import PIXELS, PersonDetector, detector_folder
from ifckt_ray.runs.arrays import digest
from ifckt_ray.teaching.boxes import heads, without_repeats
from ifckt_ray.teaching.teacher import CameraFrames, Sighting, Teacher

OVERLAP = 0.2
"""Neighbouring tiles share this part of a tile's own side on each side of their border, so that nobody is cut."""
_MODEL_FILES = (".safetensors", ".bin", ".json")


class Detector(Teacher):
    gives_boxes = True

    def __init__(self, name: str, tile_area: float) -> None:
        self._name, self._tile_area = name, tile_area

    @classmethod
    def of(cls, job: Job) -> list[Self]:
        """Beside counters, it is needed only for the larger people, so it takes a quarter as many tiles."""
        name = job.cfg.teacher.detector
        return [cls(name, PIXELS if job.data.source is None else 4 * PIXELS)] if name else []

    def key(self) -> object:
        files = sorted(file for file in Path(detector_folder(self._name)).iterdir() if file.suffix in _MODEL_FILES)
        return digest(*(np.fromfile(file, np.uint8) for file in files)), self._tile_area

    def load(self, device: torch.device) -> None:
        self._detect = PersonDetector(self._name, device)

    def look(self, camera: CameraFrames, frame: int) -> Sighting:
        image = camera.frames.image(frame)
        tiles = max(1, round(math.sqrt(math.prod(camera.size(image)) / self._tile_area)))
        found = []
        for tile in product(range(tiles), repeat=2):
            start, stop = ((np.add(tile, [[-OVERLAP], [1 + OVERLAP]]) / tiles).clip(0, 1) * image.size).round()
            boxes = self._detect(image.crop((*start, *stop)))
            boxes[:, :4] = (np.tile(start, 2) + boxes[:, :4] * np.tile(stop - start, 2)) / np.tile(image.size, 2)
            # A person belongs to the tile that holds their head.
            owners = (heads(boxes, image.size[::-1]) / image.size * tiles).astype(int).clip(max=tiles - 1)
            found.append(boxes[(owners == tile).all(1)])
        return Sighting(boxes=without_repeats(np.concatenate(found)))
