"""The part of a model's spec that is applied around any engine: sizes, tiles and corrections. It needs no torch."""

from pydantic import Field

from ifckt_ray.config.schema import STRIDE
from ifckt_ray.runs.calibration import Calibration
from ifckt_ray.runs.correction import Correction, Span
from ifckt_ray.runs.reference import Reference
from ifckt_ray.runs.scales import Scales


class CountingSpec(Scales):
    closer_size: int | None = Field(None, ge=1)
    """A frame of an unknown camera that is larger than `max_size` is also counted at larger sizes, up to this."""
    light: bool = False
    """The network is small, and was trained not to mind how a frame is resized. So the fastest way may be taken."""
    gain: float = Field(1, gt=0)
    """Densities are multiplied by this, so that the total fits the labels of the target frames that trained it."""
    gain_span: Span | None = None
    """The counts of those frames. Beyond them, the gain fades out."""
    calibration: Calibration | None = None
    references: list[Reference] = Field(default_factory=list)
    """What each camera showed, for the status of its frames. Models of 0.1.0 and 0.2.0 have none."""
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
