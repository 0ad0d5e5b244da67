"""The state of a search. All of it is stored in the search folder, so any later driver can resume the search.

A trial is a run folder, ``trials/NNN``. Its record is written when it is proposed, and its ``result.json`` when it
has ended. Optuna's study is rebuilt from these. A finalist has further runs, in ``again/`` and ``full/``.
"""

import math
import time
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ifckt_ray.config import Config, StageId
from ifckt_ray.config.stages import STEP_KEYS, steps_of
from ifckt_ray.engine.candidates import Train, complete, forget_lost_model
from ifckt_ray.engine.job import Job, Milestone
from ifckt_ray.runs.checkpoints import Checkpoints
from ifckt_ray.runs.folder import STAGES, RunFolder, SearchFolder
from ifckt_ray.runs.results import Trial
from ifckt_ray.tune import pruning, sharing
from ifckt_ray.tune.records import Records
from ifckt_ray.tune.space import Space
from ifckt_ray.utils import Location

FAR_TOO_SLOW = 1.5
"""A trial that takes this many times `search.max_ms` is not trained. Nearer ones show what more time would buy."""


@dataclass(frozen=True)
class TrialStore:
    base: Job
    """The search's config and data."""
    folder: SearchFolder
    space: Space
    opened: float = field(default_factory=time.time)

    @property
    def records(self) -> Records:
        return Records(self.folder)

    @property
    def budget(self) -> int:
        return self.space.trials(self.base.cfg)

    @cached_property
    def screening(self) -> float:
        """The share of their steps that trials train. A search keeps its first trial's, or scores would not compare."""
        return self.records.read(0).screening if self.records.holds(0) else self.base.cfg.search.screening

    def ended(self) -> list[int]:
        return [number for number in self.records.numbers() if self.folder.trial(number).finished()]

    def remaining(self) -> int:
        """Return the number of trials left to run. A trial that has started counts even if the budget was lowered."""
        return max(self.budget, len(self.records.numbers())) - len(self.ended())

    def time_spent(self) -> float:
        """Return the time that this command has used, as a share of `search.hours`."""
        return (time.time() - self.opened) / 3600 / (self.base.cfg.search.hours or math.inf)

    def values(self, number: int) -> dict[str, Any]:
        settings = self._config(number).flat()
        return {key: settings[key] for key in self.space.dimensions}

    def trial(self, number: int) -> Trial:
        """Return the summary of a trial that has ended."""
        result = self.folder.trial(number).result()
        if result.scoring != self.base.scoring:  # it has lost its model, and the scoring has changed
            result = result.model_copy(update={"score": None})
        trial = Trial.of(result, number, self.values(number), self.records.read(number).parent)
        return trial.model_copy(update={"too_slow": self.is_too_slow(trial.seconds_per_frame)})

    def is_too_slow(self, seconds_per_frame: float | None) -> bool:
        return 1000 * (seconds_per_frame or 0) > (self.base.cfg.search.max_ms or math.inf)

    def score_again(self, train: Train) -> None:
        """Score the ended trials as this command scores new ones, so that the sampler can compare them."""
        for number in self.ended():
            job = self.job(number)
            if job.candidate.result().scoring != job.scoring and job.candidate.model.is_file():
                forget_lost_model(job)  # a damaged one cannot be scored
            complete(job, train)

    def run(self, number: int, train: Train) -> None:
        """Train or resume a trial. After trial 0, even a failed one, train the baseline."""
        for job in filter(None, [self.job(number), self.baseline() if number == 0 else None]):
            finish(job, train)

    def baseline(self) -> Job | None:
        """Return the unadapted model's job, if any. It has the config's own values, and the first trial's steps."""
        cfg = self.base.cfg
        if not cfg.has_baseline:
            return None
        steps = {STEP_KEYS[stage]: len(steps) for stage, steps in self.space.first_steps(cfg).items()}
        return replace(self._base_of(0), cfg=cfg.changed(steps)).baseline(self.folder.unadapted)

    def train_common_stages(self, train: Train) -> None:
        """Train the stages that all trials share, so that concurrent trials do not each train them."""
        cfg, folder = self.base.cfg, self.folder.common
        common = sharing.common_stages(self.space, cfg)
        if any(steps_of(cfg)[stage] for stage in common) and not folder.finished():
            rest = {"train.stage2_steps": 0} | ({} if StageId.ALIGNMENT in common else {"train.stage1_steps": 0})
            cfg = cfg.changed(rest | {"output": str(folder.root)})
            complete(replace(self.base, cfg=cfg, folder=folder, candidate=folder, scored=False), train)
            Checkpoints(folder.root).remove()

    def job(self, number: int) -> Job:
        """Return a trial's job. Trial 0 has the config's own values and is the reference, so it is never pruned."""
        cfg = sharing.shortened(self._config(number), self.space, self.screening)
        hooks = self.base.hooks._replace(
            milestones=self._milestones(cfg, continues=self.records.read(number).parent is not None),
            should_continue=pruning.Pruner(self.records, number, pruning.can_stop(cfg) and number > 0),
            slowest=FAR_TOO_SLOW * cfg.search.max_ms / 1000 if cfg.search.max_ms and number > 0 else None,
        )
        return replace(self._job(number, cfg, self.folder.trial(number).root), hooks=hooks)

    def again(self, number: int) -> Job:
        """Return the job that repeats a trial with another seed."""
        trial = self.job(number)
        return self._job(number, trial.cfg.changed({"seed": trial.cfg.seed ^ 1}), trial.folder.root / "again")

    def full(self, number: int) -> Job:
        """Return the job that trains a trial's values for all their steps. Without screening, that is the trial."""
        root = self.folder.trial(number).root
        return self._job(number, self._config(number), root / "full" if self.screening < 1 else root)

    def _config(self, number: int) -> Config:
        return self.space.configure(self.base.cfg, self.records.read(number).params)

    def _job(self, number: int, cfg: Config, root: Location) -> Job:
        folder = RunFolder(root)
        return replace(self._base_of(number), cfg=cfg.changed({"output": str(root)}), folder=folder, candidate=folder)

    def _base_of(self, number: int) -> Job:
        """Return the search's job. If trials share no stages, it has a stage cache of this trial's own."""
        if self.base.cfg.search.shared_stages:
            return self.base
        own = self.base.cache._replace(stages=self.folder.trial(number).root / STAGES, borrowed_stages=())
        return replace(self.base, cache=own)

    def _milestones(self, cfg: Config, continues: bool) -> list[Milestone]:
        """Return the milestones that can prune this trial or make it a parent. Reused stages have none."""
        stops, taken = pruning.can_stop(cfg), sharing.common_stages(self.space, cfg)
        taken += [StageId.ALIGNMENT] if continues else []
        milestones = pruning.within_longer_stage(cfg) if stops else []
        milestones += pruning.after_stage_one(cfg) if stops or sharing.has_two_phases(self.space, cfg) else []
        return sorted(milestone for milestone in milestones if milestone.stage not in taken)


def finish(job: Job, train: Train) -> None:
    """Train or resume one of a search's runs. Only one that failed keeps its checkpoints, as it may be tried again."""
    complete(job, train)
    if not job.candidate.result().failure:
        Checkpoints(job.folder.root).remove()
