"""The engine's input: pure functions from a step number to its batch.

The global batch of step t depends only on the seed and on t, and each worker loads its own slots of it. So the
number of workers does not change the training data, and resuming needs only the step.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

import numpy as np
from PIL import Image

from ifckt_ray.config.schema import Data
from ifckt_ray.data.augment import View, blank_outside
from ifckt_ray.data.images import cap_factor, resized
from ifckt_ray.data.shards import Images, LabelledImages

Row = dict[str, np.ndarray]
Stream = Callable[[Callable[[int], Row], range], Iterator[Row]]
"""An ordered ``map`` that the runtime provides. It loads rows on threads or on Ray Data."""

_SOURCE, _TARGET = 0, 1


@dataclass(frozen=True)
class Batches:
    """Load a worker's part of a batch: `source_images`, `source_density`, `target_images` and `target_index`.

    `target_index` is the index of the image that each target crop comes from. Target labels are never loaded.
    """

    source: LabelledImages
    target: Images | None
    settings: Data
    seed: int
    batch_size: int
    slots: range
    sharp_target: bool = False

    def __call__(self, step: int) -> Row:
        crops: list[np.ndarray] = []
        densities: list[np.ndarray] = []
        for index, image, views in self._views(_SOURCE, self.source, step):
            points, region = self.source.points(index), self.source.region(index)
            seen = image if region is None else blank_outside(image, region)
            crops += [view.pixels(seen) for view in views]
            densities += [view.density(points, self.settings.sigma)[None] for view in views]
        batch = {"source_images": np.stack(crops), "source_density": np.stack(densities)}
        return batch if self.target is None else batch | self._target(self.target, step)

    def _target(self, target: Images, step: int) -> Row:
        crops: list[np.ndarray] = []
        indices: list[int] = []
        for index, image, views in self._views(_TARGET, target, step):
            crops += [view.pixels(image) for view in views]
            indices += [index] * len(views)
        return {"target_images": np.stack(crops), "target_index": np.array(indices)}

    def _views(self, domain: int, images: Images, step: int) -> Iterator[tuple[int, Image.Image, list[View]]]:
        """Yield the index, image and crops of each image that fills some of this worker's slots. Decode it once."""
        each, evenly = self.settings.crops_per_image, domain == _TARGET
        sharp = evenly and self.sharp_target
        places = (divmod(step * self.batch_size + slot, each * len(images)) for slot in self.slots)
        for (epoch, turn), group in groupby(places, lambda place: (place[0], place[1] // each)):
            index = int(_order(self.seed, domain, epoch, len(images))[turn])
            image = images.image(index)
            generators = (np.random.default_rng([self.seed, domain, epoch, place + 1]) for _, place in group)
            yield index, image, [View.draw(image, self.settings, rng, evenly, sharp) for rng in generators]


@lru_cache(maxsize=8)
def _order(seed: int, domain: int, epoch: int, images: int) -> np.ndarray:
    return np.random.default_rng([seed, domain, epoch]).permutation(images)


@dataclass(frozen=True)
class WholeImages:
    """Load a whole `image` within the size cap, with its `region` mask and, if it is labelled, its `count`."""

    images: Images
    max_size: int

    def __call__(self, index: int) -> Row:
        image = self.images.image(index)
        row = {"image": np.asarray(resized(image, cap_factor(image, self.max_size)))}
        if isinstance(self.images, LabelledImages):
            row["count"] = np.array([self.images.count(index)])
        if self.images.has_regions:
            region, size = self.images.region(index), row["image"].shape[1::-1]
            row["region"] = np.ones(size[::-1], bool) if region is None else np.asarray(region.mask(size)) >= 128
        return row
