"""Joins what the teachers see in a frame into its pseudo-label. ``docs/method.md`` has the formulas and an example.

The default teachers make different mistakes. The first counter, a transformer, seldom sees a person where there is
none, but counts a doubtful person as a fraction. The second counts such people fully, but also finds people in signs
and hedges. Both take empty seats for a crowd, which time can tell. The detector knows single people, and no crowds.

Shapes: a map is [H, W], in people per cell.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter, uniform_filter
from scipy.spatial.distance import cdist

from ifckt_ray.config.schema import TeacherSection
from ifckt_ray.data.density import regridded
from ifckt_ray.teaching.boxes import at_heads, corners, covered, grouped, head_map, heads
from ifckt_ray.teaching.teacher import Sighting

CERTAIN, POSSIBLE = 0.98, 0.3
"""A box with the first confidence counts where the counters see nobody. One with the second may be a person."""
UNSEEN, CROWD = (0.15, 0.35), (1.2, 2.0)
"""The counters' people for each box: below the first range the boxes are false, and above the second in a crowd."""
GROUP_WEIGHT = 0.7
ONE_PERSON, PRIOR_PEOPLE = (0.25, 1.7), 10
"""A lone box with a count outside this range holds nobody or several. A few people at 1 steady the others' mean."""
AROUND, LEAST_CONFIDENCE = (3, 7), 0.1
"""Without counters, the confidence that a box needs falls to the least as the boxes around it add up to these."""
RECALL = (0.8, 0.9)
"""The shares of a camera's moving people within boxes, between which the detector comes to be trusted to find all."""


class Testimony(NamedTuple):
    """All that the teachers say of one frame, on one grid."""

    counters: list[np.ndarray]
    """Their maps, without the scenery. The first is a blend with its closer look, if it took one."""
    boxes: np.ndarray | None
    """Those that do not show scenery. None if there is no detector."""
    still: np.ndarray
    """How surely each cell stays the same throughout the footage. Zero in a view that is not fixed."""
    lookalikes: np.ndarray
    """All that the first teacher takes for people, with the scenery."""
    fixed: bool
    timed: bool
    """Whether the footage holds this view at a time that is hours away."""


def testimony(
    sightings: Sequence[Sighting], closer: np.ndarray | None, cells: tuple[int, int], settings: TeacherSection
) -> Testimony:
    """Bring the sightings to a grid of `cells`, and take the scenery out. `closer` is the first's enlarged view."""

    def shares(field: str) -> list[np.ndarray]:
        found = (one for sighting in sightings if (one := getattr(sighting, field)) is not None)
        return [regridded(one, cells) * np.prod(cells) / one.size for one in found]

    hours, minutes, throughout = (shares(f"same_{name}") for name in ("for_hours", "for_minutes", "throughout"))
    found = [one.boxes for one in sightings if one.boxes is not None]
    boxes, nothing = np.concatenate(found) if found else None, np.zeros(cells)
    # The detector vouches for someone who keeps still for minutes. After hours, it has seen a poster or a mannequin.
    vouched = nothing if boxes is None else covered(sure(boxes, settings), cells)
    kept = (1 - np.max([nothing, *hours, *(one * (1 - vouched) for one in minutes)], axis=0)).clip(0, 1)
    maps = [regridded(one.density, cells) for one in sightings if one.density is not None]
    if closer is not None:
        maps[0] = blend(maps[0], regridded(closer, cells), settings)
    return Testimony(
        counters=[one * kept for one in maps],
        boxes=None if boxes is None else boxes[at_heads(maximum_filter(kept, 3), boxes) > 0.5],
        still=np.max([nothing, *throughout], axis=0),
        lookalikes=maps[0] if maps else head_map(possible(boxes), cells),
        fixed=bool(throughout),
        timed=bool(hours),
    )


def join(frames: Sequence[Testimony], settings: TeacherSection) -> list[np.ndarray]:
    """Return the pseudo-label of each frame of one camera."""
    if not frames[0].counters:
        return [detected(frame, settings) for frame in frames]
    person, counted = one_person(frames, settings), []
    for frame in frames:
        first = frame.counters[0]
        density = raised(first, frame.counters[1:], settings)
        # Within boxes, the detector completes a doubtful person too, so the other counters get half their say.
        boxed = covered(sure(frame.boxes, settings), first.shape)
        counted.append(whole_people(np.where(boxed, (first + density) / 2 / person, density), settings))
    trust = detector_trust(counted, frames, settings)
    return [
        with_boxes(density - trust * fixture, sure(frame.boxes, settings), trust)
        for density, fixture, frame in zip(counted, fixtures(counted, frames, settings), frames, strict=True)
    ]


def sure(boxes: np.ndarray | None, settings: TeacherSection) -> np.ndarray:
    return np.empty((0, 5)) if boxes is None else boxes[boxes[:, 4] >= settings.confidence]


def possible(boxes: np.ndarray | None) -> np.ndarray:
    return np.empty((0, 5)) if boxes is None else boxes[boxes[:, 4] > POSSIBLE]


def blend(plain: np.ndarray, enlarged: np.ndarray, settings: TeacherSection) -> np.ndarray:
    """Mix the maps of two views. Enlarging resolves small heads, but overcounts a crowd that stays a blur.

    So the enlarged view has all the weight where people stand apart, and half of it at one person a cell.
    """
    return plain + (enlarged - plain) / (1 + local_mean(plain, settings.patch_radius))


