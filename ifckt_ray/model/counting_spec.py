"""The part of a model's spec that is applied around any engine: sizes, tiles and corrections. It needs no torch."""

from pydantic import BaseModel, ConfigDict, Field

from ifckt_ray.config.schema import STRIDE
from ifckt_ray.runs.calibration import Calibration
from ifckt_ray.runs.correction import Correction, Span


class CountingSpec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    max_size: int = Field(ge=1)
    scale: float = Field(1, ge=1, le=8)
    """Images are enlarged by this factor, or as far as `max_size` allows."""
    gain: float = Field(1, gt=0)
    """Densities are multiplied by this, so that the total fits the labelled target frames that trained it."""
    gain_span: Span | None = None
    """The counts of those frames. Beyond them, the gain fades out."""
    calibration: Calibration | None = None
    tile: int = Field(1024, ge=STRIDE, multiple_of=STRIDE)
    tile_margin: int = Field(256, ge=0, multiple_of=STRIDE)
    """Pixels of context around a tile. It and `tile` are multiples of the coarsest scale, to keep that grid aligned."""

    @property
    def gain_correction(self) -> Correction:
        return Correction(factor=self.gain, span=self.gain_span)

    @property
    def stride(self) -> int:
        """Pixels to a cell of the model's own maps."""
        return STRIDE
