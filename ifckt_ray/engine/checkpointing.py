"""Saves the training state, and resumes from a checkpoint or from a cached stage."""

from ifckt_ray.config import StageId
from ifckt_ray.config.stages import warms_up_without_graph
from ifckt_ray.engine.distributed import Worker
from ifckt_ray.engine.job import Job
from ifckt_ray.engine.metrics import MetricsLogger
from ifckt_ray.engine.stage_cache import cached_stages, find_stage, stage_file
from ifckt_ray.engine.state import TrainState
from ifckt_ray.runs.checkpoints import Checkpoints, write_state
from ifckt_ray.runs.formats import STAGE
from ifckt_ray.runs.scales import Scales
from ifckt_ray.runs.tensorboard import write_events
from ifckt_ray.utils import Update


class CheckpointManager:
    def __init__(self, state: TrainState, metrics: MetricsLogger, job: Job, worker: Worker) -> None:
        self._state, self._metrics, self._job, self._worker = state, metrics, job, worker
        self._files = Checkpoints(job.folder.root)
        self._saved_step = self._saved_rows = 0

    def resume(self) -> None:
        """Load the newest checkpoint, and drop the metrics after it. Without one, load the latest cached stage."""
        state, job, worker = self._state, self._job, self._worker
        if (saved := self._files.newest(worker.warn)) is not None:
            state.load_state_dict(saved)
            if job.cfg.taught:  # on other hardware, a near tie could give another
                state.network.set_scales(Scales(**{"max_size": job.cfg.data.max_size} | saved["scales"]))
            self._metrics.rows = [row for row in job.folder.metrics() if row["step"] <= state.step]
            self._saved_rows = len(self._metrics.rows)
            worker.show(Update("resuming after step", state.step, state.step))
        else:
            for stage in cached_stages(job):
                saved = find_stage(stage, job, worker.warn)
                # Another run may store the stage just now, so that only some of the workers find it.
                if worker.all_agree(saved is not None) and saved is not None:
                    state.load_stage(saved, with_graph=stage != StageId.WARM_UP or not warms_up_without_graph(job.cfg))
                    self._metrics.write([row | {"seconds": 0} for row in saved["rows"]])
                    worker.show(Update(f"reusing up to {stage.title}", state.step, state.step))
                    break
        self._saved_step = state.step

    def save(self, ended: StageId | None = None) -> None:
        """Write a checkpoint, unless this step has one. If a stage has just `ended`, also cache it for other runs."""
        if self._worker.is_main and self._state.step != self._saved_step:
            state, rows = self._state.state_dict(), self._metrics.rows
            if ended is not None and ended in cached_stages(self._job):
                write_state(stage_file(ended, self._job), STAGE, state | {"rows": rows})
            write_events(self._job.folder.root, rows[self._saved_rows :])
            self._files.save(self._state.step, state)
            self._saved_step, self._saved_rows = self._state.step, len(rows)
