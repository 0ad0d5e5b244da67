"""The training loop. An objective owns the forward pass and the losses; this owns the stepping."""

import math
import sys

from torch import Tensor, nn

from ifckt_ray.config import Config
from ifckt_ray.config.stages import StageId
from ifckt_ray.data.batches import Batches
from ifckt_ray.engine.job import Job
from ifckt_ray.engine.journal import Journal
from ifckt_ray.engine.stages import Stage, plan
from ifckt_ray.engine.state import TrainState
from ifckt_ray.engine.world import World
from ifckt_ray.losses import total_loss


def train(state: TrainState, job: Job, world: World, journal: Journal, until: int = sys.maxsize) -> None:
    """Run every step from the state's to `until`; by default, to the end."""
    for stage in plan(job.cfg):
        if steps := range(max(state.step, stage.steps.start), min(until, stage.steps.stop)):
            _train_stage(stage, steps, state, job, world, journal)
            world.follow_leader(state.network)


def _train_stage(stage: Stage, steps: range, state: TrainState, job: Job, world: World, journal: Journal) -> None:
    cfg = job.cfg
    if stage.id != StageId.WARM_UP and state.warmed is None:
        state.warmed = state.frozen_copy()
    objective = world.parallel(stage.objective(state, job, world).train())
    slots = world.share(cfg.train.batch_size)
    target = job.target if stage.reads_target else None
    # A student that matches its teacher's total on blurred crops alone overcounts the sharp images that it is given.
    sharp = stage.id == StageId.ENHANCEMENT and cfg.method.repaired
    batches = Batches(job.split_source()[0], target, cfg.data, cfg.seed, cfg.train.batch_size, slots, sharp)
    # Workers are averaged as equals; where the batch does not divide evenly, this makes every crop count once.
    weight = len(slots) * world.size / cfg.train.batch_size
    for batch in world.batches(batches, steps):
        terms = {name: weight * term for name, term in objective(batch, state.step).items()}
        gradient_norm = descend(state, terms, stage.rate(state.step), cfg)
        state.step += 1
        journal.record(stage, terms | {"gradient_norm": gradient_norm})


def descend(state: TrainState, terms: dict[str, Tensor], rate: float, cfg: Config) -> Tensor:
    """One backward pass moves the counter and its critics, each its own way: see `losses.reverse`."""
    method = cfg.method
    total_loss(terms, method.gamma1, method.gamma2, method.gamma3, method.repaired).backward()
    norm = nn.utils.clip_grad_norm_(state.network.parameters(), cfg.train.clip_norm or math.inf)
    state.optimizer.param_groups[0]["lr"] = rate
    for optimizer in (state.optimizer, state.critic_optimizer):
        optimizer.step()
        optimizer.zero_grad()
    return norm
