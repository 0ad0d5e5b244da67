"""List the files under a user's folder. Skip hidden files, and list each file once however many links lead to it."""

import os
import posixpath
from collections import deque
from pathlib import PurePath
from typing import NamedTuple

from ifckt_ray.data.images import is_hidden
from ifckt_ray.data.ingest.readers.base import Listing
from ifckt_ray.data.ingest.readers.folder import is_media
from ifckt_ray.data.ingest.readers.paths import named_split
from ifckt_ray.data.media import has_unknown_suffix, kind_of
from ifckt_ray.utils import Location, UserError, log, some_of
from ifckt_ray.utils.prefetch import parallel_map


class Found(NamedTuple):
    names: list[str]
    """Relative and sorted."""
    unreadable: list[str]
    """For each folder that cannot be listed, its path and the cause."""


def list_folder(root: Location) -> Listing:
    """List a data set: a folder, or a single video."""
    if root.reachable().is_file():
        if kind_of(root) == "video":
            return Listing(root.parent, [root.name], lone_video=True, unusual_media=frozenset([root.name]))
        raise UserError(f"{root} is a file. Give the folder that holds the images, or a video.")
    names, unreadable = find_files(root)
    if not names:
        raise UserError(unreadable[0] if unreadable else f"{root} does not exist or is empty. Check the path.")
    # The root of a disk has this folder, which only the administrator can read and which holds no data.
    unreadable = [problem for problem in unreadable if "/lost+found: " not in problem]
    return Listing(root, names, unreadable=unreadable, unusual_media=find_unusual_media(root, names))


def find_unusual_media(root: Location, names: list[str]) -> frozenset[str]:
    """Open the files whose suffix is unknown, and return those that are images or videos."""
    unknown = list(filter(has_unknown_suffix, names))
    kinds = parallel_map(lambda name: kind_of(root / name), unknown)
    return frozenset(name for name, kind in zip(unknown, kinds, strict=True) if kind)


def find_files(root: Location) -> Found:
    if root.remote or not os.path.isdir(root.uri):
        return Found([name for name in root.files() if not is_hidden(name)], [])
    files, repeated, unreadable = _walk(root.uri)
    # Drop only links to media within this folder. Several folders may share a mask, a label file or an outside file.
    own = {file.real: file.name for file in files if not file.linked and is_media(file.name)}
    for link in (file for file in files if file.linked and file.real in own):
        sets_split = named_split(link.name) and not named_split(own[link.real])
        repeated.append(own[link.real] if sets_split else link.name)
    names = {file.name for file in files}.difference(repeated)
    if repeated:
        log.info(
            f"{root}: names that only repeat other files, through links, are left out: {some_of(sorted(repeated))}."
        )
    return Found(sorted(names), unreadable)


class _File(NamedTuple):
    name: str
    real: str
    linked: bool


def _walk(root: str) -> tuple[list[_File], list[str], list[str]]:
    """Return the files, the links to folders that were not followed, and the folders that cannot be read."""
    files, repeated, unreadable = [], [], []
    seen = {str(above) for above in PurePath(os.path.realpath(root)).parents}
    folders, links = deque([""]), deque[str]()
    while folders or links:
        folder = (folders or links).popleft()  # real folders first, so that they keep their own names
        real = os.path.realpath(os.path.join(root, folder))
        if real in seen:
            repeated.append(folder)
            continue
        seen.add(real)
        try:
            entries = sorted(os.scandir(real), key=lambda entry: entry.name)
        except OSError as error:
            unreadable.append(f"{posixpath.join(root, folder)}: {error.strerror}.")
            continue
        for entry in (entry for entry in entries if not is_hidden(entry.name)):
            name, linked = posixpath.join(folder, entry.name), entry.is_symlink()
            if os.path.isdir(entry.path) if linked else entry.is_dir():
                # A link such as `test -> day2` assigns images to a split, so the link's name is the one kept.
                target = os.path.relpath(os.path.realpath(entry.path), os.path.realpath(root))
                if linked and named_split(f"{name}/x") and not named_split(f"{target}/x") and target != ".":
                    folders.appendleft(name)
                else:
                    (links if linked else folders).append(name)
            else:
                files.append(_File(name, os.path.realpath(entry.path) if linked else entry.path, linked))
    return files, repeated, unreadable
