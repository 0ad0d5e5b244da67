"""A trained model, ready to count images of any size."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import cache, lru_cache
from typing import BinaryIO

import numpy as np
from cachetools import TTLCache
from PIL import Image

from ifckt_ray.config.schema import FPS, STRIDE
from ifckt_ray.data.depth import UnknownWhite
from ifckt_ray.data.images import cap_factor, capped_size, decode, from_array, resized, upright_rgb
from ifckt_ray.data.picture import Picture, Size, Still
from ifckt_ray.data.region import Region, RegionFinder
from ifckt_ray.inference.batching import Batcher
from ifckt_ray.inference.calibrated import Calibrated
from ifckt_ray.inference.closer import closer_sizes, looked_closer
from ifckt_ray.inference.engines import Engine, open_engine
from ifckt_ray.inference.estimate import Estimate
from ifckt_ray.inference.glance import Glance
from ifckt_ray.inference.grids import network_size, regrid
from ifckt_ray.inference.predict import CountedFrame
from ifckt_ray.inference.readings import PredictOptions, Readings
from ifckt_ray.inference.rows import JsonRow, Status, json_row
from ifckt_ray.inference.status import Judge
from ifckt_ray.inference.tiling import tiled
from ifckt_ray.inference.zones import ZonesLike
from ifckt_ray.runs.calibration import Calibration
from ifckt_ray.utils import Location, PathLike, UserError, log
from ifckt_ray.utils.memory import enough_memory
from ifckt_ray.utils.threads import usable_cores

ImageLike = PathLike | bytes | BinaryIO | Image.Image | np.ndarray
RegionLike = PathLike | np.ndarray | Region | None

REGION_CACHE_SECONDS = 60
"""How long the region of a folder on S3 is cached, since finding it takes many requests."""
MAX_THREADS = 16

_cells_within = lru_cache(64)(Region.cells)


class Counter:
    """Counts people. Get one from `load_counter`."""

    def __init__(self, engine: Engine, warn: Callable[[str], None] = log.warning, threads: int = 1) -> None:
        self._engine, self._spec, self._warn = engine, engine.spec, cache(warn)
        self._count_tile = Batcher(engine).density if engine.batch_size > 1 else engine.density
        self.threads = threads if engine.batch_size == 1 else 2 * engine.batch_size  # one batch fills while one runs
        """How many frames are best counted at once, each on its own thread."""
        self._remote_regions: TTLCache[Location, Region | None] = TTLCache(1024, REGION_CACHE_SECONDS)
        self._calibrated = Calibrated(engine.spec.calibration)
        self.judge = Judge(engine.spec.references)
        self._announced: set[str] = set()
        self._checked_views: set[tuple[str | None, Size]] = set()

    def count(self, image: ImageLike, roi: RegionLike = None, camera: str | None = None) -> float:
        """Count the people in a file (local, ``s3://``, open, or as bytes), a PIL image, or an RGB or grey array.

        `roi` is a mask, as a file or an array: people are counted only where it is not black. For an image file,
        the default is the nearest ``roi.png`` above it, as for ``ifckt predict``. A model knows a fixed
        camera by its view, and others by the name `camera`, which is by default that of the file's folder.
        """
        return self.estimate(image, roi, camera).people

    def density(self, image: ImageLike, roi: RegionLike = None, camera: str | None = None) -> np.ndarray:
        """Return the people in each cell of 8 x 8 pixels, after the image is resized to fit the model's size cap."""
        return self.estimate(image, roi, camera).density

    def estimate(self, image: ImageLike | Picture, roi: RegionLike = None, camera: str | None = None) -> Estimate:
        """Return an image's density map and count, and the count's error range if the model has one for it."""
        with enough_memory("decode the image"):
            picture = image if isinstance(image, Picture) else Still(_as_image(image))
        if isinstance(image, str | os.PathLike):
            file = Location.of(image)
            roi, camera = self._region_of(file) if roi is None else roi, camera or file.parent.name
        with enough_memory(f"count an image of {picture.size[0]} x {picture.size[1]} pixels"):
            picture = picture if self._spec.light else Still(picture.image)
            within = None if roi is None else _cells_within(_as_region(roi), capped_size(picture, self.max_size))
            scale = self._spec.scale_by(picture.size, picture.look, camera)
            self._check_view(picture, camera)
            capped = self._capped(picture, self.max_size)
            density = self._density(capped, scale or self._spec.scale, self.max_size)
            if scale is None and self._spec.closer_size and max(picture.size) > self.max_size:
                density = self._closer(picture, density, self._spec.closer_size)
            return self._calibrated(density, capped, within, camera)

    def status(self, image: ImageLike, camera: str | None = None) -> Status:
        """Return `ok`, `dark`, `blurred` or `moved`. Use an image's count only if this is `ok`."""
        with enough_memory("decode the image"):
            picture = Still(_as_image(image))
        folder = Location.of(image).parent.name if isinstance(image, str | os.PathLike) else None
        return self.judge.status(Glance.of(picture), picture.size, camera or folder, is_named=bool(camera))

    def _check_view(self, picture: Picture, camera: str | None) -> None:
        """A light model counts only the cameras that it has learned. To save time, judge each by its first frame."""
        if self._spec.light and self._spec.cameras and (camera, picture.size) not in self._checked_views:
            self._checked_views.add((camera, picture.size))
            if self._spec.is_foreign(picture.look()):
                self._warn(
                    f"{f'A frame of {camera}' if camera else 'A frame'} shows none of the views that this small "
                    "network has learned, and it counts other views badly. If that is a new camera, adapt to it."
                )

    def _capped(self, picture: Picture, max_size: int) -> Picture:
        """Shrink a picture to the size cap. A light model skips this, and resizes it only once, in `_pixels`."""
        if self._spec.light or max(picture.size) <= max_size:
            return picture
        return Still(resized(picture.image, cap_factor(picture, max_size)))

    def _density(self, capped: Picture, scale: float, max_size: int) -> np.ndarray:
        """Return the people in each cell of 8 x 8 pixels, at the size cap."""
        width, height = capped_size(capped, max_size)
        pixels = self._pixels(capped, *network_size(height, width, self._spec, scale, max_size), scale)
        cells = tiled(self._count_tile, pixels, self._spec)
        if (self._spec.stride, scale) != (STRIDE, 1):
            cells = regrid(cells, height, width, STRIDE)
        return self._spec.gain_correction.applied(cells)

    def _pixels(self, picture: Picture, height: int, width: int, scale: float) -> np.ndarray:
        """Resize a picture for the network. Unless the model is light, its count depends on how that is done."""
        if self._spec.light or picture.size == (width, height):
            return picture.pixels((width, height))
        if scale < 1:  # an engine's resizing does not smooth, so it serves only to enlarge
            return np.asarray(picture.image.resize((width, height), Image.Resampling.BILINEAR))
        return self._engine.resize(np.asarray(picture.image), height, width)

    def _closer(self, picture: Picture, density: np.ndarray, largest: int) -> np.ndarray:
        def density_at(size: int) -> np.ndarray:
            width, height = capped_size(picture, self.max_size)
            return regrid(self._density(self._capped(picture, size), 1, size), height, width, STRIDE)

        counted = round(min(1, self._spec.scale) * self.max_size)
        if sizes := closer_sizes(counted, min(max(picture.size), largest)):
            self._warn(
                "This model does not know how large the people are in frames of {} x {}, so it counts them at several "
                "sizes, which is slow. Adapt it to that camera, and it will know.".format(*picture.size)
            )
        return looked_closer(density, sizes, density_at)

    @property
    def calibration(self) -> Calibration | None:
        """Each camera's correction, which counts include, and its range; None unless the model is calibrated."""
        return self._spec.calibration

    @property
    def max_size(self) -> int:
        """The longest side, in pixels, to which an image is shrunk before it is counted."""
        return self._spec.max_size

    def predict(
        self,
        inputs: PathLike | Iterable[PathLike],
        roi: PathLike | None = None,
        fps: float = FPS,
        zones: ZonesLike = None,
        duration: float | None = None,
        any_view: bool = False,
        timezone: str | None = None,
    ) -> Iterator[JsonRow]:
        """Yield the rows of ``ifckt predict`` as dicts: first for images, videos and folders, then for live streams.

        A row has `path`, `count`, `camera`, `model` and `status`; `seconds` in a video or a stream; `time` if known;
        `low` and `high` if the model is calibrated for it; and `zones`, if it has any. Unless `status` is `ok`, the
        counts are None. With `any_view`, frames are not compared with what the model's cameras showed.

        `zones` is a file, or a mapping of the same form. Streams are counted for `duration` seconds, or until the
        iterator is closed. Inputs that cannot be read raise one `UserError`, after the last row. `timezone` is the
        IANA zone of clocks that state none.
        """
        given = [os.fspath(path) for path in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]
        if not 0 < fps < math.inf:
            raise UserError(f"fps: it must be above 0, not {fps}.")
        if not given:
            return
        mask = None if roi is None else Location.of(roi)
        options = PredictOptions(
            roi=mask, zones=zones, fps=fps, duration=duration, any_view=any_view, timezone=timezone
        )
        readings = Readings(given, options, self._engine)
        with closing(readings.events(lambda engine: self)) as events:
            yield from (json_row(*event.entry) for event in events if isinstance(event, CountedFrame))
        readings.raise_failures()

    def _region_of(self, file: Location) -> Region | None:
        try:
            region = self._remote_regions[file.parent]
        except KeyError:
            region = RegionFinder().of(file)
            if file.remote:
                self._remote_regions[file.parent] = region
        if region and region.origin not in self._announced:
            self._announced.add(region.origin)
            log.info(f"Counting only within {region.origin}")
        return region


def load_counter(model: PathLike, device: str | None = None) -> Counter:
    """Load a run or search folder, a ``model.safetensors`` or an ONNX file, local or on S3. Use a GPU, if any."""
    return Counter(open_engine(Location.of(model)).to(device))


def counter_for_all_cores(engine: Engine, device: str | None) -> Counter:
    """Return a counter for a command that has its process to itself.

    A large network spreads one frame over the cores. A light one gains little from that, so each core gets a frame.
    """
    if not engine.spec.light:
        return Counter(engine.to(device))
    return Counter(engine.to(device, threads=1), threads=min(MAX_THREADS, math.ceil(usable_cores())))


def _as_image(image: ImageLike) -> Image.Image:
    if isinstance(image, str | os.PathLike):
        file = Location.of(image)
        return decode(file.read(), str(file))
    if not isinstance(image, Image.Image | np.ndarray):
        return decode(bytes(image.read() if hasattr(image, "read") else image), "The image")
    try:
        return from_array(image) if isinstance(image, np.ndarray) else upright_rgb(image)
    except UnknownWhite as error:
        raise UserError(f"The image cannot be counted: {error}") from None


def _as_region(roi: PathLike | np.ndarray | Region) -> Region:
    if isinstance(roi, np.ndarray):
        return Region.of(roi, "roi")
    return roi if isinstance(roi, Region) else Region.read(Location.of(roi))
