"""``report.html``: one self-contained page, made from nothing but what its folder holds."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ifckt_ray.errors import UserError
from ifckt_ray.runs.folder import CONFIG, REPORT, RunFolder, SearchFolder
from ifckt_ray.storage import Location

_TEMPLATES = Environment(
    loader=PackageLoader(__name__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_report(folder: RunFolder | SearchFolder) -> Location:
    from ifckt_ray.report import plots

    if not folder.finished():
        raise UserError(f"{folder.root} has not finished. Run its command again to resume it.")
    page: dict[str, Any] = {"config": (folder.root / CONFIG).read_text()}
    if isinstance(folder, SearchFolder):
        search = folder.result()
        page |= {
            "result": search,
            "scores": plots.scores(search.trials),
            "losses": plots.losses(folder.best.metrics()),
        }
    else:
        page |= {"result": folder.result(), "losses": plots.losses(folder.metrics())}
    file = folder.root / REPORT
    file.write(_TEMPLATES.get_template(f"{folder.job}.html").render(page))
    return file
