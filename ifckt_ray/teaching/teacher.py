"""What a teacher is: it gets a camera's whole frames, with their times, and says what it sees in one of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from PIL import Image

from ifckt_ray.config.schema import FROZEN_STRIDE
from ifckt_ray.data.images import cap_factor
from ifckt_ray.data.shards import Images
from ifckt_ray.engine.job import Job


class Sighting(NamedTuple):
    """What one teacher sees in one frame. It leaves out what it cannot tell.

    A map is [H, W], on any grid that covers the whole frame.
    """

    density: np.ndarray | None = None
    """The people in each cell."""
    boxes: np.ndarray | None = None
    """[n, 5]: the left, top, right and bottom of each person, as fractions of the frame, and a confidence."""
    same_for_hours: np.ndarray | None = None
    """How surely each cell looked the same hours earlier or later, from 0 to 1."""
    same_for_minutes: np.ndarray | None = None
    """The same, half an hour earlier or later."""
    same_throughout: np.ndarray | None = None
    """The same, for most of the footage, however short that is."""


@dataclass(frozen=True, eq=False)
class CameraFrames:
    """All the frames of one camera of the target, in the order of their files. It has no labels."""

    frames: Images
    scale: float
    """The factor by which frames are resized, within `max_size`."""
    max_size: int

    def __len__(self) -> int:
        return len(self.frames)

    def size(self, image: Image.Image) -> tuple[int, int]:
        """Return the width and height at which a frame is counted. They are whole numbers of cells."""
        cells = np.multiply(image.size, cap_factor(image, self.max_size, self.scale) / FROZEN_STRIDE)
        width, height = FROZEN_STRIDE * np.maximum(1, (cells + 0.5).astype(int))
        return int(width), int(height)

    def pixels(self, frame: int) -> np.ndarray:
        """Return a whole frame at that size, [16H, 16W, 3], RGB in uint8."""
        image = self.frames.image(frame)
        return np.array(image.resize(self.size(image), Image.Resampling.BILINEAR))

    def time(self, frame: int) -> float | None:
        """Return when a frame was taken, in seconds, or None if that is not known. Only differences have a meaning."""
        return self.frames.time(frame)


class Teacher(ABC):
    """The driver makes and trains a teacher. Each process that labels frames then gets a copy, and loads it."""

    gives_boxes: bool = False
    """The boxes of such a teacher tell how large a camera's people are."""
    leads: bool = False
    """Whether a user's teacher comes before ours. The first density says where people are; others may only raise it."""

    @classmethod
    def of(cls, job: Job) -> Sequence[Self]:
        """Return the job's teachers of this kind. Do no work here: their labels may be stored already."""
        return [cls()]

    def key(self) -> object:
        """Return all that decides what it sees, besides the footage and the code. Its `repr` names stored results."""
        return type(self).__qualname__

    def train(self, train: Callable[[Job], None]) -> None:  # noqa: B027
        """Train, if there is anything to learn. `train` runs a job on the runtime's workers."""

    def load(self, device: torch.device) -> None:  # noqa: B027
        """Get ready to label frames on this device."""

    @abstractmethod
    def look(self, camera: CameraFrames, frame: int) -> Sighting:
        """Say what is in one of the camera's frames."""
