"""UCF_CC_50 (Idrees et al., CVPR 2013): ``1.jpg`` beside ``1_ann.mat``.

It is published without splits. Folders named train, val and test make some, as for a cross-validation's fold.
"""

from collections.abc import Sequence

import numpy as np

from ifckt_ray.data.readers.base import Listing, Reader
from ifckt_ray.data.readers.matlab import ann_points
from ifckt_ray.data.readers.sidecars import Sidecars

_STEM = r"(?P<folder>(?:.*?/)??(?:(?P<split>train|val|test)/)?)(?P<n>\d+)"
_FILES = Sidecars(_STEM + r"\.jpg", _STEM + r"_ann\.mat")


def _recognises(listing: Listing) -> bool:
    return bool(_FILES.labels(listing))


def _images(listing: Listing) -> dict[str, str]:
    return {image.string: (image["split"] or "train").lower() for image in _FILES.images(listing)}


def _labels(listing: Listing, images: Sequence[str]) -> dict[str, np.ndarray]:
    return {image: ann_points(file) for image, file in _FILES.files(listing, images).items()}


READER = Reader("ucf-cc-50", _recognises, _images, _labels)
