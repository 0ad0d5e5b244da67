"""Read and check a video, or a folder in one of the readers' layouts, a few images at a time."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np

from ifckt_ray.config.schema import FPS
from ifckt_ray.data.clock import in_zone, time_of_photo, timestamp
from ifckt_ray.data.drawing import encoded
from ifckt_ray.data.images import decode
from ifckt_ray.data.ingest.cameras import camera_names, first_frame
from ifckt_ray.data.ingest.framing import Framed
from ifckt_ray.data.ingest.layout import choose_layout, settle_options
from ifckt_ray.data.ingest.listing import list_folder
from ifckt_ray.data.ingest.readers.base import Listing, Reader, region_files
from ifckt_ray.data.ingest.repeats import repeats, undo_doubling
from ifckt_ray.data.ingest.totals import Totals
from ifckt_ray.data.ingest.unread import report_unread
from ifckt_ray.data.manifest import Manifest, Shard
from ifckt_ray.data.media import kind_of
from ifckt_ray.data.region import Outline, is_region_file
from ifckt_ray.data.sample import SPLITS, Label, Sample
from ifckt_ray.data.video import Shot, shots
from ifckt_ray.runs.outputs import mark_of
from ifckt_ray.utils import Location, Update, UserError, bullets, log, number_of, progress, some_of
from ifckt_ray.utils.prefetch import parallel_map

Store = Callable[[str, Iterator[Sample]], list[Shard]]
"""Consumes one split's samples, and returns the shards that it wrote."""
Labels = Mapping[str, Label | Framed]

FRAME_QUALITY = 95


def _discard(split: str, samples: Iterator[Sample]) -> list[Shard]:
    for _ in samples:
        pass
    return []


