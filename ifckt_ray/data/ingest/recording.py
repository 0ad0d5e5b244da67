"""Record live cameras as an ingested data set without labels."""

from collections.abc import Sequence
from contextlib import closing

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


def record(
    streams: Sequence[Stream], destination: Location, fps: float, duration: float | None, replace: bool
) -> tuple[Manifest, list[str]]:
    """Record until `duration` is over, or until Ctrl-C. Return the data set, and a message for each failed camera."""
    destination.check_writable()
    watch, stop = Watch(streams, fps, duration), StopRequest()
    with lease(destination, stop.ask):
        if not replace and (destination / MANIFEST).is_file():
            raise would_replace(f"{destination} holds a data set, and a new recording would not have its frames.")
        writer = _Writer(destination, mark_of("ingest", [stream.path for stream in streams])[-32:])
        if duration is None:
            log.info("Recording until Ctrl-C.")
        with stop.on_signals("What was recorded is kept."), progress() as show:
            with closing(watch.shots(stop.asked)) as shots:
                for number, (stream, shot) in enumerate(shots, 1):
                    name = f"{stream.stem}#t={shot.seconds}"
                    writer.add(Sample(name, encoded(shot.image, quality=FRAME_QUALITY), shot.image.size, None))
                    show(Update("Recording frames", number, None))
            writer.publish()
    if writer.manifest is None:
        raise UserError(bullets("Nothing was recorded:", watch.failures))
    return writer.manifest, watch.failures


class _Writer:
    """Writes the manifest after each shard, so that a command that is killed leaves a whole data set."""

    def __init__(self, destination: Location, origin: str) -> None:
        self._destination, self._origin = destination, origin
        self._replaced = old.files() if (old := Manifest.find(destination)) else set()
        self._totals, self._shards = Totals(), list[Shard]()
        self._samples, self._bytes = list[Sample](), 0
        self.manifest: Manifest | None = None

    def add(self, sample: Sample) -> None:
        self._totals.add(sample)
        self._samples.append(sample)
        self._bytes += len(sample.content)
        if self._bytes >= SHARD_BYTES or len(self._samples) == SHARD_IMAGES:
            self.publish()

    def publish(self) -> None:
        if not self._samples:
            return
        self._shards.append(write_shard(self._samples, self._destination, "train"))
        self._samples, self._bytes = [], 0
        splits = {"train": self._totals.split(self._shards)}
        self.manifest = Manifest(format="images", options={}, splits=splits, origin=self._origin)
        self.manifest.write(self._destination)
        for file in self._replaced - self.manifest.files():
            (self._destination / file).remove()
        self._replaced = set()
