"""Record live cameras as an ingested data set without labels."""

import time
from collections.abc import Sequence
from contextlib import closing
from zoneinfo import ZoneInfo

from ifckt_ray.data.clock import in_zone, timestamp
from ifckt_ray.data.drawing import encoded
from ifckt_ray.data.ingest.raw import FRAME_QUALITY
from ifckt_ray.data.ingest.totals import Totals
from ifckt_ray.data.live import Watch
from ifckt_ray.data.manifest import MANIFEST, Manifest, Shard
from ifckt_ray.data.sample import Sample
from ifckt_ray.data.shards import SHARD_BYTES, SHARD_IMAGES, write_shard
from ifckt_ray.data.stream import Stream
from ifckt_ray.runs.lease import lease
from ifckt_ray.runs.outputs import mark_of
from ifckt_ray.utils import Location, Update, UserError, bullets, log, progress, would_replace
from ifckt_ray.utils.signals import StopRequest

SAVE_SECONDS = 30.0
"""The longest time that a frame waits in memory alone."""
MAX_PARTS = 20
"""The most small shards that a data set holds."""


def record(
    streams: Sequence[Stream],
    destination: Location,
    fps: float,
    duration: float | None,
    replace: bool,
    zone: ZoneInfo | None = None,
    waits: bool = False,
) -> tuple[Manifest, list[str]]:
    """Record until `duration` is over, or until Ctrl-C. Return the data set, and a message for each failed camera."""
    destination.check_writable()
    watch, stop = Watch(streams, fps, duration, waits), StopRequest()
    with lease(destination, stop.ask):
        if not replace and (destination / MANIFEST).is_file():
            raise would_replace(f"{destination} holds a data set, and a new recording would not have its frames.")
        writer = _Writer(destination, mark_of("ingest", [stream.path for stream in streams])[-32:])

        def save_and_check_stop() -> bool:  # the watch calls this also while every camera is silent
            writer.save_if_due()
            return stop.asked()

        if duration is None:
            log.info("Recording until Ctrl-C.")
        with stop.on_signals("What was recorded is kept."), progress() as show:
            with closing(watch.shots(save_and_check_stop)) as shots:
                for number, (stream, shot) in enumerate(shots, 1):
                    name, content = f"{stream.stem}#t={shot.seconds}", encoded(shot.image, quality=FRAME_QUALITY)
                    taken = timestamp(in_zone(shot.time, zone, shot.seconds), shot.seconds)
                    writer.add(Sample(name, content, shot.image.size, None, time=taken))
                    show(Update("Recording frames", number, None))
            writer.save(as_one_shard=True)
    if writer.manifest is None:
        raise UserError(bullets("Nothing was recorded:", watch.failures))
    return writer.manifest, watch.failures


def _camera(frame: str) -> str:
    return frame.partition("#")[0]


class _Writer:
    """Keeps a whole data set on the storage, so that a command that is killed loses only its newest frames.

    Those are saved as small shards, the parts. Once the parts would fill a shard, one shard replaces them.
    """

    def __init__(self, destination: Location, origin: str) -> None:
        self._destination, self._origin = destination, origin
        self._files = old.files() if (old := Manifest.find(destination)) else set()
        self._totals, self._shards, self._parts = Totals(), list[Shard](), list[Shard]()
        self._samples, self._bytes = list[Sample](), 0
        """The frames of the parts, and then those that are not saved yet."""
        self._due: float | None = None
        self.manifest: Manifest | None = None

    def add(self, sample: Sample) -> None:
        self._samples.append(sample)
        self._bytes += len(sample.content)
        self._due = self._due or time.monotonic() + SAVE_SECONDS
        if self._bytes >= SHARD_BYTES or len(self._samples) == SHARD_IMAGES:
            self.save(as_one_shard=True)

    def save_if_due(self) -> None:
        if self._due and time.monotonic() >= self._due:
            self.save()

    def save(self, as_one_shard: bool = False) -> None:
        """Write the new frames, then the manifest, and then remove the shards that it no longer names."""
        if not self._samples:
            return
        start = sum(part.images for part in self._parts)
        # The manifest lists each run of one camera's rows, so keep those together.
        self._samples[start:] = sorted(self._samples[start:], key=lambda sample: _camera(sample.name))
        for sample in self._samples[start:]:
            self._totals.add(sample)
        if as_one_shard:
            self._shards.append(write_shard(self._samples, self._destination, "train"))
            self._samples, self._bytes, self._parts = [], 0, []
        else:
            if len(self._parts) == MAX_PARTS:  # join the small ones only, so that no frame is written many times
                start -= self._parts.pop().images
                while self._parts and self._parts[-1].images <= 2 * (len(self._samples) - start):
                    start -= self._parts.pop().images
            self._parts.append(write_shard(self._samples[start:], self._destination, "train"))
        splits = {"train": self._totals.split(self._shards + self._parts, _camera)}
        self.manifest = Manifest(format="images", options={}, splits=splits, origin=self._origin)
        self.manifest.write(self._destination)
        for file in self._files - self.manifest.files():
            (self._destination / file).remove()
        self._files, self._due = self.manifest.files(), None
