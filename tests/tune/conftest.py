import math
from pathlib import Path

import pytest

from ifckt_ray.config.stages import steps_of
from ifckt_ray.runs.folder import RunFolder
from ifckt_ray.runtime.local import LocalRuntime
from ifckt_ray.utils import Location


@pytest.fixture
def fake_trainer(finished, monkeypatch):
    """Trains nothing, and scores a job by a formula of its values. Returns the list of the jobs that it is given."""
    model, evidence, jobs = Path(finished.model_path).read_bytes(), RunFolder(Location(finished.output)).evidence(), []

    real = LocalRuntime.train

    def train(runtime, job):
        if not job.scored:
            return real(runtime, job)
        jobs.append(job)
        method = job.cfg.method
        value = abs(math.log(method.gamma1 / 0.1)) + abs(method.lambda_ - 0.5)
        for milestone in job.hooks.milestones:
            if not job.hooks.should_continue(milestone, value):
                return job.candidate.write_result(job.result(milestone.step, 0, None, None, stopped=str(milestone)))
        job.candidate.model.write(model)
        job.candidate.write_evidence(evidence)
        steps = sum(map(len, steps_of(job.cfg).values()))
        return job.candidate.write_result(
            job.result(steps, 0, finished.score.model_copy(update={"value": value}), None)
        )

    monkeypatch.setattr(LocalRuntime, "train", train)
    return jobs
