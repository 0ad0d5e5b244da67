"""What a teacher is: it gets a camera's whole frames, with their times, and gives density maps."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from PIL import Image

from ifckt_ray.config.schema import FROZEN_STRIDE
from ifckt_ray.data.images import cap_factor
from ifckt_ray.data.shards import Images
from ifckt_ray.engine.job import Job


@dataclass(frozen=True)
class CameraFrames:
    """All the frames of one camera of the target, in the order of their files. It has no labels."""

    frames: Images
    scale: float
    """The factor by which frames are enlarged, as far as `max_size` allows."""
    max_size: int

    def __len__(self) -> int:
        return len(self.frames)

    def pixels(self, frame: int) -> np.ndarray:
        """Return a whole frame [16H, 16W, 3], RGB in uint8, resized to a whole number of cells."""
        image = self.frames.image(frame)
        cells = np.multiply(image.size, cap_factor(image, self.max_size, self.scale) / FROZEN_STRIDE)
        width, height = FROZEN_STRIDE * np.maximum(1, (cells + 0.5).astype(int))
        return np.array(image.resize((width, height), Image.Resampling.BILINEAR))

    def time(self, frame: int) -> float | None:
        """Return when a frame was taken, in seconds, or None if that is not known. Only differences have a meaning."""
        return self.frames.time(frame)


class Teacher(ABC):
    """The driver makes and trains a teacher. Each process that labels frames then gets a copy, and loads it."""

    @classmethod
    @abstractmethod
    def of(cls, job: Job) -> Sequence[Self]:
        """Return the job's teachers of this kind. Do no work here: their labels may be stored already."""

    @abstractmethod
    def key(self) -> object:
        """Return all that decides the maps, besides the footage and the code. Its `repr` names the stored maps."""

    def train(self, train: Callable[[Job], None]) -> None:  # noqa: B027
        """Train, if there is anything to learn. `train` runs a job on the runtime's workers."""

    def load(self, device: torch.device) -> None:  # noqa: B027
        """Get ready to label frames on this device."""

    @abstractmethod
    def density(self, camera: CameraFrames, frame: int) -> np.ndarray:
        """Return the people in each cell of a grid [H, W] that covers the whole frame."""
