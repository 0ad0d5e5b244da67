"""Learns what is ordinary for each of the target's cameras: its views, its light and its sharpness."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from ifckt_ray.data.picture import Size, Still
from ifckt_ray.data.shards import Images
from ifckt_ray.inference.glance import Glance, packed, similarities, unpacked
from ifckt_ray.inference.status import SAME_VIEW
from ifckt_ray.runs.appearance import MIN_FRAMES
from ifckt_ray.runs.reference import Reference
from ifckt_ray.teaching.cameras import TargetCamera
from ifckt_ray.utils.prefetch import parallel_map

FRAMES, FRAMES_IN_ALL, FEWEST_FRAMES = 200, 1200, 24
"""How many frames are looked at: of one camera, of up to 50 together, and of each one among more."""
ALIKE = 0.4
"""Frames this similar are averaged into one view, in which people who come and go fade out."""
MAX_VIEWS = 64
MAX_STRAYS, FRAMES_PER_VIEW = 0.05, 2.5
"""A camera moves, and so is never `moved`, if a larger share of its frames show a view that no other frame does. It
also moves if a mean view has fewer frames than this, as with a drone that only pauses."""
DARK, BLURRED = 0.27, 0.55
"""The shares of a camera's usual light and sharpness below which a frame is faulty. Dusk has a third of the light."""
LEEWAY, NIGHT = 0.75, 32
"""Frames with this share of a camera's poorest light or sharpness are ordinary, unless that light is below `NIGHT`."""


class References(BaseModel):
    cameras: list[Reference]


def learn_references(target: Images, cameras: Sequence[TargetCamera]) -> References:
    """Look at frames of each camera, spread evenly over its time."""
    most, found = min(FRAMES, max(FEWEST_FRAMES, FRAMES_IN_ALL // len(cameras))), []
    for camera in cameras:
        places = camera.places[np.linspace(0, len(camera.places) - 1, min(most, len(camera.places))).astype(int)]
        glances = parallel_map(lambda place: Glance.of(Still(target.image(place))), places.tolist())
        found.append(reference_of(camera.name, camera.size, list(glances)))
    return References(cameras=list(filter(None, found)))


def reference_of(name: str, size: Size | None, glances: Sequence[Glance]) -> Reference | None:
    """Return None if the frames are a set of photos, which have no size or view in common."""
    if len(glances) < MIN_FRAMES:
        shown = [packed(one.edges) for one in glances]
        return size and Reference(name=name, size=size, views=shown, dark_below=0, blurred_below=0, is_judged=False)
    lit = [one for one in glances if one.light >= NIGHT]
    glances = lit if len(lit) >= MIN_FRAMES else glances
    if not (views := _views([one.edges for one in glances])) and size is None:
        return None
    dark_below = _least([one.light for one in glances], DARK)
    blurred_below = _least([one.sharpness for one in glances], BLURRED)
    return Reference(name=name, size=size, views=views, dark_below=dark_below, blurred_below=blurred_below)


def _least(values: Sequence[float], share: float) -> float:
    poorest, usual = np.percentile(values, [5, 50]).tolist()
    return round(min(share * usual, LEEWAY * poorest), 3)


def _views(frames: Sequence[np.ndarray]) -> list[str]:
    """Return the views that a fixed camera's frames show, the most usual first. There are several if its light
    changes much, if it turns between set positions, or if one folder holds the frames of several cameras.
    """
    groups, means = list[list[np.ndarray]](), list[np.ndarray]()
    for edges in frames:
        found = similarities(edges, np.reshape(means, (-1, edges.size)))
        if found.max(initial=0) < ALIKE:
            groups.append([edges])
            means.append(unpacked(packed(edges)))
        else:
            groups[best := int(found.argmax())].append(edges)
            means[best] = unpacked(packed(np.mean(groups[best], 0)))
    if len(frames) < FRAMES_PER_VIEW * len(groups):
        return []
    kept = sorted(range(len(groups)), key=lambda number: -len(groups[number]))[:MAX_VIEWS]
    views, strays = np.array([means[number] for number in kept]), 0
    for number, group in enumerate(groups):
        others = views[[len(group) > 1 or other != number for other in kept]]
        strays += sum(similarities(edges, others).max(initial=0) < SAME_VIEW for edges in group)
    return [packed(np.mean(groups[number], 0)) for number in kept] if strays <= MAX_STRAYS * len(frames) else []
