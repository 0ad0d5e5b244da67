"""``--cameras``: one YAML file for a site's cameras, with their models, zones and capacities."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Annotated, Any, Self
from urllib.parse import quote

from pydantic import BaseModel, BeforeValidator, Field, FiniteFloat, ValidationError

from ifckt_ray.config.documents import read_document
from ifckt_ray.data.region import Region
from ifckt_ray.data.stream import Stream, is_stream, parse_streams
from ifckt_ray.inference.engines import Engine, open_engine
from ifckt_ray.inference.inputs import Inputs
from ifckt_ray.inference.zones import Zone, Zones
from ifckt_ray.runs.models import find_model
from ifckt_ray.utils import Location, UserError, bullets, some_of
from ifckt_ray.utils.urls import HIDDEN, check_not_address, masked, without_urls

WHOLE = ""
"""Stands for the whole frame where a zone's name is expected."""
_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}", re.ASCII)
_Positive = Annotated[FiniteFloat, Field(gt=0)]


class _Camera(BaseModel, extra="forbid"):
    url: str | None = None
    footage: str | None = None
    model: str | None = None
    roi: str | None = None
    capacity: _Positive | None = None
    zones: Any = None
    zone_capacities: dict[str, _Positive] = {}


class _File(BaseModel, extra="forbid"):
    cameras: dict[str, Annotated[_Camera, BeforeValidator(lambda one: one if isinstance(one, dict) else {"url": one})]]
    model: str | None = None
    fps: _Positive | None = None
    timezone: str | None = None
    db: str | None = None
    report: str | None = None
    metrics: str | None = None
    mqtt: str | None = None


@dataclass(frozen=True)
class Site:
    """Its mappings are by the camera's name. Without ``--cameras``, they are empty."""

    streams: list[Stream] = field(default_factory=list)
    footage: list[str] = field(default_factory=list)
    """The cameras' recordings, as ``NAME=PATH``."""
    engines: dict[str, Engine] = field(default_factory=dict)
    """The cameras that have a model of their own. Those with the same file share one engine."""
    regions: dict[str, Region] = field(default_factory=dict)
    zones: dict[str, list[Zone]] = field(default_factory=dict)
    capacities: dict[tuple[str, str], float] = field(default_factory=dict)
    """By camera and zone."""
    model: Location | None = None
    """The model of every other camera."""
    options: dict[str, Any] = field(default_factory=dict, repr=False)
    """The fields of `PredictOptions` that the file sets."""
    sources: list[Location] = field(default_factory=list)
    """The files that were read."""

    @classmethod
    def read(cls, file: Location) -> Self:
        stated, open_once = _validated(file), cache(open_engine)
        with _naming(str(file)):
            site = cls(model=_beside(file, stated.model) if stated.model else None, sources=[file])
            site.options.update(stated.model_dump(include={"fps", "timezone", "metrics", "mqtt"}, exclude_none=True))
            site.options.update(
                {key: _beside(file, path) for key in ("db", "report") if (path := getattr(stated, key))}
            )
        for name, camera in stated.cameras.items():
            with _naming(f"{file}, camera {name}"):
                site._add(name, camera, file, list(stated.cameras))
                if camera.model:
                    site.sources.append(model := find_model(_beside(file, camera.model)))
                    site.engines[name] = open_once(model)
        return site

    def joined(self, inputs: Inputs) -> Inputs:
        """Add the site's cameras to the command's inputs. Files of a camera with the same name get its region."""
        files = [one._replace(region=self.regions.get(one.camera, one.region)) for one in inputs.files]
        return inputs._replace(streams=_named_apart([*self.streams, *inputs.streams]), files=files)

    def engines_of(self, cameras: Iterable[str], common: Engine | None) -> dict[str, Engine]:
        found = {camera: self.engines.get(camera, common) for camera in cameras}
        if lacking := [camera for camera, engine in found.items() if engine is None]:
            raise UserError(f"{self.sources[0]} names no model for {some_of(lacking)}. Add a line `model: FILE`.")
        return {camera: engine for camera, engine in found.items() if engine}

    def with_zones(self, common: Zones) -> Zones:
        """Add the site's zones to those of ``--zones``."""
        own = {camera: (*common.by_camera.get(camera, ()), *zones) for camera, zones in self.zones.items()}
        return replace(common, by_camera={**common.by_camera, **own})

    def _add(self, name: str, camera: _Camera, file: Location, names: list[str]) -> None:
        if camera.url:
            self.streams.append(_stream(name, camera.url))
        if camera.footage:
            self.footage.append(f"{name}={_beside(file, camera.footage)}")
        if camera.roi:
            self.sources.append(mask := _beside(file, camera.roi))
            self.regions[name] = Region.read(mask)
        if isinstance(zones := camera.zones, str):
            self.sources.append(zones_file := _beside(file, zones))
            zones = zones_file.uri
        elif not isinstance(zones, Mapping | None):
            raise UserError("Its zones must be a file, or lines such as `front: [[0, 0], [400, 0], [0, 300]]`.")
        if zones:
            self.zones[name] = Zones.read(zones, {one: one for one in names}).of(name)
            if not self.zones[name]:
                raise UserError(f"{zones} has no zone of this camera.")
        known = [zone.name for zone in self.zones.get(name, ())]
        for zone, capacity in camera.zone_capacities.items():
            if zone not in known:
                raise UserError(f"zone_capacities names {masked(zone)}. Its zones are: {some_of(known, 20) or 'none'}.")
            self.capacities[name, zone] = capacity
        if camera.capacity:
            self.capacities[name, WHOLE] = camera.capacity


