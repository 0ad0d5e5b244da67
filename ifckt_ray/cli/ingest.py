"""``ifckt ingest``"""

import dataclasses
from typing import Annotated

from typer import Argument, Option

from ifckt_ray.cli.arguments import Duration, Fps, Json, Options, Replace, Timezone, options_from
from ifckt_ray.cli.printing import print_data
from ifckt_ray.config.schema import FPS
from ifckt_ray.utils import Location, UserError, bullets
from ifckt_ray.utils.urls import check_not_address


def command(
    sources: Annotated[
        list[str],
        Argument(
            metavar="SRC ... DEST",
            help="SRC is a folder of images, with or without labels; a video; or cameras' URLs. NAME= names a camera. "
            "DEST is a local folder or an s3:// URI",
        ),
    ],
    cameras: Annotated[str | None, Option(metavar="FILE", help="Record a site's cameras, in place of SRC")] = None,
    layout: Annotated[
        str | None, Option("--format", metavar="F", help="A layout, such as points-csv or images; else detected")
    ] = None,
    no_labels: Annotated[bool, Option("--no-labels", help="Take the images alone")] = False,
    skip_damaged: Annotated[bool, Option("--skip-damaged", help="Leave out images that cannot be read")] = False,
    option: Options = None,
    fps: Fps = FPS,
    duration: Duration = None,
    timezone: Timezone = None,
    replace: Replace = False,
    as_json: Json = False,
) -> None:
    """Check a folder of images and labels, or record live streams, and write it as Parquet shards."""
    from ifckt_ray.data.clock import zone_named
    from ifckt_ray.data.given import named, with_lists_read
    from ifckt_ray.data.ingest.raw import RawData
    from ifckt_ray.data.ingest.recording import record
    from ifckt_ray.data.ingest.writer import ingest
    from ifckt_ray.data.live import check_duration
    from ifckt_ray.data.stream import is_stream, parse_streams
    from ifckt_ray.inference.site import streams_of_site

    *sources, destination = sources
    check_not_address(destination)
    if bool(sources) == (cameras is not None):
        raise UserError("Give what to read and then the destination, or --cameras FILE and only the destination.")
    sources, zone = with_lists_read(sources), zone_named(timezone)
    streams = parse_streams(sources) if cameras is None else streams_of_site(Location.of(cameras))
    check_duration(duration, streams)
    if all(map(is_stream, sources)):
        manifest, failures = record(streams, Location.of(destination), fps, duration, replace, zone, bool(cameras))
        print_data(manifest, as_json)
        if failures:
            raise UserError(bullets("These could not be recorded:", failures))
        return
    if len(sources) > 1:
        raise UserError("Give one folder or video, or else only live streams, and then the destination.")
    camera, path = named(sources[0])
    raw = RawData.open(Location.of(path), layout, not no_labels, skip_damaged, fps, options_from(option))
    raw = dataclasses.replace(raw, camera=camera, timezone=zone)
    print_data(ingest(raw, Location.of(destination), replace), as_json)
