"""What an earlier search has learned, for a search that continues from its folder: ``ifckt tune SEARCH``."""

import math

from optuna.trial import FrozenTrial, create_trial

from ifckt_ray.config import Config
from ifckt_ray.runs.folder import STAGES, SearchFolder, folder_at
from ifckt_ray.tune.space import Space, as_params
from ifckt_ray.utils import Location


def earlier_trials(cfg: Config, space: Space, defaults_score: float) -> list[FrozenTrial]:
    """Return its trials that lie within this space. Their scores are scaled to this search's.

    Its leader's values are this search's defaults, so their two scores give the factor, even on another camera.
    """
    reused = next(map(Location.of, cfg.paths("reuse").values()), None)
    folder = folder_at(reused.parent) if reused and reused.name == STAGES else None
    if not (isinstance(folder, SearchFolder) and folder.finished() and (claim := folder.claimed())):
        return []
    result, found = folder.result(), []
    leader, own = result.leader(), cfg.flat()
    if result.preset != cfg.preset or not (leader and 0 < leader.objective < math.inf):
        return []
    for trial in result.trials:
        values = {key: trial.values.get(key, claim.experiment.get(key, own[key])) for key in space.dimensions}
        others = {key: value for key, value in trial.values.items() if key not in values}
        is_within = all(space.dimensions[key].holds(value) for key, value in values.items())
        if is_within and all(own.get(key) == value for key, value in others.items()):
            score = defaults_score * trial.objective / leader.objective
            found.append(create_trial(params=as_params(values), distributions=space.distributions(), value=score))
    return found
