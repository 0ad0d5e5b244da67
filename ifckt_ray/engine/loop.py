"""The training loop: step, log, checkpoint and validate. What a stage trains is up to its `Objective`."""

import math

import torch
from torch import Tensor, nn

from ifckt_ray.config import Config
from ifckt_ray.data.batches import Batches
from ifckt_ray.engine.checkpointing import CheckpointManager
from ifckt_ray.engine.distributed import Worker
from ifckt_ray.engine.job import Job, Milestone
from ifckt_ray.engine.memory import crops_that_fit, parts
from ifckt_ray.engine.metrics import MetricsLogger
from ifckt_ray.engine.objectives.base import Batch, Objective, Terms
from ifckt_ray.engine.scoring import score_model
from ifckt_ray.engine.stages import Stage, schedule
from ifckt_ray.engine.state import TrainState
from ifckt_ray.utils import Update
from ifckt_ray.utils.signals import Stopped


class Trainer:
    def __init__(self, job: Job, worker: Worker) -> None:
        self.job, self.worker, self.stages = job, worker, schedule(job.cfg, job.code)
        self.state = TrainState(job.cfg, worker.device, [stage.objective.build_critics for stage in self.stages])
        self.state.network.keep_features_in(job.crop_store)
        if job.pseudo_labels and job.cfg.taught:
            self.state.network.set_scales(job.pseudo_labels.scales_for(job.cfg.data))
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
        objective = stage.objective(state, self.job, worker, stage.recipe).train()
        batches = objective.batches()
        crops, forward = self.crops_at_a_time(objective, batches), worker.parallel(objective)

        def terms_of(part: Batch, slots: range) -> Terms:
            # DDP averages workers as equals. This weight makes every crop count once, however the batch is divided.
            objective.slots, weight = slots, len(slots) * worker.world_size / cfg.train.batch_size
            return {name: weight * term for name, term in forward(part, state.step).items()}

        for batch in self.metrics.timed(worker.batches(batches, range(state.step, stage.steps.stop))):
            if stage.settles(state.step):
                state.network.encoder.eval()
            *earlier, last = parts(batch, batches.slots, crops)
            for part in earlier:
                with worker.accumulating(forward):
                    objective.total_loss(terms := terms_of(*part)).backward()
                self.metrics.add(stage.name, terms)
            loss, rate = objective.total_loss(terms := terms_of(*last)), stage.rate(state.step)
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

    def crops_at_a_time(self, objective: Objective, batches: Batches) -> int:
        """Return how many crops of a domain go through the network together. On a GPU, it is as many as fit."""
        cfg, device, step = self.job.cfg, self.worker.device, self.state.step
        if cfg.model.train_batch_norm:  # its statistics are those of the whole batch
            return len(batches.slots)
        crops = min(len(batches.slots), cfg.train.micro_batch or cfg.train.batch_size)
        if device.type != "cuda":
            return crops
        batch = {name: torch.tensor(array, device=device) for name, array in batches(step).items()}
        return crops_that_fit(objective, batch, crops, step)

    def validate(self) -> Milestone | None:
        """If this step is one of a search's milestones, score the model. Return the milestone if it is pruned."""
        job, worker, state = self.job, self.worker, self.state
        for milestone in job.hooks.milestones:
            if milestone.step == state.step and job.hooks.should_continue:
                worker.broadcast_buffers(state.network)
                score, evidence = score_model(state.network, job, worker)
                value = None if job.collapse(score, evidence) else score.value
                if not worker.all_agree(not worker.is_main or job.hooks.should_continue(milestone, value)):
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
