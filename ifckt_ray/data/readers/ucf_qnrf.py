"""UCF-QNRF (Idrees et al., ECCV 2018): ``{Train,Test}/img_0001.jpg`` beside ``img_0001_ann.mat``."""

from collections.abc import Sequence

import numpy as np

from ifckt_ray.data.readers.base import Listing, Reader
from ifckt_ray.data.readers.matlab import ann_points
from ifckt_ray.data.readers.sidecars import Sidecars

_STEM = r"(?P<folder>(?:.*?/)??(?:(?P<split>train|test)/)?)img_(?P<n>\d+)"
_FILES = Sidecars(_STEM + r"\.jpg", _STEM + r"_ann\.mat")


def _recognises(listing: Listing) -> bool:
    return bool(_FILES.labels(listing))


def _images(listing: Listing) -> dict[str, str]:
    return {image.string: (image["split"] or "train").lower() for image in _FILES.images(listing)}


def _labels(listing: Listing, images: Sequence[str]) -> dict[str, np.ndarray]:
    return {image: ann_points(file) for image, file in _FILES.files(listing, images).items()}


READER = Reader("ucf-qnrf", _recognises, _images, _labels)