def streams_of_site(file: Location) -> list[Stream]:
    """Return a site's live cameras, and read nothing else: its models may not exist yet."""
    streams = []
    for name, camera in _validated(file).cameras.items():
        with _naming(f"{file}, camera {name}"):
            streams += [_stream(name, camera.url)] if camera.url else []
    if not streams:
        raise UserError(f"{file} gives no camera a url.")
    return _named_apart(streams)


def with_environment(url: str) -> str:
    """Replace each ``${NAME}`` with that environment variable. In a login or a query, escape it as URLs need."""

    def value(found: re.Match[str]) -> str:
        if not (text := os.environ.get(found[1])):
            raise UserError(f"The environment variable {found[1]} is not set, or is empty. Set it.")
        before, after = url[: found.start()], url[found.end() :]
        return quote(text, safe=":") if "?" in before or "@" in after.partition("/")[0] else text

    return _VARIABLE.sub(value, url)


def _stream(name: str, written: str) -> Stream:
    """A variable after the host may be a token, whatever it looks like, so the stream's `path` hides it."""
    if not is_stream(url := with_environment(written)):
        raise UserError("Its url must start with rtsp://, rtsps://, http:// or https://. Give recordings as `footage`.")
    start = re.match(r"(?:[^/]*//)?[^/?]*", written)
    assert start
    hidden = with_environment(start[0]) + _VARIABLE.sub(HIDDEN, written[start.end() :])
    return replace(parse_streams([url])[0], camera=name, path=parse_streams([hidden])[0].path)


def _named_apart(streams: list[Stream]) -> list[Stream]:
    """Check that no two cameras would share a folder."""
    stems = dict[str, str]()
    for stream in streams:
        if other := stems.get(stream.stem.casefold()):
            raise UserError(f"The cameras {other} and {stream.camera} are named alike. Give each its own name.")
        stems[stream.stem.casefold()] = stream.camera
    return streams


def _validated(file: Location) -> _File:
    """Read the file. No message quotes a value, since any may be a password."""
    try:
        document = read_document(file)
    except UserError as error:
        raise UserError(masked(without_urls(str(error)))) from None
    if not (isinstance(cameras := document.get("cameras"), dict) and cameras):
        raise UserError(f"{file} needs a line `cameras:`, and below it an indented line `NAME: URL` for each camera.")
    for name in map(str, cameras):
        if not name.strip() or name != masked(name) or "=" in name:
            raise UserError(f"{file}: each camera needs a name without an equals sign, as in `hall: URL`.")
    try:
        stated = _File.model_validate(document)
    except ValidationError as error:
        raise UserError(bullets(f"{file} has mistakes:", [_problem(found) for found in error.errors()])) from None
    if lacking := [name for name, camera in stated.cameras.items() if not (camera.url or camera.footage)]:
        raise UserError(f"{file} gives neither a url nor footage for {some_of(lacking)}.")
    return stated


def _problem(found: Mapping[str, Any]) -> str:
    key = ".".join(masked(without_urls(str(part))) for part in found["loc"])
    if found["type"] == "extra_forbidden":
        return f"{key}: unknown key; the keys are {', '.join((_Camera if found['loc'][1:] else _File).model_fields)}"
    return f"{key}: {found['msg'].removeprefix('Input ')}"


def _beside(file: Location, path: str) -> Location:
    """Return a path that the file states. A relative one starts at the file's folder."""
    check_not_address(path)
    return Location.of(path if "://" in path or os.path.isabs(os.path.expanduser(path)) else (file.parent / path).uri)


@contextmanager
def _naming(place: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{place}: {error}") from None
