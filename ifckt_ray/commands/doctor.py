"""``doctor``: check a config against a cluster before a costly run."""

import uuid
from contextlib import ExitStack
from typing import NamedTuple

from ifckt_ray.commands.probes import Finding, Gpus, Probe, compare_versions, version_probe
from ifckt_ray.config import Config
from ifckt_ray.data.manifest import Manifest
from ifckt_ray.data.shards import Images
from ifckt_ray.runs.folder import folder_at
from ifckt_ray.runtime.preflight import preflight
from ifckt_ray.runtime.run_data import DATA_SETS, DataSets
from ifckt_ray.utils import Location, UserError, log


class Diagnosis(NamedTuple):
    findings: dict[str, list[Finding]]
    """The findings, by what was checked: the config, this machine or a node."""
    unchecked: str | None = None


def diagnose(cfg: Config, start_node: bool, replace: bool = False) -> Diagnosis:
    """Check the config's resources, and probe each node. Raise a mistake in the config or its paths as a run does."""
    with preflight(cfg, folder_at, replace, check_resources=False) as plan, ExitStack() as held:
        cfg, runtime = plan.cfg, plan.runtime
        try:
            runtime.check(cfg)
            fits = Finding("resources", True, runtime.describe(cfg, cfg.search.trials))
        except UserError as error:
            fits = Finding("resources", False, str(error))
        probe = Probe(cfg, _ingested(cfg, plan.data), plan.folder.root / f".{uuid.uuid4().hex}.tmp")
        probe.marker.write(b"")
        held.callback(probe.marker.remove)
        if not runtime.on_cluster():
            gpus, findings = probe()
            found = Finding("GPUs", True, ". ".join([str(len(gpus.working)), *gpus.problems[:1]]))
            here = {"the config": [fits], "this machine": [found, *findings]}
            return Diagnosis(here, None if cfg.runtime == "local" else "No cluster is running, so none was checked.")
        nodes, unchecked = _on_nodes(probe, start_node and fits.ok)
        return Diagnosis({"the config": [fits], **nodes}, unchecked if fits.ok else None)


def _ingested(cfg: Config, data_sets: DataSets) -> dict[str, Images]:
    return {
        key: Images.of(Location.of(cfg.paths(*DATA_SETS)[key]), next(iter(data.splits.values())))
        for key, data in data_sets.items()
        if isinstance(data, Manifest)
    }


def _on_nodes(probe: Probe, start_node: bool) -> Diagnosis:
    from ifckt_ray.runtime.ray import visits
    from ifckt_ray.runtime.ray.placement import Node

    worker = Node(probe.cfg.cpus_per_worker or 1, probe.cfg.gpus_per_worker or 0)
    versions, findings = version_probe(), {}
    with ExitStack() as held:
        idle = not any(host.resources.holds(worker) for host in visits.hosts())
        if idle and start_node:
            log.info("Waiting for the autoscaler to start a worker node.")
            held.enter_context(visits.worker_node(worker))
        hosts, ours = visits.hosts(), versions()
        for host, theirs in zip(hosts, visits.visit(hosts, versions), strict=True):
            finding = Finding("answers", False, theirs) if isinstance(theirs, str) else compare_versions(theirs, ours)
            findings[host.name] = [finding]
        hosts = [host for host in hosts if findings[host.name][0].ok]
        for host, answer in zip(hosts, visits.visit(hosts, probe), strict=True):
            if isinstance(answer, str):
                findings[host.name].append(Finding("answers", False, answer))
            else:
                findings[host.name] += [_gpus(answer[0], host.resources.gpus), *answer[1]]
    unchecked = "No worker node is up, so none was checked. --start-node has the autoscaler start one."
    return Diagnosis(findings, unchecked if idle and not start_node else None)


def _gpus(gpus: Gpus, offered: float) -> Finding:
    if len(gpus.working) < offered:
        cause = next(iter(gpus.problems), "Check the NVIDIA driver.")
        return Finding("GPUs", False, f"Ray offers {offered:g} and torch can use {len(gpus.working)}. {cause}")
    return Finding("GPUs", True, f"{offered:g}")
