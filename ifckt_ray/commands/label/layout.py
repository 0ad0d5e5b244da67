"""Name the copies of the chosen frames, and of their regions, in the label folder."""

import posixpath
import re
from collections.abc import Container, Mapping, Sequence
from pathlib import PurePosixPath

import numpy as np

from ifckt_ray.commands.label.footage import FrameName
from ifckt_ray.data.region import REGION_FILE, Region
from ifckt_ray.data.sample import Sample
from ifckt_ray.data.video import is_video

_UNWRITABLE = re.compile(r"^\.|[\\\x00-\x1f\ud800-\udfff]")
"""A dot that would hide a file, and the characters that a name in a label file cannot hold."""


def camera_folders(frames: Sequence[FrameName]) -> dict[str, str]:
    """Return a folder for each camera: its path from the cameras' common parent, without a video's suffix.

    A single camera needs no folder, so its path is empty.
    """
    videos = {frame.camera for frame in frames if frame.number is not None and is_video(frame.camera)}
    cameras = sorted({frame.camera for frame in frames}, key=lambda camera: (camera in videos, camera))
    paths = [[_UNWRITABLE.sub("_", part) for part in camera.split("/") if part != "."] for camera in cameras]
    shared = len(PurePosixPath(posixpath.commonpath(map("/".join, paths))).parts)
    folders: dict[str, str] = {}
    for camera, parts in zip(cameras, paths, strict=True):
        path = "/".join(parts[shared:])
        folders[camera] = _unused(posixpath.splitext(path)[0] if camera in videos else path, "", folders.values())
    return folders


def place_frames(split: str, samples: Mapping[FrameName, Sample], folders: Mapping[str, str]) -> dict[str, Sample]:
    """Return the samples by their paths in the label folder."""
    placed: dict[str, Sample] = {}
    regions: dict[str, list[bytes | None]] = {}
    for frame, sample in samples.items():
        # A folder has one mask. Some benchmarks keep scenes with different regions in one folder.
        seen, png = regions.setdefault(frame.camera, []), sample.region.png if sample.region else None
        if png not in seen:
            seen.append(png)
        scene = f"region-{seen.index(png) + 1}" if seen.index(png) else ""
        path = posixpath.join(split, folders[frame.camera], scene, _UNWRITABLE.sub("_", _file_name(frame)))
        placed[_unused(*posixpath.splitext(path), placed)] = sample
    return placed


def mask_files(placed: Mapping[str, Sample], masked_above: bool) -> dict[str, bytes]:
    """Return the ``roi.png`` files by path. A frame without a region gets a white one, if another would apply to it."""
    masks = {PurePosixPath(path).parent: sample.region.png for path, sample in placed.items() if sample.region}
    for path, sample in placed.items():
        folder = PurePosixPath(path).parent
        if folder not in masks and (masked_above or not masks.keys().isdisjoint(folder.parents)):
            masks[folder] = Region.of(np.ones(sample.size[::-1], np.uint8), path).png
    return {str(folder / REGION_FILE): png for folder, png in masks.items()}


def _file_name(frame: FrameName) -> str:
    if frame.number is None:
        return posixpath.basename(frame.name)
    return f"{PurePosixPath(frame.file).stem}-{frame.number:06d}.jpg"


def _unused(stem: str, suffix: str, used: Container[str]) -> str:
    name, number = stem + suffix, 1
    while name in used:
        number += 1
        name = f"{stem}-{number}{suffix}"
    return name
