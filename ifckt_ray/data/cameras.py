"""Say which camera took each photo and video. Files whose paths differ only by their time are one camera."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from ifckt_ray.data.dated import Dated, read_path

_NO_NAME = re.compile(
    r"(?:ch|chn|channel|cam|camera|[dnx]vr|main|sub|clip|rec|record|recording|seg|segment|out|output|vid|video|[\W\d_])*",
    re.IGNORECASE,
)
"""What a recorder puts in the names of any camera's files, such as ``NVR_ch1_main``."""


class File(NamedTuple):
    path: str
    """The whole path, since a folder above the one that the user named may hold the date."""
    is_video: bool
    depth: int
    """How many parts of the path lie below what the user named. It is 0 if that is the file itself."""


class Place(NamedTuple):
    """A camera, as the path that its files would have without their times."""

    path: str
    depth: int
    """How many parts of the path lie below what the user named."""
    has_suffix: bool = False
    """Whether it is a video with no time in its path, and so ends in that video's suffix."""
    series: str = ""
    """What its files' names share. `path` ends in it only where the folder does not say enough."""


def places_of(files: Sequence[File]) -> list[Place]:
    """Return each file's camera: its folder, or else a series of files within that folder, such as ``ch01``."""
    paths = _without_hour_folders([read_path(file.path) for file in files])
    by_folder = defaultdict[tuple[str, ...], list[int]](list)
    for number, (file, dated) in enumerate(zip(files, paths, strict=True)):
        by_folder[*filter(None, dated.folders), file.path[:1]].append(number)
    places: dict[int, Place] = {}
    for numbers in by_folder.values():
        in_folder = _in_one_folder([(files[number], paths[number]) for number in numbers])
        places.update(zip(numbers, in_folder, strict=True))
    return [places[number] for number in range(len(files))]


def _in_one_folder(files: Sequence[tuple[File, Dated]]) -> list[Place]:
    clips = _series_of_clips([dated for file, dated in files if file.is_video and dated.time])
    filmed = set(clips.values())
    photos_apart = _side_by_side([dated for file, dated in files if not file.is_video and dated.time])

    def series_of(file: File, dated: Dated) -> str | None:
        """Return None for a video with no time in its path. Only its own name tells its camera."""
        if file.is_video and dated.stem and not dated.time:
            return None
        is_apart = dated.series in filmed or (photos_apart and dated.time)
        stem = clips.get(dated.stem, dated.series if is_apart else "")
        return "_".join(filter(None, [dated.channel, stem]))

    all_series = [series_of(*one) for one in files]
    is_shared, places = len(set(all_series) - {None}) > 1, []
    for (file, dated), series in zip(files, all_series, strict=True):
        folder = "/" * file.path.startswith("/") + "/".join(filter(None, dated.folders))
        depth = sum(map(bool, dated.folders[len(dated.folders) - max(0, file.depth - 1) :]))
        if series is None:
            name = "_".join(filter(None, [dated.channel, dated.stem])) + dated.suffix
            places.append(Place(posixpath.join(folder, name), depth + 1, has_suffix=True))
        # Beside a file that the user named, there may be other cameras' files that we are not shown.
        elif series and (is_shared or not file.depth or not (depth or _NO_NAME.fullmatch(series))):
            places.append(Place(posixpath.join(folder, series), depth + 1, series=series))
        else:
            places.append(Place(folder, depth, series=series))
    return places


def _series_of_clips(clips: Sequence[Dated]) -> dict[str, str]:
    """Return the series for each stem. A number after the time is a channel if a number or a time repeats."""
    numbered = defaultdict[str, set[tuple[str, datetime | None]]](set)
    for clip in clips:
        if clip.stem != clip.series:
            numbered[clip.series].add((clip.stem, clip.time))
    series_by_stem = {clip.stem: clip.stem for clip in clips}
    for series, pairs in numbered.items():
        stems, times = map(set, zip(*pairs, strict=True))
        if len(stems) == len(times) == len(pairs):
            series_by_stem |= {stem: series for stem, _ in pairs}
    return series_by_stem


def _side_by_side(photos: Sequence[Dated]) -> bool:
    """Return whether a folder holds several series of photos that overlap in time, and so are of several cameras.

    Other differences between their names mean nothing: they may be numbered, or have been renamed one day.
    """
    times = defaultdict[str, list[datetime]](list)
    for photo in photos:
        if photo.time:
            times[photo.series].append(photo.time.replace(tzinfo=None))
    spans = sorted((min(series), max(series)) for series in times.values())
    return 2 * len(spans) <= len(photos) and any(start < end for (_, end), (start, _) in pairwise(spans))


def _without_hour_folders(paths: list[Dated]) -> list[Dated]:
    """Drop folders such as ``08`` and ``15`` below a date, where most files in such folders are of that hour or minute.

    One file cannot show this: ``01`` may also be a recorder's channel.
    """
    for unit in ("hour", "minute"):
        numbered, votes = {}, Counter[tuple[str, ...]]()
        for number, path in enumerate(paths):
            if path.time and path.date_folder is not None:
                below = range(path.date_folder + 1, len(path.folders))
                if (at := next((at for at in below if re.fullmatch("[0-9]{2}", path.folders[at])), None)) is not None:
                    numbered[number] = at
                    votes[path.folders[:at]] += 1 if int(path.folders[at]) == getattr(path.time, unit) else -1
        for number, at in numbered.items():
            if votes[(folders := paths[number].folders)[:at]] > 0:
                paths[number] = paths[number]._replace(folders=(*folders[:at], "", *folders[at + 1 :]))
    return paths
