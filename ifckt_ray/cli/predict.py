"""``ifckt predict``"""

from typing import Annotated, Any, Literal

from typer import Argument, Option

from ifckt_ray.cli.arguments import Device, Duration, Json, NoPictures, Replace, Roi, Timezone, check_rate
from ifckt_ray.utils import Location, UserError


def command(
    model: Annotated[
        str | None, Argument(metavar="MODEL", help="A run or search folder, a model.safetensors or an .onnx file")
    ] = None,
    inputs: Annotated[
        list[str] | None,
        Argument(
            metavar="INPUT ...", help="Images, videos, folders or cameras' URLs. NAME= before one names its camera"
        ),
    ] = None,
    cameras: Annotated[
        str | None, Option(metavar="FILE", help="A site's cameras, zones, capacities and models, in YAML")
    ] = None,
    csv: Annotated[str | None, Option(metavar="FILE", help="Write a row an image or frame")] = None,
    maps: Annotated[str | None, Option(metavar="DIR", help="Write each density map, as .npy")] = None,
    overlays: Annotated[str | None, Option(metavar="DIR", help="Write each image under its heat map")] = None,
    report: Annotated[str | None, Option(metavar="FILE.html", help="Write a page of counts over time")] = None,
    jsonl: Annotated[bool, Option("--jsonl", help="Print each row as a line of JSON, and nothing else")] = False,
    db: Annotated[str | None, Option(metavar="FILE", help="Add the rows to a history in SQLite")] = None,
    metrics: Annotated[
        str | None, Option(metavar="[HOST:]PORT", help="Serve Prometheus metrics; without HOST, to this machine alone")
    ] = None,
    mqtt: Annotated[
        str | None, Option(metavar="URL", help="Publish to mqtt://HOST, with Home Assistant's discovery")
    ] = None,
    no_pictures: NoPictures = False,
    any_view: Annotated[
        bool, Option("--any-view", help="Do not compare frames with what the model's cameras showed")
    ] = False,
    roi: Roi = None,
    zones: Annotated[
        str | None,
        Option(
            metavar="FILE",
            help="Also count within polygons: ZONE: [[x, y], ...], or as Frigate, supervision or LabelMe save them",
        ),
    ] = None,
    fps: Annotated[
        float | None,
        Option(
            metavar="RATE", callback=check_rate, help="Frames a second to take from videos and streams; by default 1"
        ),
    ] = None,
    duration: Duration = None,
    timezone: Timezone = None,
    runtime: Annotated[
        Literal["ray", "local"] | None, Option(help="By default ray for a large job on S3, if a cluster is running")
    ] = None,
    device: Device = None,
    replace: Replace = False,
    as_json: Json = False,
) -> None:
    """Count the people in images, videos and live streams. Run again, it finishes its table."""
    from ifckt_ray.commands.predict import predict
    from ifckt_ray.inference.readings import PredictOptions
    from ifckt_ray.inference.site import Site

    if cameras is None and (model is None or not inputs):
        raise UserError("Give a MODEL and at least one INPUT, or --cameras FILE.")
    if as_json and jsonl:
        raise UserError("--json and --jsonl both print to standard output. Give one of them.")
    site = Site() if cameras is None else Site.read(Location.of(cameras))
    given = {"csv": csv, "maps": maps, "overlays": overlays, "report": report, "db": db, "roi": roi}
    options: dict[str, Any] = {name: Location.of(path) for name, path in given.items() if path is not None}
    options |= {"zones": zones, "fps": fps, "duration": duration, "runtime": runtime, "device": device}
    options |= {"jsonl": jsonl, "metrics": metrics, "mqtt": mqtt}
    options |= {"no_pictures": no_pictures, "any_view": any_view, "timezone": timezone}
    options = site.options | {name: value for name, value in options.items() if value is not None}
    chosen = None if model is None else Location.of(model)
    predict(chosen, inputs or [], PredictOptions(**options, replace=replace, as_json=as_json), site)
