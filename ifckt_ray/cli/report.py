"""``ifckt report``"""

from typing import Annotated

from typer import Argument

from ifckt_ray.cli.arguments import Replace
from ifckt_ray.utils import Location


def command(
    run: Annotated[str, Argument(metavar="RUN", help="A run or search folder")], replace: Replace = False
) -> None:
    """Write a folder's report.html again."""
    from ifckt_ray.report import write_report
    from ifckt_ray.runs.folder import open_folder

    print(write_report(open_folder(Location.of(run)), replace))
