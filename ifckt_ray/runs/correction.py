"""A correction of a model's count, and the range of its errors. Both hold only for counts like those that set them."""

from itertools import pairwise
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

Span = Annotated[list[Annotated[float, Field(ge=0)]], Field(min_length=2, max_length=2)]
"""The least and the greatest of a model's own counts on some labelled frames."""

FADE = 2
"""Beyond the span, a shift of n people fades out over this many times n. Above 1, more people still count more."""


def spread(count: Any) -> Any:
    """Return the unit in which the error of a count is measured. Larger crowds have larger errors."""
    return (count + 1) ** 0.5


class Correction(BaseModel):
    """Within `span`, a count becomes `factor` times itself, plus `offset`. Far outside, it stays as it is."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    factor: float = Field(1, ge=0)
    offset: float = 0
    span: Span | None = None
    """Without a span, as in version 4 of the model format, the factor applies to every count."""

    def corrected(self, count: Any) -> Any:
        """Correct a count, or an array of counts. It uses only operations that the export's `Value` has too."""
        if self.span is None:
            return self.factor * count
        knots = self._knots()
        corrected = (count - np.float64(knots[-1][0])).clip(0.0)
        for (x, y), (next_x, next_y) in pairwise(knots):
            corrected = corrected + (count - np.float64(x)).clip(0.0, next_x - x) * ((next_y - y) / (next_x - x))
        return corrected

    def applied(self, density: Any) -> Any:
        """Scale a density map, an array or a `Value`, so that it sums to the corrected count."""
        if self.span is None:
            return self.factor * density
        count = density.sum()
        return density * (self.corrected(count) / count.clip(1e-9))

    def plausible(self, count: float) -> tuple[float, float]:
        """Return the least and the most that a corrected count may stand for: itself, unless it is beyond the span.

        There, the frames show only on which side of the span the truth lies. So the range begins at the span's end. It
        reaches as far past the count as the count lies past that end, and further if the correction would go on.
        """
        if self.span is None:
            return count, count
        least, most = map(self._line, self.span)
        if least <= count <= most:
            return count, count
        raw, corrected = np.array(self._knots()).T
        continued = self._line(float(np.interp(count, corrected, raw)) + max(0.0, count - corrected[-1]))
        if count > most:
            return most, max(count, continued) + count - most
        return max(0.0, min(count, continued) + count - least), least

    def _line(self, count: float) -> float:
        return max(0.0, self.factor * count + self.offset)

    def _knots(self) -> list[tuple[float, float]]:
        """Return the corners of the correction, as pairs of a count and its corrected value. Zero stays zero."""
        assert self.span
        least, most = (max(end, 1e-3) for end in self.span)
        start, stop = (FADE * abs(self._line(end) - end) for end in (least, most))
        crossing = -self.offset / self.factor if self.factor else 0
        within = {count: self._line(count) for count in (least, crossing, most) if least <= count <= most}
        untouched = {count: count for count in (0.0, max(0.0, least - start), most + stop)}
        return sorted((untouched | within).items())


class Fit(Correction):
    """What the counted frames of one camera have shown: a correction, and the range of the errors that remain."""

    margin: float = Field(ge=0)
    """Within the span, the range is the count, plus or minus `margin` times the square root of one more than it."""
    level: float = Field(gt=0, lt=1)
    """The share of true counts that lie within the range, for frames like those that were counted."""
    frames: int

    def range(self, count: float) -> tuple[float, float]:
        """Return the ends of the range around a corrected count."""
        low, high = self.plausible(count)
        return max(0.0, low - self.margin * spread(low)), high + self.margin * spread(high)

    def describe(self, typical: float) -> str:
        """Describe the correction, and the range at a count of the uncorrected model."""
        changes = [f"are multiplied by {self.factor:.3g}"] if self.factor != 1 else []
        changes += [f"{'gain' if self.offset > 0 else 'lose'} {abs(self.offset):.1f} people"] if self.offset else []
        counts = "Counts from {:.1f} to {:.1f}".format(*self.span) if self.span else "Counts"
        total = f"{counts} {' and '.join(changes)}" if changes else "Counts stay as they are"
        count = float(self.corrected(np.clip(typical, self.span[0], self.span[1]) if self.span else typical))
        low, high = self.range(count)
        text = f"{total}. A count of {count:.1f} has the {100 * self.level:g}% range {low:.1f} to {high:.1f}."
        if self.span:
            text += " The range widens beyond corrected counts of {:.1f} to {:.1f}.".format(*map(self._line, self.span))
        return f"Calibrated on {self.frames} frames. {text}"
