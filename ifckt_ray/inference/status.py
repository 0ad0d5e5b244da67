"""Gives a frame its status, by comparing it with what the model's cameras showed. `outages.py` has the rest."""

from collections.abc import Sequence

import numpy as np

from ifckt_ray.data.picture import Size
from ifckt_ray.inference.glance import GRID, Glance, similarities, unpacked
from ifckt_ray.inference.rows import Status
from ifckt_ray.runs.calibration import same_name
from ifckt_ray.runs.reference import Reference

SAME_VIEW = 0.17
"""The similarity from which a frame shows a view. Other scenes, and the same one shifted, reach about 0.1."""
CROWD_CLUTTER = (0.16, 0.28)
"""From the first clutter on, less of the view has to be seen. From the second on, a crowd may hide all of it."""
MEANINGS: dict[Status, str] = {
    "dark": "they are dark.",
    "blurred": "they are blurred. Check the camera's lens and focus.",
    "moved": "they show no view that the model has learned. Turn the camera back, or adapt to its new view. "
    "If it is another camera, adapt to it, or add --any-view.",
    "frozen": "the camera's picture is frozen.",
}
"""The end of the warning for each status."""


class Judge:
    def __init__(self, references: Sequence[Reference]) -> None:
        self._references = references
        self._owners = [one for one in references for _ in one.views]
        views = [unpacked(view) for one in references for view in one.views]
        self._views = np.reshape(np.array(views, np.float32), (-1, GRID * GRID))
        self._recognised: dict[tuple[str, Size], Reference] = {}

    def status(self, glance: Glance, size: Size, name: str | None, is_named: bool = False) -> Status:
        """Judge a frame of this size from the camera `name`. If the model does not know it, only black is a fault.

        It `is_named` if the user chose that name.
        """
        found = similarities(glance.edges, self._views)
        if (similarity := found.max(initial=0)) >= SAME_VIEW:
            cameras = [self._owners[found.argmax()]]
            if name:
                self._recognised[name, size] = cameras[0]
        else:
            cameras = self._possible(size, name, is_named)
            similarity = max([similarity, *(_in_another_shape(glance, size, one) for one in cameras)])
        if not (cameras := [one for one in cameras if one.is_judged]):
            return "dark" if glance.is_black else "ok"
        if all(glance.light < one.dark_below for one in cameras):
            return "dark"
        if all(glance.sharpness < one.blurred_below for one in cameras):
            return "blurred"
        is_lost = similarity < np.interp(glance.clutter, CROWD_CLUTTER, (SAME_VIEW, 0))
        return "moved" if is_lost and all(one.views for one in cameras) else "ok"

    def _possible(self, size: Size, name: str | None, is_named: bool) -> list[Reference]:
        """List the cameras that may have taken a frame which shows no known view.

        That is the one whose view earlier frames of this name showed, or else those with frames of this size or with
        this name. A folder's name is not enough for frames of another shape, since many are called ``images``.
        """
        if name and (name, size) in self._recognised:
            return [self._recognised[name, size]]
        alike = [one for one in self._references if one.size and _has_shape(one.size, size)]
        named = [one for one in (self._references if is_named else alike) if same_name(one.name, name)]
        return named or [one for one in alike if one.size == size and one.is_judged]


def _in_another_shape(glance: Glance, size: Size, camera: Reference) -> float:
    """Return the similarity of a sub-stream's frame that shows only the middle of the view, or all between bars."""
    if not (camera.size and camera.views) or _has_shape(camera.size, size):
        return 0
    ratio = size[0] * camera.size[1] / (size[1] * camera.size[0])
    views = np.reshape([unpacked(view) for view in camera.views], (-1, GRID, GRID))
    cells = np.arange(GRID) - GRID / 2 + 0.5
    across, down = ((1 - np.abs(cells[:, None] - scale * cells)).clip(0) for scale in (ratio, 1 / ratio))
    shaped = np.concatenate([views @ across, down.T @ views]).reshape(-1, GRID * GRID)
    return float(similarities(glance.edges, shaped / np.linalg.norm(shaped, axis=1, keepdims=True).clip(1e-6)).max())


def _has_shape(first: Size, second: Size) -> bool:
    return abs(first[0] * second[1] / (first[1] * second[0]) - 1) < 0.02
