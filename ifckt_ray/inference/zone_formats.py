"""Reads zones as other tools save them, and turns them into this product's form: names, each with its corners."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ifckt_ray.config.documents import read_document
from ifckt_ray.utils import Location, UserError, log, some_of
from ifckt_ray.utils.urls import masked, without_urls

MAX_JSON_BYTES = 64 << 20
"""LabelMe saves the whole image in its file."""
CIRCLE_CORNERS = 64
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_PAIR = re.compile(rf"[(\[]\s*({_NUMBER})\s*,\s*({_NUMBER})\s*[)\]]")


def read_zone_file(file: Location) -> Any:
    """Parse a file as JSON, which may be larger than YAML and indented with tabs, or else as YAML."""

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if twice := [key for key, uses in Counter(key for key, _ in pairs).items() if uses > 1]:
            raise UserError(f"{file}: {twice[0]} is given twice. Keep one.")
        return dict(pairs)

    try:
        try:
            return json.loads(file.reachable().read_text(limit=MAX_JSON_BYTES), object_pairs_hook=without_repeats)
        except (ValueError, RecursionError):
            return read_document(file)
    except UserError as error:  # a key may be a camera's URL
        raise UserError(masked(without_urls(str(error)))) from None


def in_own_form(document: Any, cameras: Mapping[str, str], origin: str) -> Mapping[str, Any]:
    """Know each format by its structure, so that a zone or a camera of ours may still be called ``shapes``."""
    if _is_polygons(document):
        return _numbered(document)
    if not isinstance(document, Mapping):
        raise UserError(f"{origin} must give each zone a name, as in: platform: [[0, 0], [400, 0], [400, 300]]")
    if _is_polygons(document.get("polygons")):
        return _numbered(document["polygons"])
    if isinstance(shapes := document.get("shapes"), list) and all(_part(one, "points") is not None for one in shapes):
        return _labelme(document, origin)
    if any(isinstance(_part(document, "cameras", name), Mapping) for name in _keys(document.get("cameras"))):
        return _frigate(document, cameras, origin)
    return document


def as_pairs(corners: Any) -> Any:
    """Turn the other ways to write corners into pairs: ``{x: 0, y: 0}``, ``(0, 0)``, and Frigate's ``0,0,9,0,9,9``.

    Anything else is returned as it is.
    """
    if isinstance(corners, np.ndarray):
        return corners.tolist()
    if isinstance(corners, list | tuple):
        if not (all(isinstance(one, str) for one in corners) and any(set(one) & set("(,") for one in corners)):
            return [(one.get("x"), one.get("y")) if isinstance(one, Mapping) else one for one in corners]
        corners = ",".join(corners)  # YAML splits ``[(0, 0)]`` at its comma
    if not isinstance(corners, str):
        return corners
    if _PAIR.search(corners) and not re.search(r"\d", _PAIR.sub("", corners)):
        return _PAIR.findall(corners)
    numbers = corners.replace(",", " ").split()
    return corners if len(numbers) % 2 else list(zip(numbers[::2], numbers[1::2], strict=True))


def _is_polygons(value: Any) -> bool:
    """supervision's examples save a list of polygons, alone or under ``polygons``."""
    is_list = isinstance(value, list) and all(isinstance(one, list) for one in value)
    return is_list and any(isinstance(corner, list | Mapping) for polygon in value for corner in polygon)


def _numbered(polygons: Sequence[Any]) -> dict[str, Any]:
    return {f"zone {number}": polygon for number, polygon in enumerate(filter(None, polygons), 1)}


def _labelme(document: Mapping[str, Any], origin: str) -> dict[str, Any]:
    """Each area is a zone. A label that comes again gets a number."""
    zones, size = dict[str, Any](), (document.get("imageWidth"), document.get("imageHeight"))
    for shape in document["shapes"]:
        name = label = str(shape.get("label") or "zone")
        kind, points = shape.get("shape_type") or "polygon", _numbers(shape["points"])
        if kind not in ("polygon", "rectangle", "circle", "rotation", "oriented_rectangle"):
            log.warning(f"{origin}: LabelMe's {kind} {label} is no outline of an area, so it is not a zone.")
            continue
        if points is not None and len(points) == 2 and kind == "rectangle":
            points = np.array([points[0], (points[1, 0], points[0, 1]), points[1], (points[0, 0], points[1, 1])])
        elif points is not None and len(points) == 2 and kind == "circle":  # its centre, and a point on its rim
            angles = np.linspace(0, 2 * np.pi, CIRCLE_CORNERS, endpoint=False)
            rim = points[0] + np.linalg.norm(points[1] - points[0]) * np.stack([np.cos(angles), np.sin(angles)], 1)
            points = rim.clip(0, _numbers([size]))
        for number in range(2, len(zones) + 2):
            name = f"{label} {number}" if name in zones else name
        zones[name] = _relative(points, size)
    return zones


def _frigate(config: Mapping[str, Any], cameras: Mapping[str, str], origin: str) -> dict[str, Any]:
    """Take the zones of the cameras that are counted. The config has all of a site's cameras."""
    zoned = {str(name): one for name, one in config["cameras"].items() if _keys(_part(one, "zones"))}
    found = {}
    for name, camera in zoned.items():
        same = [own for own in cameras.values() if name in own.split("/")]
        for own in [cameras[name]] if name in cameras else same:
            zones = (
                zone for zone in camera["zones"] if str(_part(camera, "zones", zone, "enabled")).lower() != "false"
            )
            found[own] = {zone: _frigate_corners(config, camera, zone, origin) for zone in zones}
    if zoned and not found:
        theirs, ours = some_of(list(map(masked, zoned)), 20), some_of(list(dict.fromkeys(cameras.values())), 20)
        raise UserError(
            f"{origin} is Frigate's config, with zones for {theirs}, but the cameras here are {ours}. "
            "Give a camera its name in Frigate, as NAME=URL or NAME=FOLDER."
        )
    return found


def _frigate_corners(config: Mapping[str, Any], camera: Mapping[str, Any], zone: str, origin: str) -> Any:
    """Before Frigate 0.14, corners were in the pixels of the frames that it detects on, often a smaller stream."""
    points = _numbers(_part(camera, "zones", zone, "coordinates"))
    if points is None or points.max() < 2:
        return points
    size = [_part(camera, "detect", side) or _part(config, "detect", side) for side in ("width", "height")]
    if not all(size) and len(_part(camera, "ffmpeg", "inputs") or ()) > 1:
        raise UserError(
            f"{origin}: Frigate's zone {zone} is in pixels, and its camera has several streams. "
            "Add the width and the height under that camera's `detect`."
        )
    return _relative(points, size)


def _relative(points: np.ndarray | None, size: Sequence[Any]) -> np.ndarray | None:
    """Return corners as shares of the image that they were drawn on, if its size is known, to fit any resolution."""
    sides = _numbers([size])
    return points / sides if points is not None and sides is not None and sides.min() > 0 else points


def _numbers(corners: Any) -> np.ndarray | None:
    """Return corners as an array [n, 2], or None if they are not pairs of numbers."""
    try:
        points = np.array(as_pairs(corners), float)
    except (TypeError, ValueError):
        return None
    return points if points.ndim == 2 and points.shape[1] == 2 and np.isfinite(points).all() else None


def _part(tree: Any, *keys: str) -> Any:
    for key in keys:
        tree = tree.get(key) if isinstance(tree, Mapping) else None
    return tree


def _keys(tree: Any) -> list[str]:
    return list(tree) if isinstance(tree, Mapping) else []
