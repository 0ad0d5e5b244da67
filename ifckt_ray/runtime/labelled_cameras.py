"""Finds out which of the target's cameras the user's labelled frames show. Labels vouch for no other camera."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from ifckt_ray.data.looks import looks_by_folder
from ifckt_ray.data.shards import Images, LabelledImages
from ifckt_ray.runs.appearance import MIN_FRAMES, SAME_VIEW, Appearance, Look
from ifckt_ray.runs.calibration import Camera, same_name

SAME_PICTURE = 0.95


class TargetCameras:
    def __init__(self, target: Images) -> None:
        self._target = target

    @cached_property
    def _appearances(self) -> dict[str, Appearance]:
        return {name: Appearance.of(looks) for name, looks in _looks(self._target).items()}

    def frames_among(self, frames: LabelledImages) -> np.ndarray:
        """Return the places of the frames whose camera is one of the target's."""
        shown = [name for name, looks in _looks(frames).items() if self._shown_by(name, looks)]
        return np.flatnonzero(np.isin(frames.cameras, shown))

    def named(self, frames: LabelledImages) -> tuple[LabelledImages, list[Camera]]:
        """Return the frames under the names of the target's cameras, and the cameras that none of them shows."""
        shown = {name: self._shown_by(name, looks) for name, looks in _looks(frames).items()}
        names = [shown[name][0] if len(shown[name]) == 1 < len(self._appearances) else name for name in frames.cameras]
        others = self._appearances.keys() - {camera for cameras in shown.values() for camera in cameras}
        unlabelled = [Camera(name=name, appearance=self._appearances[name]) for name in sorted(others)]
        return replace(frames, cameras=np.array(names, object)), unlabelled

    def _shown_by(self, name: str, looks: Sequence[Look]) -> list[str]:
        """List the target's cameras that some frames show. Where the view does not decide, the name or a copy does."""
        own = Appearance.of(looks)
        likeness = {camera: max(map(one.similarity, own.views)) for camera, one in self._appearances.items()}
        in_view = [camera for camera, one in self._appearances.items() if own.shares_view(one)]
        possible = [camera for camera, one in self._appearances.items() if _may_be(looks, own, one, likeness[camera])]
        certain = [camera for camera in possible if same_name(camera, name) or likeness[camera] >= SAME_PICTURE]
        return list(dict.fromkeys(certain + in_view)) or possible


def _may_be(looks: Sequence[Look], own: Appearance, camera: Appearance, likeness: float) -> bool:
    """Return whether frames may be from a camera. Without a fixed view on either side, it takes a few to say no."""
    if likeness >= SAME_VIEW or own.fixed or camera.fixed:
        return likeness >= SAME_VIEW
    return min(len(looks), len(camera.views)) < MIN_FRAMES or any(map(camera.has_style, looks))


def _looks(images: Images) -> dict[str, Sequence[Look]]:
    return {name: folder.looks for name, folder in looks_by_folder(images).items()}
