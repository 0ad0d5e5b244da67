"""The training loop: step, log, checkpoint and validate. What a stage trains is up to its `Objective`."""

import math

from torch import Tensor, nn

from ifckt_ray.config import Config
from ifckt_ray.engine.checkpointing import CheckpointManager
from ifckt_ray.engine.distributed import Worker
from ifckt_ray.engine.job import Job, Milestone
from ifckt_ray.engine.metrics import MetricsLogger
from ifckt_ray.engine.pseudo_labels import Teachers
from ifckt_ray.engine.scoring import score_model
from ifckt_ray.engine.stages import Stage, schedule
from ifckt_ray.engine.state import TrainState
from ifckt_ray.utils import Update
from ifckt_ray.utils.signals import Stopped


class Trainer:
    def __init__(self, job: Job, worker: Worker, teachers: Teachers | None = None) -> None:
        self.job, self.worker, self.stages = job, worker, schedule(job.cfg)
        self.state = TrainState(job.cfg, worker.device, [stage.objective.build_critics for stage in self.stages])
        self.state.teachers = teachers
        self.state.network.keep_features_in(job.arrays)
        if teachers and job.cfg.taught:
            self.state.set_scale(teachers.scale)
        self.metrics = MetricsLogger(self.state, job, worker)
        self.checkpoints = CheckpointManager(self.state, self.metrics, job, worker)

    def train(self) -> Milestone | None:
        """Resume, and train to the end. If a search prunes the trial, return the milestone at which it did."""
        self.checkpoints.resume()
        try:
            pruned = self.validate()
            for stage in self.stages:
                if not pruned and self.state.step in stage.steps:
                    pruned = self.train_stage(stage)
        except Stopped:
            self.metrics.log()
            self.checkpoints.save()
            raise
        return pruned

    def train_stage(self, stage: Stage) -> Milestone | None:
        state, worker, cfg = self.state, self.worker, self.job.cfg
        if state.step == stage.steps.start:
            state.objective_state.clear()
        objective = stage.objective(state, self.job, worker).train()
        forward, batches = worker.parallel(objective), objective.batches()
        # DDP averages workers as equals. If the batch does not divide evenly, this makes every crop count once.
        weight = len(batches.slots) * worker.world_size / cfg.train.batch_size

        for batch in worker.batches(batches, range(state.step, stage.steps.stop)):
            terms = {name: weight * term for name, term in forward(batch, state.step).items()}
            loss, rate = objective.total_loss(terms), stage.rate(state.step)
            gradient_norm = optimizer_step(state, loss, rate, objective.clip_factor, cfg)
            state.step += 1

            self.metrics.add(stage.name, terms | {"gradient_norm": gradient_norm})
            ends_stage = state.step == stage.steps.stop
            saves = ends_stage or state.step % cfg.train.checkpoint_every == 0
            if logs := saves or state.step % cfg.train.log_every == 0:
                self.metrics.log()
            if saves:
                self.checkpoints.save(ended=stage.id if ends_stage else None)

            worker.show(Update(stage.name, state.step - stage.steps.start, len(stage.steps), self.metrics.note))
            if logs or worker.world_size == 1 or worker.device.type == "cpu":  # else the all-reduce stalls the GPUs
                worker.stop_if_asked()
            if pruned := self.validate():
                return pruned
        worker.broadcast_buffers(state.network)
        return None

    def validate(self) -> Milestone | None:
        """If this step is one of a search's milestones, score the model. Return the milestone if it is pruned."""
        job, worker, state = self.job, self.worker, self.state
        for milestone in job.milestones:
            if milestone.step == state.step and job.should_continue:
                worker.broadcast_buffers(state.network)
                score, evidence = score_model(state.network, state.teachers or state.warmup_network, job, worker)
                value = None if job.collapse(score, evidence) else score.value
                if not worker.all_agree(not worker.is_main or job.should_continue(milestone, value)):
                    return milestone
        return None


def optimizer_step(state: TrainState, loss: Tensor, rate: float, clip_factor: float, cfg: Config) -> Tensor:
    """Update the counter and its critics from one backward pass, and return the norm of the counter's gradient.

    Adversarial losses reverse the counter's gradient, so one loss trains both sides: see `losses.reverse`.
    """
    loss.backward()
    norm = nn.utils.clip_grad_norm_(state.network.parameters(), clip_factor * (cfg.train.clip_norm or math.inf))
    state.optimizer.param_groups[0]["lr"] = rate
    for optimizer in (state.optimizer, state.critic_optimizer):
        optimizer.step()
        optimizer.zero_grad()
    return norm
