from pathlib import Path

import pytest

from ifckt_ray.commands.probes import Probe, compare_versions, version_probe
from ifckt_ray.config import load_config
from ifckt_ray.data.shards import Images
from ifckt_ray.runtime import preflight
from ifckt_ray.utils import Location
from tests.helpers import assignments, ingested


def test_without_a_cluster_it_checks_this_machine_and_says_so(ifckt, smoke, tmp_path):
    outcome = ifckt("doctor", *assignments(smoke | {"runtime": "ray", "output": tmp_path}))
    assert outcome.status == 0 and "ok     reads the target" in outcome.out and "No cluster is running" in outcome.err
    assert not list(tmp_path.iterdir())


def test_a_node_without_the_data_or_the_drivers_disk_is_found_out(smoke, scenes, tmp_path):
    cfg = load_config(smoke | {"source": ingested(scenes / "day", tmp_path / "source"), "output": tmp_path})
    images = Images.of(Location.of(cfg.source), preflight.check_paths(cfg)["source"].splits["train"])
    Path(images.files[0][0].uri).unlink()
    _, (reads, writes, weights) = Probe(cfg, {"source": images}, Location.of(tmp_path / "marker"))()
    assert not reads.ok and "no such file" in reads.detail
    assert not writes.ok and "use s3:// or a shared disk" in writes.detail and weights.ok


@pytest.mark.parametrize("name", ["Python", "ifckt-ray", "torch"])
def test_another_version_is_named(name):
    ours = version_probe()()
    assert compare_versions(ours, ours).ok and "missing" not in ours.values()
    finding = compare_versions(ours | {name: "0"}, ours)
    assert not finding.ok and f"{name} is 0 there and {ours[name]} here" in finding.detail
