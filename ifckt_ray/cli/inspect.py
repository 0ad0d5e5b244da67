"""``ifckt inspect``"""

from typing import Annotated

from typer import Option

from ifckt_ray.cli.arguments import Data, Fps, Json, Options, Replace, options_from
from ifckt_ray.cli.printing import print_survey
from ifckt_ray.config.schema import FPS
from ifckt_ray.utils import Location


def command(
    data: Data,
    preview: Annotated[
        str | None, Option(metavar="PNG", help="Draw a few images of each camera, with their points")
    ] = None,
    option: Options = None,
    fps: Fps = FPS,
    replace: Replace = False,
    as_json: Json = False,
) -> None:
    """Check a data set, and say what it holds: its format, splits, images, heads and cameras."""
    from ifckt_ray.data.ingest.survey import survey
    from ifckt_ray.data.ingest.writer import open_data

    root = Location.of(data)
    opened = open_data(root, fps=fps, options=options_from(option))
    print_survey(*survey(opened, root, None if preview is None else Location.of(preview), replace), as_json)
