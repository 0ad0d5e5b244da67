"""What the engine is fed: pure functions from a step's number to its batch.

Step t's global batch depends on the seed and on t alone, and each worker loads its own slots of it. So the
number of workers does not change what is trained on, and resuming needs nothing but the step.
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
"""``map``, in order, wherever the runtime does its loading: on threads, or on Ray Data."""

_SOURCE, _TARGET = 0, 1


@dataclass(frozen=True)
class Batches:
    """A worker's share of each step: `source_images` and `source_density`, `target_images` and `target_index`.

    `target_index` says which image a crop is from. A target has no labels to give.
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
        """Each image that fills some of the slots, decoded once, and its crops."""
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
    """Each `image` as a counter sees it, within the size cap, with its `region` and, if labelled, its `count`."""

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
