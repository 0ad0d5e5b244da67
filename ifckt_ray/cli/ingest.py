"""``ifckt ingest``"""

from typing import Annotated

from typer import Argument, Option

from ifckt_ray.cli.arguments import Fps, Json, Options, Replace, options_from
from ifckt_ray.cli.printing import print_data
from ifckt_ray.config.schema import FPS
from ifckt_ray.utils import Location


def command(
    source: Annotated[str, Argument(metavar="SRC", help="A folder of images, with or without labels, or a video")],
    destination: Annotated[str, Argument(metavar="DEST", help="A local folder or an s3:// URI")],
    layout: Annotated[
        str | None, Option("--format", metavar="F", help="A layout, such as points-csv or images; else detected")
    ] = None,
    no_labels: Annotated[bool, Option("--no-labels", help="Take the images alone")] = False,
    skip_damaged: Annotated[bool, Option("--skip-damaged", help="Leave out images that cannot be read")] = False,
    option: Options = None,
    fps: Fps = FPS,
    replace: Replace = False,
    as_json: Json = False,
) -> None:
    """Check a folder of images and labels, and write it as Parquet shards."""
    from ifckt_ray.data.ingest.raw import RawData
    from ifckt_ray.data.ingest.writer import ingest

    raw = RawData.open(Location.of(source), layout, not no_labels, skip_damaged, fps, options_from(option))
    print_data(ingest(raw, Location.of(destination), replace), as_json)
