"""``report`` for a history: the page of counts over a period."""

import posixpath
from datetime import datetime

from ifckt_ray.inference.page.history import fill
from ifckt_ray.inference.page.render import CountsPage
from ifckt_ray.runs.outputs import check_output, mark_of
from ifckt_ray.utils import Location, UserError


def write_history_page(
    history: Location, output: Location | None, since: str | None, until: str | None, replace: bool
) -> Location:
    """Write the page, by default beside the history and with its name."""
    output = output or history.parent / f"{posixpath.splitext(history.name)[0]}.html"
    check_output(output, mark := mark_of("report", history.real()), replace, [history])
    page = CountsPage([mark], level=None)
    fill(page, history, _unix_time(since, "--since"), _unix_time(until, "--until"))
    if not page.has_counts():
        raise UserError(f"{history} has no row with a clock time{' in that period' * bool(since or until)}.")
    output.write(page.render({}))
    return output


def _unix_time(text: str | None, option: str) -> float | None:
    try:
        return None if text is None else datetime.fromisoformat(text).timestamp()
    except ValueError:
        raise UserError(f"{option} takes a day or a time, such as 2025-10-06 or 2025-10-06T08:00.") from None