@dataclass(frozen=True)
class RawData:
    listing: Listing
    reader: Reader
    splits: dict[str, list[str]]
    """The names of each split's images and videos."""
    labels: bool = True
    skip_damaged: bool = False
    fps: float = FPS
    camera: str | None = None
    """The user's name for the one camera that took everything."""
    timezone: ZoneInfo | None = None
    """The zone of clocks that state none."""

    @classmethod
    def open(
        cls,
        root: Location,
        layout: str | None = None,
        labels: bool = True,
        skip_damaged: bool = False,
        fps: float = FPS,
        options: Mapping[str, str] | None = None,
    ) -> Self:
        """Find the images without opening them. If `labels` is false, no label file is ever opened."""
        listing = list_folder(root)
        reader, accounted = choose_layout(listing, layout, labels)
        listing = replace(listing, options=settle_options(reader, options or {}))
        images = reader.images(listing)
        report_unread(listing, accounted.union(images), labels)
        if not images:
            raise UserError(f"{root} holds no images, and is not an ingested data set. Check the path.")
        splits = {split: [name for name in images if images[name] == split] for split in SPLITS}
        return cls(listing, reader, {s: names for s, names in splits.items() if names}, labels, skip_damaged, fps)

    @property
    def origin(self) -> str:
        """A digest of the path of the folder or the single video."""
        return mark_of("ingest", self.listing.given.real())[-32:]

    def only(self, splits: Sequence[str]) -> Self:
        return replace(self, splits={split: self.splits[split] for split in splits})

    def names(self) -> list[str]:
        return [name for names in self.splits.values() for name in names]

    def camera_of(self, name: str) -> str:
        """Return the camera of a photo, or of a frame ``VIDEO#t=SECONDS``."""
        return self.camera or self._cameras.get(name) or self._cameras[first_frame(name)]

    @cached_property
    def _cameras(self) -> dict[str, str]:
        root = self.listing.root
        return camera_names(
            (f"{name}#t=0" if kind_of(root / name) == "video" else name for name in self.names()), root.uri
        )

    def read_labels(self) -> Labels:
        return self._labels

    @cached_property
    def _labels(self) -> Labels:
        """Read once, so that a preview does not repeat the warnings."""
        labels = dict(self.reader.labels(self.listing, self.names())) if self.labels else {}
        unframed = {name: label.points if isinstance(label, Framed) else label for name, label in labels.items()}
        points = {name: label for name, label in unframed.items() if isinstance(label, np.ndarray)}
        for name, once in (doubled := undo_doubling(points)).items():
            labels[name] = label._replace(points=once) if isinstance(label := labels[name], Framed) else once
        repeated = {name: repeats(once) for name, once in (points | doubled).items()}
        if doubled:
            log.warning(
                f"{self.listing.root}: the points of {some_of([*doubled])} are given more than once, and count once."
            )
        if names := [name for name in repeated if repeated[name]]:
            some = f"{number_of(sum(repeated.values()), 'point')} lying exactly on another"
            log.info(f"{self.listing.root} has {some}, in {some_of(names, 3)}. Each counts as a head.")
        return labels

    def samples(self, names: Sequence[str], labels: Labels) -> Iterator[Sample | UserError]:
        """Yield the samples in order, decoded on several threads. For an unusable file, yield the error instead."""
        try:
            regions = self.reader.regions(self.listing, names)
        except UserError as error:  # a benchmark keeps its regions among its labels, which a target does not need
            if self.labels or self.reader.regions is region_files:
                raise
            log.warning(f"{error} The images are taken whole.")
            regions = {}
        for origin in dict.fromkeys(r.origin for r in regions.values() if is_region_file(r.origin)):
            log.info(f"Counting only within {origin}")

        def photo(name: str) -> Sample:
            content, label, region = (self.listing.root / name).read(), labels.get(name), regions.get(name)
            size = decode(content, name).size
            label = label.in_pixels(size, content, name) if isinstance(label, Framed) else label
            region = region.region(size) if isinstance(region, Outline) else region
            time = timestamp(in_zone(time_of_photo(content, (self.listing.root / name).uri), self.timezone))
            return Sample(name, content, size, label, region, self.reader.scene(name), time)

        def attempt(item: str | tuple[str, Shot] | UserError) -> Sample | UserError:
            if isinstance(item, tuple):
                (video, (seconds, picture, clock)), region = item, regions.get(item[0])
                frame = picture.image
                region = region.region(frame.size) if isinstance(region, Outline) else region
                content = encoded(frame, quality=FRAME_QUALITY)
                time = timestamp(in_zone(clock, self.timezone, seconds), seconds)
                return Sample(f"{video}#t={seconds}", content, frame.size, None, region, time=time)
            try:
                return photo(item) if isinstance(item, str) else item
            except UserError as error:
                return error

        return parallel_map(attempt, self._photos_and_frames(names))

    def _photos_and_frames(self, names: Iterable[str]) -> Iterator[str | tuple[str, Shot] | UserError]:
        for name in names:
            try:
                if kind_of(self.listing.root / name) == "video":
                    yield from ((name, shot) for shot in shots(self.listing.root / name, self.fps, log.warning))
                else:
                    yield name
            except UserError as error:
                yield error

    def read(self, store: Store = _discard) -> Manifest:
        """Decode every image and check the labels. If anything is wrong, raise after the last image."""
        root, labels = self.listing.root, self.read_labels()
        by_split = {split: Totals() for split in self.splits}
        damaged = list(self.listing.unreadable)

        def checked(split: str) -> Iterator[Sample]:
            names = self.splits[split]
            task = f"Reading {names[0]}" if len(self.listing.names) == 1 else f"Reading {root.name}, {split}"
            places = {name: place for place, name in enumerate(names)}
            for sample in self.samples(names, labels):
                try:
                    if isinstance(sample, UserError):
                        raise sample
                    by_split[split].add(sample)
                except UserError as error:
                    damaged.append(str(error))
                else:
                    yield sample
                    file = sample.name if sample.name in places else sample.name.rpartition("#")[0]
                    show(Update(task, places[file], len(names), number_of(by_split[split].images, "image")))
            show(Update(task, len(names), len(names)))

        with progress() as show:
            shards = {split: store(split, checked(split)) for split in self.splits}
        if damaged and not (self.skip_damaged and any(totals.images for totals in by_split.values())):
            heading = f"{root} holds files that cannot be used. Mend what is listed, or ingest with --skip-damaged:"
            raise UserError(bullets(heading, list(dict.fromkeys(damaged))))
        if damaged:
            log.warning(bullets(f"Skipped in {root}:", damaged))
        for split, totals in by_split.items():
            if problem := totals.wrong_coordinates():
                raise UserError(f"{root}, {split} split: {problem}")
            if labels and totals.labelled < totals.images:
                example = next(name for name in self.splits[split] if name not in labels)
                missing = f"{totals.images - totals.labelled:,} of {totals.images:,} {split} images"
                log.warning(f"{root}: {missing} have no label, such as {example}.")
        splits = {name: one.split(shards[name], self.camera_of) for name, one in by_split.items() if one.images}
        return Manifest(format=self.reader.name, options=dict(self.listing.options), splits=splits, origin=self.origin)
