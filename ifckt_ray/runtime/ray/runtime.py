"""``runtime=ray``: on the caller's ``ray.init``, else on a running cluster, else on an embedded one."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

import ray

from ifckt_ray.config import Config
from ifckt_ray.engine.job import Job
from ifckt_ray.runs.user_code import UserCode
from ifckt_ray.runtime import Capacity
from ifckt_ray.runtime.ray import cluster, visits
from ifckt_ray.runtime.ray.jobs import JobClient
from ifckt_ray.runtime.ray.placement import LOADER_CPUS, Node, Placement, place, place_embedded, total
from ifckt_ray.runtime.ray.relay import open_relay
from ifckt_ray.utils import UserError, log, number_of
from ifckt_ray.utils.signals import StopRequest
from ifckt_ray.utils.threads import usable_cores

if TYPE_CHECKING:
    from ifckt_ray.teaching.asking import Work


class RayRuntime:
    def __init__(self, callbacks: Sequence[Any] = ()) -> None:
        self.stop, self.callbacks, self._opened = StopRequest(), callbacks, ExitStack()
        self._warm = ExitStack()
        self._jobs: JobClient | None = None
        self._placement: Placement | None = None
        if not ray.is_initialized() and (address := cluster.running_address()):
            self._opened.enter_context(cluster.connected(address))

    def close(self) -> None:
        """End the workers, and the Ray connection or cluster if this runtime opened it."""
        with self._opened:
            self._warm.close()

    def on_cluster(self) -> bool:
        return bool(ray.is_initialized())

    def has_gpus(self) -> bool:
        return total(cluster.possible_nodes() if ray.is_initialized() else [cluster.this_machine()]).gpus > 0

    def check(self, cfg: Config) -> None:
        if ray.is_initialized():
            place(cfg, cluster.possible_nodes(), runs=1)
        else:
            from ifckt_ray.model.devices import require_gpu

            place_embedded(cfg, cluster.this_machine(), runs=1)
            if cfg.gpus_per_worker:
                require_gpu()

    def check_code(self, code: UserCode) -> None:
        if code.classes and ray.is_initialized():
            hosts = [host for host in visits.hosts() if host.resources.cpus]
            for host, problem in zip(hosts, visits.visit(hosts, code.import_all), strict=True):
                if problem:
                    raise UserError(f"On {host.name}: {problem}")

    def describe(self, cfg: Config, runs: int) -> str:
        if ray.is_initialized():
            most = total(nodes := cluster.possible_nodes())
            placement, where = place(cfg, nodes, runs), "the running cluster, which can have"
        else:
            placement, most = place_embedded(cfg, cluster.this_machine(), runs)
            where = "Ray on this machine, with"
        trials, workers = number_of(placement.runs, "trial"), number_of(placement.workers, "worker")
        each = f"{workers}, {placement.run_cpus} CPUs and {number_of(placement.run_gpus, 'GPU')}"
        return f"{trials} at a time, each with {each}, on {where} {most.cpus:g} and {most.gpus:g}"

    def capacity(self, cfg: Config, runs: int) -> Capacity:
        if ray.is_initialized():
            placement = place(cfg, nodes := cluster.possible_nodes(), runs)
            cores, labelling_on = total(nodes).cpus, cluster.present_nodes()
        else:
            placement, node = place_embedded(cfg, cluster.this_machine(), runs)
            cores, labelling_on = usable_cores(), [node]
        threads, workers = placement.cpus_per_worker, placement.runs * placement.workers
        most = max(1, cores / threads)
        labellers = min(most, max(workers, sum(map(placement.room_on, labelling_on))))
        share = min(1, most / workers)
        return Capacity(threads, cores / workers / share, placement.workers * share, placement.runs, labellers)

    def room_here(self, most: int) -> int:
        """Return how many one-CPU workers a run can have, up to `most`; 0 if any could land on another node."""
        if not ray.is_initialized():
            return most
        first, *others = cluster.possible_nodes()
        if others:
            return 0
        return max(0, min(most, int(first.cpus) - LOADER_CPUS))

    def start(self, cfg: Config, runs: int) -> Placement:
        """Start a cluster if needed, and return the placement of `runs`. Later calls return the first placement."""
        self._placement = self._placement or self._start(cfg, runs)
        return self._placement

    def _start(self, cfg: Config, runs: int) -> Placement:
        if not ray.is_initialized():
            placement, node = place_embedded(cfg, cluster.this_machine(), runs)
            log.info(
                f"Starting Ray on this machine, with {node.cpus:g} logical CPUs and {number_of(node.gpus, 'GPU')}."
            )
            self._opened.enter_context(cluster.embedded(node))
            return placement
        placement, free = place(cfg, cluster.possible_nodes(), runs), cluster.free()
        if placement.run_cpus > free.cpus or placement.run_gpus > free.gpus:
            log.info(
                f"A run needs {placement.run_cpus} CPUs and {number_of(placement.run_gpus, 'GPU')}; "
                f"{free.cpus:g} and {free.gpus:g} are free. "
                "Waiting for the autoscaler to add nodes, or for other work to end."
            )
        return placement

    @contextmanager
    def working(self, cfg: Config) -> Iterator[JobClient]:
        """Yield the way to the workers, and show their progress. They stay warm after the block, until `close`."""
        if self._jobs is None:
            from ifckt_ray.runtime.ray.train import warm_workers

            placement = self.start(cfg, runs=1)
            self._jobs = self._warm.enter_context(warm_workers(placement, self._warm.enter_context(open_relay())))
        with self.stop.on_signals(), self._jobs.relay.displayed(self.stop):
            yield self._jobs

    def map(self, cfg: Config, work: "Work", items: Sequence[Any]) -> Iterator[Any]:
        """Spread the items over all the CPUs, or all the GPUs, that the cluster has now or that the runs will add."""
        from ifckt_ray.runtime.ray.pool import flat_map

        placement = self.start(cfg, runs=1)
        self._warm.close()  # idle workers would hold the resources
        self._jobs = None
        each = Node(placement.cpus_per_worker, placement.gpus_per_worker)
        actors = max(sum(map(placement.room_on, cluster.present_nodes())), placement.runs * placement.workers)
        yield from flat_map(partial(_on_device, work, each), items, actors, each, in_order=True)

    def train(self, job: Job) -> None:
        with self.working(job.cfg) as jobs:
            if self.callbacks and job.scored and not job.candidate.finished():
                from ifckt_ray.runtime.ray.trials import train_as_trial

                train_as_trial(job, jobs, self.callbacks, self.stop)
            else:
                jobs.train(job)


def _on_device(work: "Work", resources: Node, item: Any) -> Iterator[Any]:
    import torch

    torch.set_num_threads(int(resources.cpus))
    yield work(item, torch.device("cuda" if resources.gpus else "cpu"))
