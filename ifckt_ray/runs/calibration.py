"""What counted frames have shown about a model: a correction of its total, and the range of its errors."""

from typing import TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

Counts = TypeVar("Counts", float, np.ndarray)


def spread(count: Counts) -> Counts:
    """Return the unit in which the error of a count is measured. Larger crowds have larger errors."""
    return (count + 1) ** 0.5


class Calibration(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    factor: float = Field(gt=0)
    """Every density is multiplied by this. It is 1 if the frames showed no clear bias."""
    margin: float = Field(ge=0)
    """The range is the count, plus or minus `margin` times the square root of one more than the count."""
    level: float = Field(gt=0, lt=1)
    """The share of true counts that lie within the range, for frames like those that were counted."""
    frames: int

    def range(self, count: float) -> tuple[float, float]:
        """Return the ends of the range around a corrected count."""
        reach = self.margin * spread(count)
        return max(0.0, count - reach), count + reach

    def describe(self, typical: float) -> str:
        low, high = self.range(typical)
        total = "They show no clear bias" if self.factor == 1 else f"Counts are multiplied by {self.factor:.3g}"
        return (
            f"Calibrated on {self.frames} frames. {total}. "
            f"A count of {typical:.1f} has the {100 * self.level:g}% range {low:.1f} to {high:.1f}."
        )
