"""``ifckt report``"""

from typing import Annotated

from typer import Argument, Option

from ifckt_ray.cli.arguments import NoPictures, Replace
from ifckt_ray.utils import Location, UserError


def command(
    run: Annotated[str, Argument(metavar="RUN", help="A run or search folder, or a history of `predict --db`")],
    since: Annotated[str | None, Option(metavar="DAY", help="For a history: the start, such as 2025-10-06")] = None,
    until: Annotated[
        str | None, Option(metavar="DAY", help="For a history: the end. By default, a week is shown")
    ] = None,
    output: Annotated[str | None, Option(metavar="FILE.html", help="For a history: the page, if not beside it")] = None,
    no_pictures: NoPictures = False,
    replace: Replace = False,
) -> None:
    """Write a folder's report.html again, with a search's trials so far. For a history, write its page of counts."""
    from ifckt_ray.runs.outputs import is_history

    if not (place := Location.of(run)).remote and is_history(place):
        from ifckt_ray.commands.history import write_history_page

        print(write_history_page(place, None if output is None else Location.of(output), since, until, replace))
        return
    if since or until or output:
        raise UserError(
            f"--since, --until and --output are for a history that `predict --db` wrote, and {place} is none."
        )
    from ifckt_ray.report import write_report
    from ifckt_ray.runs.folder import SearchFolder, open_folder
    from ifckt_ray.tune.interim import write_search_report

    folder = open_folder(place)
    if isinstance(folder, SearchFolder):
        print(write_search_report(folder, replace, not no_pictures))
    else:
        print(write_report(folder, replace, not no_pictures))
