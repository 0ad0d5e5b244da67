"""Keeps groups of Ray Train workers warm. Ray Train places a group, joins it in a process group, and monitors it.

A group is one `TorchTrainer.fit`, whose workers take job after job. So a search pays once for their processes,
imports and loaders. Any error ends the group, and the next job gets new processes.

The engine keeps its checkpoints in the run folder and resumes from them itself, whatever its runtime, so
Ray Train's own storage holds nothing that must last.
"""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import count
from tempfile import TemporaryDirectory
from typing import Any

import ray.train
from ray.exceptions import OutOfMemoryError
from ray.train.torch import TorchTrainer

from ifckt_ray.model.devices import cannot_train, gpu_problem
from ifckt_ray.runtime.ray import visits
from ifckt_ray.runtime.ray.cluster import environment
from ifckt_ray.runtime.ray.jobs import POLL_SECONDS, Failure, JobClient, JobQueue
from ifckt_ray.runtime.ray.machines import use_rays_network
from ifckt_ray.runtime.ray.placement import Placement
from ifckt_ray.runtime.ray.private import abort, start_callback, start_data_actors, worker_callback
from ifckt_ray.runtime.ray.relay import Relay
from ifckt_ray.runtime.ray.serving import serve
from ifckt_ray.utils import IfcktError, number_of

_SETTINGS = {
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.5",
    "RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S": "10",  # then it tries again, if the group is still needed
}


@contextmanager
def warm_workers(placement: Placement, relay: Relay) -> Iterator[JobClient]:
    """Start a group whenever there are more jobs than groups. End all of them, and free their nodes, with the block."""
    queue: Any = ray.remote(JobQueue).options(num_cpus=0, label_selector=visits.this_node()).remote()
    start_data_actors()
    closing = threading.Event()

    def supervise() -> None:
        groups, numbers = list[_Group](), count()
        try:
            while not closing.wait(POLL_SECONDS):
                groups = [group for group in groups if group.is_alive()]
                if len(groups) < min(placement.runs, ray.get(queue.demand.remote())):
                    groups.append(_Group(next(numbers), queue, placement, relay))
                    groups[-1].start()
        finally:
            for controller in ray.get(queue.dismiss.remote([group.number for group in groups])):
                abort(controller)
            for group in groups:
                group.join()
            ray.kill(queue)

    needs = number_of(placement.workers * placement.cpus_per_worker, "CPU")
    needs += f" and {number_of(placement.run_gpus, 'GPU')}" if placement.run_gpus else ""
    with environment(_SETTINGS), ThreadPoolExecutor(1) as thread:
        supervising = thread.submit(supervise)
        try:
            yield JobClient(queue, relay, needs)
        finally:
            closing.set()
            supervising.result()


class _Group(threading.Thread):
    """One Ray Train run: DDP over NCCL on GPUs, and over gloo on CPUs."""

    def __init__(self, group: int, queue: Any, placement: Placement, relay: Relay) -> None:
        super().__init__(daemon=True)
        self.number, self._queue, self._placement = group, queue, placement
        self._scratch = TemporaryDirectory()
        gpus = {"GPU": placement.gpus_per_worker} if placement.gpus_per_worker else {}
        work = partial(serve, group, queue, placement, relay, ray.util.get_node_ip_address())
        self._trainer = TorchTrainer(
            lambda: work(),
            scaling_config=ray.train.ScalingConfig(
                num_workers=placement.workers,
                use_gpu=bool(gpus),
                resources_per_worker={"CPU": placement.cpus_per_worker, **gpus},
            ),
            run_config=ray.train.RunConfig(
                storage_path=self._scratch.name,
                failure_config=ray.train.FailureConfig(max_preemption_failures=0),  # type: ignore[call-arg]
                callbacks=[
                    start_callback(lambda controller: ray.get(queue.may_start.remote(group, controller))),
                    worker_callback(use_rays_network),
                ],
            ),
        )

    def run(self) -> None:
        with self._scratch:
            try:
                self._trainer.fit()
            except Exception as error:  # whatever it is, a job may be waiting for the answer
                if not ray.get(self._queue.is_dismissed.remote(self.number)):
                    ray.get(self._queue.fail.remote(self.number, _failure(error, self._placement)))
        ray.get(self._queue.dismiss.remote([self.number]))  # a controller lives as long as its handle


def _failure(error: Exception, placement: Placement) -> Failure:
    causes = list(getattr(error, "worker_failures", {}).values())
    explained = next((cause for cause in causes if isinstance(cause, IfcktError)), None)
    if isinstance(error, ray.train.ControllerError) and placement.gpus_per_worker:
        hosts = [host for host in visits.hosts() if host.resources.gpus]  # NCCL fails before any of our code runs
        for host, answer in zip(hosts, visits.visit(hosts, lambda: [gpu_problem()]), strict=True):
            if not isinstance(answer, str) and answer[0]:
                explained = cannot_train(f"On {host.name}: {answer[0]}")
    starved = any(isinstance(getattr(cause, "health_check_failure", cause), OutOfMemoryError) for cause in causes)
    return Failure(str(error), explained, starved)
