"""List the frames of a raw folder, a video or an ingested data set, and read a few of them."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from ifckt_ray.data.clock import timestamp
from ifckt_ray.data.dated import time_in_path
from ifckt_ray.data.ingest.cameras import stored_cameras
from ifckt_ray.data.ingest.raw import RawData
from ifckt_ray.data.ingest.writer import open_data
from ifckt_ray.data.manifest import Split
from ifckt_ray.data.media import kind_of
from ifckt_ray.data.region import Region
from ifckt_ray.data.rows import Row, read_row
from ifckt_ray.data.sample import Sample
from ifckt_ray.data.video import frames
from ifckt_ray.utils import Location, Update, UserError, log, progress
from ifckt_ray.utils.prefetch import parallel_map


class FrameName(NamedTuple):
    name: str
    """The name in the data set. For a video's frame it is ``VIDEO#t=SECONDS``."""
    camera: str
    number: int | None
    """The position among the frames taken from its video; None for an image."""

    @property
    def file(self) -> str:
        """The path of the image, or of the video."""
        return _video_of(self.name) or self.name


class Footage:
    """The frames that a run reads as its target, camera by camera and in order of time. No label is read."""

    def __init__(self, root: Location, fps: float) -> None:
        data = open_data(root, labels=False, fps=fps)
        if "train" not in data.splits:
            raise UserError(
                f"{root} has no train split, only {', '.join(data.splits)}. To label these, give their own folder."
            )
        if others := [split for split in data.splits if split != "train"]:
            log.info(f"{root}: only the train split is read. Left out: {', '.join(others)}.")
        self._source = _Raw(data) if isinstance(data, RawData) else _Ingested(root, data.splits["train"])
        self.frames = _in_order({name: self._source.camera_of(name) for name in self._source.names()})

    def read(self, wanted: Sequence[FrameName]) -> dict[FrameName, Sample]:
        """Return the frames that can be read. Warn of the others, and take them out of `frames`."""
        by_name = {frame.name: frame for frame in wanted}
        samples: dict[FrameName, Sample] = {}
        with progress() as show:
            for sample in self._source.samples(by_name):
                samples[by_name[sample.name]] = sample.within_region()  # which checks the region's shape
                show(Update("Reading frames", len(samples), len(wanted), minor=True))
                if len(samples) == len(wanted):
                    break
        damaged = set(wanted) - samples.keys()
        self.frames = [frame for frame in self.frames if frame not in damaged]
        return samples


class _Raw:
    def __init__(self, data: RawData) -> None:
        self._data, self._reported = data, set[str]()
        self.camera_of = data.camera_of

    def names(self) -> Iterator[str]:
        for problem in self._data.listing.unreadable:
            self._report(problem)
        for name in self._data.splits["train"]:
            yield from self._frames_of(name) if kind_of(self._data.listing.root / name) == "video" else [name]

    def samples(self, names: Collection[str]) -> Iterator[Sample]:
        for sample in self._data.samples(list(dict.fromkeys(_video_of(name) or name for name in names)), {}):
            if isinstance(sample, UserError):
                self._report(str(sample))
            elif sample.name in names:
                yield sample

    def _frames_of(self, video: str) -> Iterator[str]:
        task, taken = f"Reading {video}", 0
        with progress() as show:
            try:
                for taken, (seconds, _) in enumerate(frames(self._data.listing.root / video, self._data.fps), 1):
                    show(Update(task, taken, None))
                    yield f"{video}#t={seconds}"
            except UserError as error:
                self._report(str(error))
            else:
                show(Update(task, taken, taken))

    def _report(self, problem: str) -> None:
        if problem not in self._reported:
            self._reported.add(problem)
            log.warning(f"Passed over: {problem}")


class _Ingested:
    def __init__(self, root: Location, split: Split) -> None:
        self._rows: dict[str, tuple[Location, int, int]] = {}
        rows: list[str] = []
        for shard in split.shards:
            places = [(root / shard.file, shard.size, row) for row in range(shard.images)]
            names = list(parallel_map(lambda place: read_row(Row(*place, ("name",)))["name"][0].as_py(), places))
            self._rows.update(zip(names, places, strict=True))
            rows += names
        self.camera_of = dict(zip(rows, stored_cameras(split, rows), strict=True)).__getitem__

    def names(self) -> Iterator[str]:
        return iter(self._rows)

    def samples(self, names: Collection[str]) -> Iterator[Sample]:
        for name in names:
            (row,) = read_row(Row(*self._rows[name], ("width", "height", "region", "image"))).to_pylist()
            region = Region(row["region"]) if row["region"] else None
            yield Sample(name, row["image"], (row["width"], row["height"]), None, region)


def _video_of(name: str) -> str | None:
    """Return the video that a frame of this name was taken from, or None for an image."""
    match = re.fullmatch(r"(.+)#t=[\d.]+", name, re.DOTALL)
    return match[1] if match else None


def _in_order(cameras: Mapping[str, str]) -> list[FrameName]:
    """Sort frames by their camera, then by the time in their file's path, its name, and their position in it."""
    found, taken = [], Counter[str]()
    for name, camera in cameras.items():
        found.append(FrameName(name, camera, taken[video] if (video := _video_of(name)) else None))
        taken.update(filter(None, [video]))
    files = {file: (timestamp(time_in_path(file)) or 0, _natural(file), file) for file in {one.file for one in found}}
    return sorted(found, key=lambda one: (_natural(one.camera), one.camera, files[one.file], one.number or 0))


def _natural(name: str) -> list[str | int]:
    """Return a sort key that puts ``9.jpg`` before ``10.jpg``."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", name))]
