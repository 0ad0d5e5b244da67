"""``ifckt inspect``"""

from ifckt_ray.cli.arguments import Data, Json
from ifckt_ray.cli.printing import print_data
from ifckt_ray.storage import Location


def command(data: Data, as_json: Json = False) -> None:
    """Say what a data set holds: its format, splits, images and heads."""
    from ifckt_ray.data.ingest import describe

    print_data(describe(Location.of(data)), as_json)
