"""WorldExpo'10 (Zhang et al., CVPR 2015): ``{train,test}_frame/``, and ``{train,test}_label/<scene>/``.

An image's name begins with its scene's six digits. People count within the polygon in the scene's ``roi.mat``.
"""

import re
from collections.abc import Sequence

import numpy as np

from ifckt_ray.data.ingest.readers.base import Listing, Reader
from ifckt_ray.data.ingest.readers.matlab import as_points, open_mat
from ifckt_ray.data.ingest.readers.sidecars import Sidecars
from ifckt_ray.data.region import Outline
from ifckt_ray.utils import Location, UserError

_FILE = r"(?:.*/)?(?P<folder>train|test)_{}/(?:[^/]+/)?(?P<n>(?P<scene>\d{{6}})[^/]*)\.{}"
_FILES = Sidecars(_FILE.format("frame", "jpg"), _FILE.format("label", "mat"))
_REGION = re.compile(r"(?:.*/)?(?P<folder>train|test)_label/(?P<scene>\d{6})/roi\.mat", re.IGNORECASE)


def _claims(listing: Listing) -> list[str]:
    labels = [label.string for label in _FILES.labels(listing)] + list(filter(_REGION.fullmatch, listing.names))
    return labels if _FILES.images(listing) else []


def _images(listing: Listing) -> dict[str, str]:
    return {image.string: image["folder"].lower() for image in _FILES.images(listing)}


def _labels(listing: Listing, images: Sequence[str]) -> dict[str, np.ndarray]:
    points = {}
    for image, file in _FILES.files(listing, images).items():
        with open_mat(file, "point_position") as variables:
            points[image] = as_points(variables["point_position"])
    return points


def _outline(file: Location) -> Outline:
    with open_mat(file, "maskVerticesXCoordinates and maskVerticesYCoordinates") as variables:
        corners = np.column_stack([np.ravel(variables[f"maskVertices{axis}Coordinates"]) for axis in "XY"])
        return Outline(as_points(corners), str(file))


def _regions(listing: Listing, images: Sequence[str]) -> dict[str, Outline]:
    found = filter(None, map(_REGION.fullmatch, listing.names))
    outlines = {file.group("folder", "scene"): _outline(listing.root / file.string) for file in found}
    scenes = {image.string: image.group("folder", "scene") for image in _FILES.images(listing)}
    if lacking := [image for image in images if scenes[image] not in outlines]:
        raise UserError(f"{listing.root} lacks the roi.mat of scene {scenes[lacking[0]][1]}. Download it again.")
    return {image: outlines[scenes[image]] for image in images}


def _scene(image: str) -> str:
    return image.rpartition("/")[2][:6]


READER = Reader("worldexpo", _claims, _images, _FILES.label_files, _labels, _regions, _scene, takes_all_images=False)
