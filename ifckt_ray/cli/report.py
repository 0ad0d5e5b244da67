"""``ifckt report``"""

from typing import Annotated

from typer import Argument

from ifckt_ray.cli.arguments import NoPictures, Replace
from ifckt_ray.utils import Location


def command(
    run: Annotated[str, Argument(metavar="RUN", help="A run or search folder")],
    no_pictures: NoPictures = False,
    replace: Replace = False,
) -> None:
    """Write a folder's report.html again. For a search that has not finished, it shows the trials so far."""
    from ifckt_ray.report import write_report
    from ifckt_ray.runs.folder import SearchFolder, open_folder
    from ifckt_ray.tune.interim import write_search_report

    folder = open_folder(Location.of(run))
    if isinstance(folder, SearchFolder):
        print(write_search_report(folder, replace, not no_pictures))
    else:
        print(write_report(folder, replace, not no_pictures))
