"""Accumulate a split's totals image by image, and detect labels that are in the wrong coordinates."""

import hashlib
from collections.abc import Callable
from itertools import groupby

import numpy as np

from ifckt_ray.data.images import is_deep
from ifckt_ray.data.ingest.cameras import first_frame
from ifckt_ray.data.manifest import Shard, Split
from ifckt_ray.data.sample import MAX_POINTS, Sample, inside
from ifckt_ray.utils import UserError

MAX_OUTSIDE = 0.2


class Totals:
    def __init__(self) -> None:
        self.images = self.labelled = self.heads = self.outside = 0
        self.regions = self.counted = self.outside_if_swapped = self.in_unit_square = 0
        self.has_points = self.deep = False
        self._runs: list[tuple[str, int]] = []
        """Each photo's name, or a video's first frame's, and how many images in a row it stands for."""
        self._images_hash, self._labels_hash, self._regions_hash = (hashlib.sha256() for _ in range(3))
        self._times_hash = hashlib.sha256()

    def add(self, sample: Sample) -> None:
        points = sample.points
        if points is not None and len(points) > MAX_POINTS:
            raise UserError(f"{sample.name}: over the limit of {MAX_POINTS:,} points")
        if points is not None and not np.isfinite(points).all():
            raise UserError(f"{sample.name}: its label holds a point that is not a number")
        counted = sample.within_region().count
        self.images += 1
        name = first_frame(sample.name)
        self._runs.append((name, self._runs.pop()[1] + 1 if self._runs and self._runs[-1][0] == name else 1))
        self._times_hash.update(f"{sample.time} ".encode())
        self.deep |= is_deep(sample.content)
        if sample.region is not None:
            self.regions += 1
            self._labels_hash.update(sample.region.png)
            self._regions_hash.update(f"{self.images} ".encode() + sample.region.png)
        self._images_hash.update(hashlib.sha256(sample.content).digest())
        if sample.count is not None:
            self.labelled += 1
            self.heads += sample.count
            self.counted += counted or 0
            self._labels_hash.update(f"{self.images} {sample.count} ".encode())
        if points is not None:
            self.has_points = True
            self.outside += int((~inside(points, sample.size)).sum())
            self.outside_if_swapped += int((~inside(points[:, ::-1], sample.size)).sum())
            self.in_unit_square += int(inside(points, (1, 1)).sum()) if max(sample.size) > 1 else 0
            self._labels_hash.update(points.tobytes())

    def wrong_coordinates(self) -> str | None:
        if self.heads and self.in_unit_square == self.heads:
            return (
                "every point lies between 0 and 1, so these look like relative coordinates. "
                "Multiply x by the image's width and y by its height."
            )
        if self.outside <= MAX_OUTSIDE * self.heads:
            return None
        problem = f"{self.outside:,} of {self.heads:,} points lie outside their images."
        if self.outside_if_swapped < self.outside / 4:
            return f"{problem} They fit with x and y swapped: x must run across the image, and y down."
        return f"{problem} Were the images resized or rotated after they were labelled?"

    def split(self, shards: list[Shard], camera_of: Callable[[str], str]) -> Split:
        """`camera_of` gives the camera for the name of a photo or a frame."""
        cameras = groupby(self._runs, lambda run: camera_of(run[0]))
        return Split(
            images=self.images,
            labelled=self.labelled,
            heads=self.heads if self.labelled else None,
            outside=self.outside if self.has_points else None,
            regions=self.regions,
            counted=self.counted,
            images_sha256=self._images_hash.hexdigest(),
            labels_sha256=self._labels_hash.hexdigest(),
            regions_sha256=self._regions_hash.hexdigest() if self.regions else "",
            times_sha256=self._times_hash.hexdigest(),
            deep=self.deep,
            cameras=[(camera, sum(images for _, images in runs)) for camera, runs in cameras],
            shards=shards,
        )
