"""``ifckt predict``"""

import sys
from contextlib import redirect_stdout
from typing import Annotated, Literal

from typer import Argument, Option

from ifckt_ray.cli.arguments import Fps, Json, Model, Replace, Roi
from ifckt_ray.cli.printing import print_predictions
from ifckt_ray.config.schema import FPS
from ifckt_ray.utils import Location, UserError, bullets


def command(
    model: Model,
    inputs: Annotated[list[str], Argument(metavar="INPUT ...", help="Images, videos, or folders of them")],
    csv: Annotated[str | None, Option(metavar="FILE", help="Write a row an image or frame")] = None,
    maps: Annotated[str | None, Option(metavar="DIR", help="Write each density map, as .npy")] = None,
    overlays: Annotated[str | None, Option(metavar="DIR", help="Write each image under its heat map")] = None,
    roi: Roi = None,
    fps: Fps = FPS,
    runtime: Annotated[
        Literal["ray", "local"] | None, Option(help="By default ray for a large job on S3, if a cluster is running")
    ] = None,
    replace: Replace = False,
    as_json: Json = False,
) -> None:
    """Count the people in images and videos. Run again, it finishes its table."""
    from ifckt_ray.commands.predict import Request, predict

    given = {"csv": csv, "maps": maps, "overlays": overlays, "roi": roi}
    places = {name: Location.of(path) for name, path in given.items() if path is not None}
    request = Request(**places, fps=fps, runtime=runtime, replace=replace)
    with redirect_stdout(sys.stderr):  # Ray prints there too
        predictions, failures = predict(Location.of(model), inputs, request)
    print_predictions(predictions, as_json)
    if failures:
        raise UserError(bullets("These could not be counted:", failures))
