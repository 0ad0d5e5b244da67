"""The inputs of `predict`: find the files and the streams, their cameras and regions, and their outputs' names."""

import collections
import posixpath
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from ifckt_ray.data.cameras import File, Place, places_of
from ifckt_ray.data.given import named, paths_meant, with_lists_read
from ifckt_ray.data.images import is_image
from ifckt_ray.data.ingest.listing import find_files
from ifckt_ray.data.ingest.readers.folder import is_media
from ifckt_ray.data.media import has_unknown_suffix, kind_by_content, kind_of
from ifckt_ray.data.region import Region, RegionFinder
from ifckt_ray.data.stream import Stream, is_stream, parse_streams
from ifckt_ray.inference.cameras import camera_names
from ifckt_ray.utils import Location, UserError, bullets, log, number_of, some_of
from ifckt_ray.utils.prefetch import parallel_map

MOST_NAMED = 20
"""How many passed over files of one suffix are named, unless the log is verbose."""
_SYSTEM_FILES = ("desktop.ini", "thumbs.db")


class Input(NamedTuple):
    path: str
    """The path as the user wrote it."""
    file: Location
    real: Location
    """The path with its folder's links resolved. It identifies the file whatever links lead to that folder."""
    region: Region | None
    is_video: bool
    camera: str = ""
    stem: str = ""
    """The name of its map and its overlay, without the suffix."""
    aliases: tuple[str, ...] = ()
    """Other names by which a file of zones may call its camera, such as the name of its folder."""
    is_named: bool = False
    """Whether its camera's name is the user's choice or a URL, and not only the name of a folder."""


class Inputs(NamedTuple):
    files: list[Input]
    streams: list[Stream]
    region: Region | None
    """The region that the user chose for every input."""
    given: list[Location]
    """The files and folders that the user named."""
    failures: list[str]
    """Error messages for the given paths, or the files in them, that cannot be read."""
    passed_over: dict[Location, str]
    """The files in the given folders that are neither images nor videos, each with its path as the user wrote it."""

    def include(self, files: Iterable[Location]) -> bool:
        """Return whether every file is an input, is in a given folder, or was beside an input and has been removed."""
        places = {place.real() for place in self.given} | {one.real for one in self.files}
        folders = {one.real.parent for one in self.files}
        return all(
            not places.isdisjoint([file, *file.above()]) or (file.parent in folders and not file.is_file())
            for file in files
        )

    def cameras(self) -> dict[str, str]:
        """Return the camera for each name that it goes by: its own, an alias, and a video's or a stream's path."""
        aliases = {(alias, one.camera) for one in self.files for alias in one.aliases}
        meanings = collections.Counter(alias for alias, _ in aliases)
        paths = [(alias, camera) for alias, camera in sorted(aliases) if meanings[alias] == 1]
        paths += [(one.path, one.camera) for one in self.files if one.is_video]
        paths += [(one.camera + posixpath.splitext(one.path)[1], one.camera) for one in self.files if one.is_video]
        uses = collections.Counter(stream.path for stream in self.streams)  # URLs may differ only in a hidden part
        paths += [(stream.path, stream.camera) for stream in self.streams if uses[stream.path] == 1]
        names = [one.camera for one in self.files] + [stream.camera for stream in self.streams]
        return dict(paths) | {name: name for name in names}

    def warn_of_passed_over(self, is_expected: Callable[[Location], bool] = lambda file: False) -> None:
        by_suffix = collections.defaultdict(list)
        for file, path in self.passed_over.items():
            if not is_expected(file):
                by_suffix[posixpath.splitext(path)[1].lower()].append(path)
                log.debug(f"Passed over: {path}")
        if lengths := [len(paths) for paths in by_suffix.values()]:
            advice = " (--verbose names them all)" if max(lengths) > MOST_NAMED else ""
            heading = (
                f"Passed over {number_of(sum(lengths), 'file')} that cannot be read as an image or a video{advice}:"
            )
            log.warning(bullets(heading, [some_of(paths, MOST_NAMED) for paths in by_suffix.values()]))


class _Found(NamedTuple):
    path: str
    file: Location
    is_video: bool
    depth: int
    """How many parts of its path lie below what the user named."""