def raised(first: np.ndarray, others: Sequence[np.ndarray], settings: TeacherSection) -> np.ndarray:
    """Return the first counter's map, multiplied up to another's count where that is higher nearby.

    People whom only the others find are left out, and go to no other cell.
    """
    means = [local_mean(one, settings.compare_radius) for one in (first, *others)]
    return first * (np.max(means, axis=0) / means[0].clip(1e-10)).clip(1, settings.max_gain)


def whole_people(density: np.ndarray, settings: TeacherSection) -> np.ndarray:
    """Move each patch that holds less than one person towards nobody, or towards one.

    That removes the haze over empty ground, and completes a doubtful person. Crowds stay as they are.
    """
    side = 2 * settings.patch_radius + 1
    # Take the fullest of the neighbouring patches, so that a person's fringe is treated as their centre is.
    people = maximum_filter(side**2 * uniform_filter(density, side, mode="constant"), 3, mode="constant")
    occupied = ((people - settings.nobody) / max(settings.somebody - settings.nobody, 1e-6)).clip(0, 1)
    return density * occupied / people.clip(1 / settings.max_completion, 1)


def one_person(frames: Sequence[Testimony], settings: TeacherSection) -> float:
    """Return what the first counter gives, in this camera, to a person whom the detector finds standing alone."""
    counts = [1.0] * PRIOR_PEOPLE
    for frame in frames:
        groups, members = grouped(sure(frame.boxes, settings), frame.still.shape)
        alone = np.flatnonzero(np.bincount(members) == 1)
        counts += [frame.counters[0][groups == group].sum() for group in alone]
    return float(np.mean([count for count in counts if ONE_PERSON[0] < count < ONE_PERSON[1]]))


def detector_trust(maps: Sequence[np.ndarray], frames: Sequence[Testimony], settings: TeacherSection) -> float:
    """Return 1 if sure boxes hold nearly all of this camera's people who move, and 0 if they miss many."""
    boxed = moving = 0.0
    for density, frame in zip(maps, frames, strict=True):
        people = density * (1 - frame.still)
        boxed += people[covered(sure(frame.boxes, settings), people.shape)].sum()
        moving += people.sum()
    return float(np.interp(boxed / moving, RECALL, (0, 1))) if boxed >= len(frames) else 0.0


def fixtures(maps: Sequence[np.ndarray], frames: Sequence[Testimony], settings: TeacherSection) -> list[np.ndarray]:
    """Return the part of each map that stands still and has no box. Finding it needs only seconds of footage.

    Whatever is farther away than anyone whom the detector has found is left out.
    """
    boxes = np.concatenate([sure(frame.boxes, settings) for frame in frames])
    found = []
    for density, frame in zip(maps, frames, strict=True):
        fixture = density * frame.still * ~covered(possible(frame.boxes), density.shape)
        fixture[: max(0, int(boxes[:, 1].min(initial=1) * len(density)) - 1)] = 0
        found.append(fixture)
    is_audience = sum(one.sum() for one in found) > len(boxes)  # many who sit, behind a few who walk
    return [0 * one for one in found] if is_audience else found


def with_boxes(density: np.ndarray, boxes: np.ndarray, trust: float) -> np.ndarray:
    """Move the count of each group of touching boxes towards their number, up or down, unless it is a crowd.

    With more `trust` in the detector, a group moves further, and it takes more people to be a crowd.
    """
    result, (groups, members) = density.copy(), grouped(boxes, density.shape)
    for group in np.unique(members):
        own, within = boxes[members == group], groups == group
        counted, certain = density[within].sum(), own[own[:, 4] >= CERTAIN]
        if counted < UNSEEN[0] * len(own):
            result += head_map(certain, density.shape)
            continue
        weight = np.interp(counted / len(own), (*UNSEEN, *np.add(CROWD, trust)), (0, 1, 1, 0))
        weight *= 1 if len(own) == 1 else GROUP_WEIGHT + trust * (1 - GROUP_WEIGHT)
        people = max(weight * len(own) + (1 - weight) * counted, len(certain))
        result[within] *= people / counted
    return result


def detected(frame: Testimony, settings: TeacherSection) -> np.ndarray:
    """Return the label of a frame that no counter has seen.

    A doubtful box is mostly a second box on someone who has one, but in a crowd it is mostly a half-hidden person. So
    the confidence that a box needs falls with the number of boxes around it.
    """
    boxes, cells = frame.boxes, frame.still.shape
    if boxes is None or not len(boxes):
        return np.zeros(cells, np.float32)
    (left, _, right, _), points = corners(boxes, cells), heads(boxes, cells)
    near = cdist(points, points) < 2.5 * (right - left).clip(max=4)[:, None]
    needed = np.interp(near @ boxes[:, 4], AROUND, (settings.confidence, LEAST_CONFIDENCE))
    return head_map(boxes, cells, np.interp(boxes[:, 4] - needed, (-0.05, 0.05), (0, 1)))


def disagreement(frame: Testimony) -> float:
    """Return the distance of the other counters' maps from the first's, over their sum, from 0 to 1."""
    distance = people = 0.0
    for other in frame.counters[1:]:
        first, other = local_mean(frame.counters[0], 1), local_mean(other, 1)
        distance += np.abs(first - other).sum()
        people += (first + other).sum() + 2  # Add a person to each map, so that empty frames get a low value.
    return float(distance / people) if people else 0.0


def local_mean(density: np.ndarray, radius: int) -> np.ndarray:
    """Return the mean of the cells within `radius` of each cell, leaving out those beyond the map's edge."""
    sums, cells = (uniform_filter(one, 2 * radius + 1, mode="constant") for one in (density, np.ones_like(density)))
    return sums / cells
