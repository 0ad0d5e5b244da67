"""The layout of both UCF data sets: an image beside its ``_ann.mat``, in a folder that may name its split."""

from collections.abc import Sequence

import numpy as np

from ifckt_ray.data.ingest.readers.base import Listing, Reader
from ifckt_ray.data.ingest.readers.matlab import ann_points
from ifckt_ray.data.ingest.readers.sidecars import Sidecars


def reader(name: str, prefix: str, splits: str) -> Reader:
    stem = rf"(?P<folder>(?:.*?/)??(?:(?P<split>{splits})/)?){prefix}(?P<n>\d+)"
    files = Sidecars(stem + r"\.jpg", stem + r"_ann\.mat")

    def images(listing: Listing) -> dict[str, str]:
        return {image.string: (image["split"] or "train").lower() for image in files.images(listing)}

    def labels(listing: Listing, images: Sequence[str]) -> dict[str, np.ndarray]:
        return {image: ann_points(file) for image, file in files.files(listing, images).items()}

    return Reader(name, lambda listing: bool(files.labels(listing)), images, labels)
