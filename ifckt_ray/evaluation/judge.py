"""The interface of a user's own score, which takes the place of the label-free one."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from PIL import Image

from ifckt_ray.inference.counter import Counter


class JudgedFrame(NamedTuple):
    """One of the target frames on which a model is scored. It has no labels."""

    image: Image.Image
    name: str
    camera: str
    region: np.ndarray | None
    """A mask of the pixels that count, if the target has regions."""
    density: np.ndarray
    """The model's people in each cell, within the region."""
    teachers: np.ndarray
    """The teachers' people in the same cells."""
    counter: Counter
    """The model, to count other pictures with."""


class Judge(ABC):
    """Each worker makes its own, without arguments, for each model that it scores."""

    @abstractmethod
    def score(self, frame: JudgedFrame) -> float:
        """Return how badly the model counts this frame. Its score is the mean over the frames; lower is better."""
