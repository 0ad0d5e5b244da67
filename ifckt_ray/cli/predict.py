"""``ifckt predict``"""

from typing import Annotated, Any, Literal

from typer import Argument, Option

from ifckt_ray.cli.arguments import Device, Duration, Fps, Json, Model, Replace, Roi
from ifckt_ray.config.schema import FPS
from ifckt_ray.utils import Location


def command(
    model: Model,
    inputs: Annotated[
        list[str], Argument(metavar="INPUT ...", help="Images, videos, folders of them, or cameras as [NAME=]URL")
    ],
    csv: Annotated[str | None, Option(metavar="FILE", help="Write a row an image or frame")] = None,
    maps: Annotated[str | None, Option(metavar="DIR", help="Write each density map, as .npy")] = None,
    overlays: Annotated[str | None, Option(metavar="DIR", help="Write each image under its heat map")] = None,
    report: Annotated[str | None, Option(metavar="FILE.html", help="Write a page of counts over time")] = None,
    roi: Roi = None,
    zones: Annotated[
        str | None, Option(metavar="FILE", help="Also count within polygons: YAML, as ZONE: [[x, y], ...]")
    ] = None,
    fps: Fps = FPS,
    duration: Duration = None,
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

    given = {"csv": csv, "maps": maps, "overlays": overlays, "report": report, "roi": roi}
    options: dict[str, Any] = {name: Location.of(path) for name, path in given.items() if path is not None}
    options |= {"zones": zones, "fps": fps, "duration": duration, "runtime": runtime, "device": device}
    predict(Location.of(model), inputs, PredictOptions(**options, replace=replace, as_json=as_json))
