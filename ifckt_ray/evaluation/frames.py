"""Counts the labelled frames of a data set. True counts come from the labels, never from sums of maps."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from tempfile import TemporaryDirectory
from typing import NamedTuple, Self

import numpy as np
from PIL import Image

from ifckt_ray.data.images import fingerprint
from ifckt_ray.data.ingest.cameras import stored_cameras
from ifckt_ray.data.ingest.raw import RawData
from ifckt_ray.data.ingest.writer import open_data, write_data_set
from ifckt_ray.data.shards import LabelledImages
from ifckt_ray.evaluation.grid import grid_error, squares_of_map, squares_of_points
from ifckt_ray.inference.counter import Counter
from ifckt_ray.runs.appearance import Look
from ifckt_ray.runs.calibration import outline
from ifckt_ray.utils import Location, Update, UserError, log, progress
from ifckt_ray.utils.threads import map_on_threads


class ScoredFrame(NamedTuple):
    name: str
    camera: str
    scene: str | None
    """Set if the data set's protocol scores each scene by itself."""
    fingerprint: str
    predicted: float
    true: int
    look: Look
    region: list[float]
    """The outline of the region in which it was counted."""
    range: tuple[float, float] | None = None
    grid_error: float | None = None
    """None if its label is only a count."""

    @classmethod
    def of(cls, images: LabelledImages, index: int, image: Image.Image, predicted: float) -> Self:
        """Describe one of `images`, which the caller has decoded to `image`."""
        scene, region = images.scene(index), images.region(index)
        return cls(
            name=images.name(index),
            camera=scene or images.cameras[index],
            scene=scene,
            fingerprint=fingerprint(image),
            predicted=predicted,
            true=images.count(index),
            look=Look.of(image),
            region=outline(region.cells(image.size) if region else None),
        )


@contextmanager
def labelled_images(
    root: Location, wanted: Sequence[str], split: str | None, options: Mapping[str, str] | None
) -> Iterator[tuple[str, LabelledImages]]:
    """Yield a split's name and labelled images. By default it is the only split, or the first of `wanted`."""
    data = open_data(root, options=options)
    offered = list(data.splits) if len(data.splits) == 1 else [name for name in wanted if name in data.splits]
    chosen = split or next(iter(offered), wanted[0])
    if chosen not in data.splits:
        raise UserError(f"{root} has no {chosen} split. Choose with --split: {', '.join(data.splits)}.")
    with TemporaryDirectory() as scratch:
        shards = Location.of(scratch) if isinstance(data, RawData) else root
        manifest = write_data_set(data.only([chosen]), shards) if isinstance(data, RawData) else data
        if not manifest.splits[chosen].labelled:
            raise UserError(f"{root} has no labels in its {chosen} split. To count without them, use predict.")
        extent = "within their regions" if manifest.splits[chosen].regions else "whole"
        log.info(" ".join([f"Counting the {chosen} images {extent}.", *map("=".join, manifest.options.items())]))
        images = LabelledImages.of(shards, manifest.splits[chosen])
        if not manifest.splits[chosen].cameras:  # version 1 of the format
            cameras = stored_cameras(manifest.splits[chosen], list(map(images.name, range(len(images)))))
            images = replace(images, cameras=np.array(cameras, object))
        yield chosen, images


def count_frames(
    counter: Counter, images: LabelledImages, seen: Collection[str]
) -> tuple[list[ScoredFrame], list[str]]:
    """Return the counted frames, and the names of those left out because their fingerprints are in `seen`."""

    def scored(index: int) -> ScoredFrame | None:
        if fingerprint(image := images.image(index)) in seen:
            return None
        camera = images.scene(index) or images.cameras[index]
        density, people, ends = counter.estimate(image, images.region(index), camera)
        frame = ScoredFrame.of(images, index, image, people)._replace(camera=camera, range=ends)
        if not images.has_points(index):
            return frame
        squares = squares_of_points(images.points(index), image.size)
        return frame._replace(grid_error=grid_error(squares_of_map(density, image, counter.max_size), squares))

    frames, left_out = [], []
    with progress() as show:
        for index, frame in enumerate(map_on_threads(scored, range(len(images)), counter.threads)):
            if frame:
                frames.append(frame)
            else:
                left_out.append(images.name(index))
            show(Update("Counting", index + 1, len(images)))
    return frames, left_out
