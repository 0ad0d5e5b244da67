"""A search's memory. It is the search folder and nothing else, so any later driver can take the search up.

A trial is a run folder, ``trials/NNN``. ``trial.json`` there records its values when it is proposed, and its
``result.json`` that it has ended. Optuna's study is rebuilt from these.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count, takewhile

import optuna

from ifckt_ray.engine.job import Job
from ifckt_ray.errors import TrainingError
from ifckt_ray.runs.folder import SearchFolder
from ifckt_ray.runs.formats import TRIAL
from ifckt_ray.runs.results import Trial
from ifckt_ray.storage import Location
from ifckt_ray.tune.space import Params, Space

STUDY = "ifckt"
MOST_RANDOM_TRIALS = 10


@dataclass(frozen=True)
class Ledger:
    base: Job
    """The search's config and data."""
    folder: SearchFolder
    space: Space

    def proposed(self) -> list[int]:
        return list(takewhile(lambda number: self._record(number).is_file(), count()))

    def ended(self) -> list[int]:
        return [number for number in self.proposed() if self.folder.trial(number).finished()]

    def remaining(self) -> int:
        """A smaller budget drops no trial that was started."""
        return max(self.base.cfg.search.trials, len(self.proposed())) - len(self.ended())

    def trial(self, number: int) -> Trial:
        """A trial that has ended."""
        result, settings = self.folder.trial(number).result(), self.job(number).cfg.flat()
        values = {key: settings[key] for key in self.space.dimensions}
        return Trial(number=number, values=values, seconds=result.seconds, score=result.score, failure=result.failure)

    def study(self, storage: optuna.storages.BaseStorage) -> optuna.Study:
        """Knows the trials that ended, and asks first for those that were cut short. Their numbers are kept."""
        cfg, proposed = self.base.cfg, self.proposed()
        sampler = optuna.samplers.TPESampler(
            seed=cfg.seed + len(proposed),  # or a resumed search would draw its first values again
            n_startup_trials=min(max(2, cfg.search.trials // 3), MOST_RANDOM_TRIALS),
            constant_liar=True,
        )
        study = optuna.create_study(storage=storage, sampler=sampler, study_name=STUDY, direction="minimize")
        for number in proposed:
            params = self._params(number)
            if self.folder.trial(number).finished():
                value, distributions = self.objective(number), self.space.distributions()
                study.add_trial(optuna.trial.create_trial(params=params, distributions=distributions, value=value))
            else:
                study.enqueue_trial(params)
        if not proposed:
            study.enqueue_trial(self.space.first(cfg))
        return study

    def propose(self, trial: optuna.Trial) -> dict[str, int]:
        """Draw a trial's values and record them. From here on, its number is all that is passed around."""
        self._record(trial.number).write(TRIAL.dumps({"params": self.space.suggest(trial)}))
        return {"number": trial.number}

    def run(self, number: int, train: Callable[[Job], None]) -> float:
        """Train a trial, or resume it. One that its values make fail is recorded; any other error is raised."""
        job = self.job(number)
        job.folder.claim(job.cfg, job.contents)
        try:
            train(job)
        except TrainingError as error:
            job.folder.write_result(job.result(steps=0, seconds=0, score=None, failure=str(error)))
        return self.objective(number)

    def objective(self, number: int) -> float:
        """A failed trial scores worst, which steers the sampler away; Optuna would ignore one marked FAIL."""
        score = self.folder.trial(number).usable_score()
        return score.value if score else math.inf

    def _record(self, number: int) -> Location:
        return self.folder.trial(number).root / "trial.json"

    def _params(self, number: int) -> Params:
        return dict(TRIAL.read(self._record(number))["params"])

    def job(self, number: int) -> Job:
        folder = self.folder.trial(number)
        cfg = self.space.configure(self.base.cfg, self._params(number)).changed({"output": str(folder.root)})
        return replace(self.base, cfg=cfg, folder=folder, compares=self.base.compares and number == 0)
