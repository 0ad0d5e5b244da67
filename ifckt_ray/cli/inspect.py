"""``ifckt inspect``"""

from typing import Annotated

from typer import Option

from ifckt_ray.cli.arguments import Data, Fps, Json, Options, Replace, options_from
from ifckt_ray.cli.printing import print_data
from ifckt_ray.config.schema import FPS
from ifckt_ray.utils import Location


def command(
    data: Data,
    preview: Annotated[str | None, Option(metavar="PNG", help="Draw the points on a few of the images")] = None,
    option: Options = None,
    fps: Fps = FPS,
    replace: Replace = False,
    as_json: Json = False,
) -> None:
    """Check a data set, and say what it holds: its format, splits, images and heads."""
    from ifckt_ray.data.ingest.preview import write_preview
    from ifckt_ray.data.ingest.raw import RawData
    from ifckt_ray.data.ingest.writer import check_shards, open_data

    root = Location.of(data)
    opened = open_data(root, fps=fps, options=options_from(option))
    if not isinstance(opened, RawData):
        check_shards(root, opened)
    if preview is not None:
        write_preview(opened, root, Location.of(preview), replace)
    print_data(opened.read() if isinstance(opened, RawData) else opened, as_json)
