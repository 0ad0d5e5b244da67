"""The engine's input: pure functions from a step number to its batch.

The global batch of step t depends only on the seed and on t, and each worker loads its own slots of it. So the
number of workers does not change the training data, and resuming needs only the step.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby

import numpy as np
from PIL import Image

from ifckt_ray.config.schema import STRIDE, Data
from ifckt_ray.data.augment import View, blank_outside
from ifckt_ray.data.images import cap_factor, fingerprint, resized
from ifckt_ray.data.pseudo_labelled import PseudoLabelledImages
from ifckt_ray.data.shards import Images, LabelledImages
from ifckt_ray.runs.arrays import NO_STORE, Arrays, ArrayStore
from ifckt_ray.runs.scales import Scales

Loader = Callable[[Callable[[int], Arrays], range], Iterator[Arrays]]
"""An ordered ``map`` that the runtime provides. It loads rows on threads or on Ray Data."""

_SOURCE, _TARGET, _LABELLED_TARGET = 0, 1, 2
VIEWS_PER_LABELLED_FRAME = 24
SOURCE_VIEWS_PER_TARGET_VIEW = 3


@dataclass(frozen=True)
class Crops:
    """The crops of one domain. A crop has `images`, its `density` if that is known, and a target's has an `index`."""

    images: Images
    settings: Data
    stride: int = STRIDE
    scales: Scales | None = None
    """The cameras' scales, if their crops are to look as their frames will when they are counted."""
    store: ArrayStore = NO_STORE

    @property
    def domain(self) -> int:
        return _SOURCE if isinstance(self.images, LabelledImages) else _TARGET

    @property
    def views(self) -> int | None:
        """The number of different crops; None if each is new."""
        views = self.settings.views
        return views if self.domain == _SOURCE else target_views(views)

    def __call__(self, number: int) -> Arrays:
        """Load one of the numbered crops. They take the images in turn, and are the same for every seed."""

        def load() -> Arrays:
            index = int(_order(0, self.domain, 0, len(self.images))[number % len(self.images)])
            return self._cut(index, [np.random.default_rng([self.domain, *self._seed(number, index)])])[0]

        return self._own_store.get(number, load)

    @cached_property
    def _own_store(self) -> ArrayStore:
        drawn = self.settings.model_dump(exclude={"views", "crops_per_image", "fps"})
        return self.store.within("crops", *self.images.identity(), self.domain, drawn, self.stride, self.scales)

    def batch(self, places: Sequence[int], seed: int) -> Arrays:
        """Stack the crops at these places of the endless, shuffled sequence that `seed` gives."""
        if views := self.views:
            rows = [self(int(_order(seed, self.domain, at // views, views)[at % views])) for at in places]
        else:
            rows = list(self._new(places, seed))
        return {name: np.stack([row[name] for row in rows]) for name in rows[0]}

    def _seed(self, number: int, index: int) -> list[int]:
        return [number]

    def _new(self, places: Sequence[int], seed: int) -> Iterator[Arrays]:
        each, count = self.settings.crops_per_image, len(self.images)
        within_epoch = (divmod(place, each * count) for place in places)
        cuts = []
        for (epoch, turn), group in groupby(within_epoch, lambda place: (place[0], place[1] // each)):
            generators = [np.random.default_rng([seed, self.domain, epoch, place + 1]) for _, place in group]
            cuts.append((int(_order(seed, self.domain, epoch, count)[turn]), generators))
        self.images.fetch(index for index, _ in cuts)
        for index, generators in cuts:
            yield from self._cut(index, generators)

    def _cut(self, index: int, generators: Sequence[np.random.Generator]) -> list[Arrays]:
        """Decode an image once, and cut a crop for each generator."""
        image, images = self.images.image(index), self.images
        views = [self._view(image, index, rng) for rng in generators]
        if not isinstance(images, LabelledImages):
            rows = [{"images": view.pixels(image), "index": np.array([index])} for view in views]
            if isinstance(images, PseudoLabelledImages):
                for row, view in zip(rows, views, strict=True):
                    row["density"] = view.cropped(images.density(index), image, self.stride)[None]
            return rows
        points, region, sigma = images.points(index), images.region(index), self.settings.sigma
        seen = image if region is None else blank_outside(image, region)
        return [
            {"images": view.pixels(seen), "density": view.density(points, sigma, self.stride)[None]} for view in views
        ]

    def _view(self, image: Image.Image, index: int, rng: np.random.Generator) -> View:
        if self.scales is None:
            return View.draw(image, self.settings, rng, evenly=self.domain != _SOURCE)
        scale = self.scales.scale_of(image, self.images.cameras[index]) or self.scales.scale
        wanted = self.images.lookalikes(index) if isinstance(self.images, PseudoLabelledImages) else None
        if isinstance(self.images, LabelledImages):
            across, down = (self.images.points(index) / image.size).T
            wanted = np.histogram2d(down, across, bins=32, range=[(0, 1), (0, 1)])[0]
        return View.of_camera(image, self.settings, rng, cap_factor(image, self.scales.max_size, scale), wanted)


class LabelledTargetCrops(Crops):
    """The crops of target frames that the user has labelled. They are cut like the other crops of the target."""

    @property
    def domain(self) -> int:
        return _LABELLED_TARGET

    @property
    def views(self) -> int | None:
        most = self.settings.views
        return most and max(len(self.images), min(most, VIEWS_PER_LABELLED_FRAME * len(self.images)))

    def _seed(self, number: int, index: int) -> list[int]:
        """A frame keeps its crops, and so their stored features, when the user labels more frames."""
        return [number // len(self.images), int(fingerprint(self.images.image(index)), 16)]


def target_views(source_views: int | None) -> int | None:
    return source_views and math.ceil(source_views / SOURCE_VIEWS_PER_TARGET_VIEW)


@dataclass(frozen=True)
class Batches:
    """Load a worker's part of a batch: `source_images`, `source_density`, `target_images` and `target_index`.

    `target_index` is the index of the image that each target crop comes from. Where the teachers have labelled the
    target, `target_density` is their map. `target_labels` add `labelled_images` and `labelled_density`.
    """

    source: Crops | None
    target: Crops | None
    seed: int
    batch_size: int
    slots: range
    labelled: LabelledTargetCrops | None = None

    def __call__(self, step: int) -> Arrays:
        places = [step * self.batch_size + slot for slot in self.slots]
        domains = {"source": self.source, "target": self.target, "labelled": self.labelled}
        parts = {domain: crops.batch(places, self.seed) for domain, crops in domains.items() if crops}
        return {f"{domain}_{name}": rows for domain, part in parts.items() for name, rows in part.items()}


@lru_cache(maxsize=8)
def _order(seed: int, domain: int, epoch: int, images: int) -> np.ndarray:
    return np.random.default_rng([seed, domain, epoch]).permutation(images)


@dataclass(frozen=True)
class WholeImages:
    """Load a whole `image`, with its `index`, its `region` mask and, if it is labelled, its `count`."""

    images: Images
    max_size: int | None = None

    def __len__(self) -> int:
        return len(self.images)

    def __call__(self, index: int) -> Arrays:
        image = self.images.image(index)
        image = resized(image, cap_factor(image, self.max_size)) if self.max_size else image
        row = {"image": np.asarray(image), "index": np.array([index])}
        if isinstance(self.images, LabelledImages):
            row["count"] = np.array([self.images.count(index)])
        if self.images.has_regions:
            region, size = self.images.region(index), row["image"].shape[1::-1]
            row["region"] = np.ones(size[::-1], bool) if region is None else np.asarray(region.mask(size)) >= 128
        return row