def find_inputs(given: Sequence[str], roi: Location | None = None) -> Inputs:
    """Find the streams and the files given, and the images and videos in the folders given, each once.

    A file's region is `roi`, or else the ``roi.png`` nearest above it.
    """
    listed, chosen = with_lists_read(given), Region.read(roi) if roi else None
    patterns = [named(one) for one in listed if not is_stream(one)]
    paths = [(camera, path) for camera, pattern in patterns for path in paths_meant(pattern)]
    inputs = Inputs([], parse_streams(listed), chosen, [Location.of(path) for _, path in paths], [], {})
    found: dict[Location, tuple[Input, int]] = {}
    mask, finder = roi and roi.real(), RegionFinder()
    for (camera, path), place in zip(paths, inputs.given, strict=True):
        for spelled, file, is_video, depth in _files(path, place, finder, inputs):
            if file.real() != mask:
                real = file.parent.real() / file.name
                try:
                    one = Input(
                        spelled, file, real, chosen or finder.of(file), is_video, camera or "", is_named=bool(camera)
                    )
                except UserError as error:
                    inputs.failures.append(str(error))
                    continue
                if real not in found or (camera and not found[real][0].camera):
                    found[real] = one, depth
    unique = [pair for key, pair in found.items() if key.real() == key or key.real() not in found]
    if given and not (unique or inputs.failures or inputs.streams):
        inputs.failures.append(f"{given[0]} is a mask or an overlay. Give the images to count.")
    return inputs._replace(files=_named(unique), failures=list(dict.fromkeys(inputs.failures)))


def _files(path: str, place: Location, finder: RegionFinder, inputs: Inputs) -> Iterator[_Found]:
    """Yield the images and videos at a given path. Add the other files, and the failures, to `inputs`."""
    try:
        if place.reachable().is_file():
            if is_media(place.name) or not is_image(place.name):  # `frames/*` may also match a mask
                yield _Found(path, place, (kind_of(place) or kind_by_content(place)) == "video", 0)
            return
        names, unreadable = find_files(place)
    except UserError as error:
        inputs.failures.append(str(error))
        return
    inputs.failures.extend(unreadable)
    finder.learn(place, names)
    unknown = list(filter(has_unknown_suffix, names))
    kinds = dict(zip(unknown, parallel_map(lambda name: kind_of(place / name), unknown), strict=True))
    kinds |= {name: kind_of(place / name) for name in names if is_media(name)}
    for name in names:
        if kinds.get(name):
            yield _Found(posixpath.join(path, name), place / name, kinds[name] == "video", name.count("/") + 1)
        elif not is_image(name) and posixpath.basename(name).lower() not in _SYSTEM_FILES:
            inputs.passed_over[place / name] = posixpath.join(path, name)
    if not any(kinds.values()) and not unreadable:
        inputs.failures.append(f"{path} does not exist or holds no images or videos. Check the path.")


def _named(found: Sequence[tuple[Input, int]]) -> list[Input]:
    """Give each input its stem, and a camera unless the user has. That is named by its path below the given folder."""
    unnamed = [(one, depth) for one, depth in found if not one.camera]
    places = places_of([File(one.file.uri, one.is_video, depth) for one, depth in unnamed])
    # A bare number, such as a recorder's channel, is no name without its folder.
    lengths = {one: max(1 + (one.series.isdigit() and one.path.endswith(one.series)), one.depth) for one in places}
    cameras = camera_names({Location(place.path): (length, place.has_suffix) for place, length in lengths.items()})
    by_file = {}
    for (one, depth), place in zip(unnamed, places, strict=True):
        camera = cameras[Location(place.path)]
        by_file[one.real] = one._replace(camera=camera, aliases=_aliases(one, depth, place, camera))
    stems = _stems([one.file for one, _ in found]) if found else []
    return [by_file.get(one.real, one)._replace(stem=stem) for (one, _), stem in zip(found, stems, strict=True)]


def _aliases(one: Input, depth: int, place: Place, camera: str) -> tuple[str, ...]:
    """Return the camera's series, its folder, both together, and the file's own path with its time left in."""
    own = posixpath.splitext(one.file.uri)[0] if one.is_video else one.file.parent.uri
    names = ["/".join(own.split("/")[-max(1, depth - (not one.is_video)) :])]
    if place.series:
        folder = posixpath.basename(place.path.removesuffix(f"/{place.series}"))
        names += [place.series, folder, f"{folder}/{place.series}"]
    return tuple(name for name in names if name != camera)


def _stems(files: Sequence[Location]) -> list[str]:
    """Return each file's path from the common parent folder, without its suffix unless the names would then clash."""
    whole = ["/" + file.uri.replace("://", "/").lstrip("/") for file in files]
    shared = posixpath.commonpath([posixpath.dirname(path) for path in whole])
    names = [posixpath.relpath(path, shared) for path in whole]
    stems = [posixpath.splitext(name)[0] for name in names]
    uses = collections.Counter(name.casefold() for name in stems + names)
    return [stem if uses[stem.casefold()] == 1 else name for stem, name in zip(stems, names, strict=True)]
