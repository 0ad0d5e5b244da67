"""Target frames with the teachers' density maps, as training and the score read them."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ifckt_ray.config.schema import Data
from ifckt_ray.data.density import regridded
from ifckt_ray.data.shards import Images
from ifckt_ray.runs.arrays import Arrays, read_arrays
from ifckt_ray.runs.reference import Reference
from ifckt_ray.runs.results import Verdict
from ifckt_ray.runs.scales import Scales
from ifckt_ray.utils import Location, UserError


@dataclass(frozen=True, eq=False)
class PseudoLabelledImages(Images):
    file: Location
    """The result of the labelling stage. Each process reads it once, so a job that is sent to workers stays small."""

    def identity(self) -> list[object]:
        return [*super().identity(), self.file.name]

    def density(self, index: int) -> np.ndarray:
        """Return the people in each cell of a grid that covers the whole image."""
        return _stored(self.file)[map_name(self, index)][0]

    def lookalikes(self, index: int) -> np.ndarray:
        """Return the same for all that looks like people, rightly or not. There, a model has most to learn."""
        return _stored(self.file)[map_name(self, index)][1]

    def within_region(self, index: int) -> np.ndarray:
        """Return the teachers' map of an image, with nobody outside its region."""
        density, region = self.density(index), self.region(index)
        if region is None:
            return density
        mask = np.asarray(region.mask(self.image(index).size)) / 255
        return density * regridded(mask, density.shape) * density.size / mask.size


class PseudoLabels(NamedTuple):
    scales: Scales
    """The sizes at which the target's cameras are counted."""
    trained: PseudoLabelledImages
    """The frames that stage II learns from."""
    scored: PseudoLabelledImages
    """The frames on which a model is compared with the teachers."""
    verdict: Verdict
    max_size: int
    """The `data.max_size` for which the scales were chosen."""
    references: list[Reference]
    """What the target's cameras showed."""

    def scales_for(self, settings: Data) -> Scales:
        """Return the scales at which a job counts. A search's trial may have its own `data.max_size`."""
        max_size = self.scales.max_size if settings.max_size == self.max_size else settings.max_size
        return self.scales.model_copy(update={"max_size": max_size}).times(settings.rescale)

    def uncertainty(self) -> np.ndarray:
        """Return how far the counters disagree on each of the `trained` frames."""
        return _stored(self.trained.file)["uncertainty"]

    def seen(self) -> np.ndarray:
        """Return, for each of the `trained` frames, whether the teachers can see the people of its camera."""
        return _stored(self.trained.file)["seen"]


def map_name(images: Images, index: int) -> str:
    return "shard {}, row {}".format(*images.rows[index])


@lru_cache(maxsize=2)
def _stored(file: Location) -> Arrays:
    if (arrays := read_arrays(file)) is None:
        raise UserError(f"{file} was deleted or damaged while it was in use. Run the same command again.")
    return arrays
