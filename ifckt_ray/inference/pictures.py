"""The maps and overlays that `predict` writes for each image or frame."""

import io
import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from PIL import Image

from ifckt_ray.data.drawing import caption_height, captioned, encoded
from ifckt_ray.data.ingest.readers.folder import OVERLAY
from ifckt_ray.data.picture import Picture
from ifckt_ray.inference.inputs import Input
from ifckt_ray.inference.overlay import overlay, with_zones
from ifckt_ray.inference.rows import Reading
from ifckt_ray.inference.zones import Zone
from ifckt_ray.runs.outputs import carries, mark_of, not_ours
from ifckt_ray.utils import Location
from ifckt_ray.utils.prefetch import parallel_map

MAP = ".npy"


@dataclass(frozen=True)
class Pictures:
    maps: Location | None
    overlays: Location | None
    settings: str
    """Identifies what a map depends on besides its image: the model and ``--roi``."""

    def folders(self) -> dict[str, Location]:
        """Return the requested output folders, keyed by the suffix of their files."""
        return {ending: folder for ending, folder in ((MAP, self.maps), (OVERLAY, self.overlays)) if folder}

    def files(self, one: Input, seconds: float | None) -> list[Location]:
        stem = one.stem if seconds is None else f"{one.stem}/{seconds:010.3f}"
        return [folder / f"{stem}{ending}" for ending, folder in self.folders().items()]

    def draw(
        self, one: Input, picture: Picture, density: np.ndarray, zones: Sequence[Zone], reading: Reading
    ) -> dict[Location, bytes]:
        def content(ending: str) -> bytes:
            if ending == OVERLAY:
                drawn = overlay(picture.image, density)
                drawn = with_zones(drawn, zones, picture.size, reading.zones) if reading.is_sound else drawn
                return self._captioned(drawn, one, reading)
            buffer = io.BytesIO()
            for array in (density, np.bytes_(self._mark(one))):  # `np.load` reads the first array of a file
                np.save(buffer, array)
            return buffer.getvalue()

        return dict(zip(self.files(one, reading.seconds), map(content, self.folders()), strict=True))

    def withdrawn(
        self, one: Input, reading: Reading, unwritten: Iterable[tuple[Location, bytes]]
    ) -> list[tuple[Location, bytes]]:
        """Return the files to write for a frame that was drawn with its counts, and then turned out to be frozen.

        Its pixels are gone by then, and the overlays before it show them. So its own is plain grey.
        """
        files = dict(unwritten)
        if self.overlays:
            file = self.files(one, reading.seconds)[-1]
            width, height = Image.open(io.BytesIO(files.get(file) or file.read())).size
            files[file] = self._captioned(
                Image.new("RGB", (width, height - caption_height(width)), "grey"), one, reading
            )
        return list(files.items())

    def check(self, inputs: Sequence[Input], replace: bool) -> dict[Location, set[Location]]:
        """Return the outputs that an earlier command wrote, by input file. Other existing files need `replace`."""
        for folder in self.folders().values():
            folder.check_writable()
        existing = list(self._existing(inputs))
        marked = parallel_map(lambda pair: carries(pair[0], self._mark(pair[1])), existing)
        ours, others = {one.real: set[Location]() for one in inputs}, []
        for (file, one), is_ours in zip(existing, marked, strict=True):
            if is_ours:
                ours[one.real].add(file)
            else:
                others.append(file)
        if others and not replace:
            raise not_ours(others[0], len(others) - 1)
        return ours

    def remove_stale(self, one: Input, drawn: Iterable[Location], times: Collection[float | None], fps: float) -> None:
        """Remove what was `drawn` of frames that the input has lost. `times` are the seconds of those that it has.

        A video's frame stays if one is left in the same 1 / `fps` seconds, since it may come from a higher rate.
        """
        intervals = {math.floor((seconds + 1e-3) * fps) for seconds in times if seconds is not None}
        for file in drawn:
            seconds = float(".".join(file.name.split(".")[:2])) if one.is_video else None
            if not times or (seconds is not None and math.floor((seconds + 1e-3) * fps) not in intervals):
                file.remove()

    def _existing(self, inputs: Sequence[Input]) -> Iterator[tuple[Location, Input]]:
        listed = cache(lambda folder: set(folder.files(deep=False)))
        for ending, folder in self.folders().items():
            for one in inputs:
                if one.is_video:
                    frames = folder / one.stem
                    names = (name for name in listed(frames) if re.fullmatch(r"\d+\.\d{3}" + re.escape(ending), name))
                    yield from ((frames / name, one) for name in sorted(names))
                    continue
                file = folder / f"{one.stem}{ending}"
                if file.name in listed(file.parent) if file.remote else file.is_file():
                    yield file, one

    def _captioned(self, image: Image.Image, one: Input, reading: Reading) -> bytes:
        caption = f"{reading.people:.1f} people" if reading.is_sound else f"No count: {reading.status}"
        return encoded(captioned(image, caption), comment=self._mark(one))

    def _mark(self, one: Input) -> str:
        return mark_of("predict", self.settings, one.real)
