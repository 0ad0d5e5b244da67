"""``ifckt report``"""

from typing import Annotated

from typer import Argument

from ifckt_ray.cli.arguments import Replace
from ifckt_ray.utils import Location


def command(
    run: Annotated[str, Argument(metavar="RUN", help="A run or search folder")], replace: Replace = False
) -> None:
    """Write a folder's report.html again. For a search that has not finished, it shows the trials so far."""
    from ifckt_ray.report import write_report
    from ifckt_ray.runs.folder import SearchFolder, open_folder
    from ifckt_ray.tune.interim import write_search_report

    folder = open_folder(Location.of(run))
    print(write_search_report(folder, replace) if isinstance(folder, SearchFolder) else write_report(folder, replace))
