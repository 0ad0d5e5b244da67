"""``report.html``: one self-contained page, built only from the files in its folder."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ifckt_ray.config.documents import read_document
from ifckt_ray.report.next_steps import next_steps, repeat_command, resume_command
from ifckt_ray.runs.folder import CONFIG, REPORT, RunFolder, SearchFolder, owner_of
from ifckt_ray.runs.outputs import check_output
from ifckt_ray.runs.results import Trial, best_of
from ifckt_ray.utils import Location, UserError

_TEMPLATES = Environment(
    loader=PackageLoader(__name__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_report(folder: RunFolder | SearchFolder, replace: bool = True, pictures: bool = True) -> Location:
    """Write the folder's report and return its path. Without `replace`, refuse to overwrite any other page."""
    from ifckt_ray.report import plots

    if not folder.finished():
        raise UserError(f"{folder.root} has not finished. Run its command again to resume it.")
    file = folder.root / REPORT
    check_output(file, "<title>IF-CKT ", replace)
    run = folder.best if isinstance(folder, SearchFolder) else folder
    after = run.adapted.evidence() or run.evidence() or run.unadapted.evidence()
    compared = folder.result().unadapted_score and (run.adapted.evidence() or run.result().winner != "unadapted")
    before = run.unadapted.evidence() if compared else None
    if after and not (pictures and _wants_pictures(folder.root)):
        after = after.model_copy(update={"heat_maps": [], "confident": [], "uncertain": []})
    page: dict[str, Any] = {
        "result": folder.result(),
        "config": (folder.root / CONFIG).read_text(),
        "after": after,
        "before": before,
        "errors": plots.errors(after, before) if after else None,
        "losses": plots.losses(run.metrics()),
        "steps": next_steps(folder),
        "repeat": repeat_command(run, folder.root),
    }
    if isinstance(folder, SearchFolder):
        search = folder.result()
        page["best"] = search.leader()
        page["search_figures"] = plots.scores(search.trials, search.unadapted_score)
        page["search_figures"] |= plots.effects(search.trials, search.importance)
        page["front"] = plots.front(search.trials, search.max_ms)
    file.write(_TEMPLATES.get_template(f"{folder.kind}.html").render(page))
    return file


def _wants_pictures(root: Location) -> bool:
    """Return the setting of the last command that ran the run or the search which this folder belongs to."""
    config = owner_of(root) / CONFIG
    return not config.is_file() or read_document(config).get("pictures") != "false"


def write_interim_report(folder: SearchFolder, trials: list[Trial], left: int, replace: bool = True) -> Location:
    """Write the report of a search that has `left` trials to go, from those that have ended."""
    from ifckt_ray.report import plots

    check_output(file := folder.root / REPORT, "<title>IF-CKT ", replace)
    unadapted = folder.unadapted.result().score if folder.unadapted.finished() else None
    page = {
        "trials": trials,
        "left": left,
        "best": best_of(trials),
        "has_model": folder.best.finished() and folder.best.result().winner,
        "resume": resume_command(folder),
        "unadapted": unadapted,
        "search_figures": plots.scores(trials, unadapted) | plots.effects(trials, {}),
    }
    file.write(_TEMPLATES.get_template("interim.html").render(page))
    return file
