"""What a counter says about one frame."""

from typing import NamedTuple

import numpy as np


class Estimate(NamedTuple):
    density: np.ndarray
    people: float
    """The sum of `density`."""
    range: tuple[float, float] | None
    """The ends of the count's error range. None if no labelled frames vouch for this camera."""
