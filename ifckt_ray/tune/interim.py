"""Reads a search's trials from its folder alone, while it runs or after it was stopped."""

from ifckt_ray.config import load_config
from ifckt_ray.report import write_interim_report, write_report
from ifckt_ray.runs.claim import SEARCH_SPACE
from ifckt_ray.runs.folder import CONFIG, SearchFolder
from ifckt_ray.runs.results import Trial
from ifckt_ray.tune.records import Records
from ifckt_ray.tune.space import Space, as_values
from ifckt_ray.utils import Location


def write_search_report(folder: SearchFolder, replace: bool, pictures: bool = True) -> Location:
    """Write the report of the search's result or, if it has gone on since or has none, of its trials so far."""
    records, claim = Records(folder).all(), folder.claimed()
    has_winner = not (folder.best.finished() and folder.best.result().failure)
    if not claim or (folder.finished() and has_winner and len(folder.result().trials) >= len(records)):
        return write_report(folder, replace, pictures)
    trials = []
    for number, record in enumerate(records):
        if folder.trial(number).finished():
            result = folder.trial(number).result()
            trials.append(Trial.of(result, number, as_values(record.params), record.parent))
    budget = Space.load(claim.experiment[SEARCH_SPACE]).trials(load_config(str(folder.root / CONFIG)))
    return write_interim_report(folder, trials, max(budget, len(records)) - len(trials), replace)
