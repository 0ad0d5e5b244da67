"""All that can be checked of ``cluster/`` without a cloud."""

import inspect
import re
import sys
import tomllib
from pathlib import Path

import kubernetes_validate
import pytest
import ray
import yaml
from botocore.session import Session
from botocore.validate import validate_parameters
from packaging.requirements import Requirement
from ray.autoscaler._private.kuberay.node_provider import KubernetesHttpApiClient
from ray.autoscaler._private.util import prepare_config, validate_config
from ray.dashboard.modules.job.job_supervisor import JobSupervisor

from ifckt_ray.config import Config
from ifckt_ray.runs.formats import __version__
from ifckt_ray.runtime.ray import autoscaler, cluster
from ifckt_ray.runtime.ray.placement import Node
from ifckt_ray.runtime.ray.runtime import RayRuntime
from ifckt_ray.utils.signals import GRACE
from tests.helpers import run_program
from tests.services import CLUSTER

ROOT = CLUSTER.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
PINS = dict(re.findall(r"(.+)==(.+)", (ROOT / "constraints.txt").read_text()))
GCP_LAUNCHER = Path(ray.__file__).parent / "autoscaler/_private/gcp/config.py"


def read(name):
    return yaml.safe_load((CLUSTER / f"{name}.yaml").read_text())


@pytest.mark.parametrize("name", ["aws", "gcp", "local"])
def test_a_launcher_file_fits_rays_schema_and_installs_the_checkout(name):
    config = prepare_config(read(name))
    validate_config(config)
    assert config["auth_mode"] == "token" and "--dashboard-host=127.0.0.1" in config["head_start_ray_commands"][-1]
    assert "IFCKT_CONFIG=" in config["head_start_ray_commands"][-1]
    for role in ("head", "worker"):
        (command,) = config[f"{role}_setup_commands"]
        assert command.startswith("bash ~/ifckt-ray/cluster/setup.sh")
        assert run_program("bash", "-n", "-c", "\n".join(config[f"{role}_start_ray_commands"])).status == 0
    assert all((ROOT / source).exists() for source in config["file_mounts"].values())


def test_the_aws_nodes_fit_ec2s_interface_and_have_the_templates_roles():
    shape = Session().get_service_model("ec2").operation_model("RunInstances").input_shape
    for kind in read("aws")["available_node_types"].values():
        validate_parameters(kind["node_config"] | {"MinCount": 1, "MaxCount": 1}, shape)
        assert kind["node_config"]["InstanceType"] in shape.members["InstanceType"].enum
        profile = kind["node_config"]["IamInstanceProfile"]["Name"]
        assert f"InstanceProfileName: {profile}," in (CLUSTER / "aws-roles.yaml").read_text()
    linted = run_program(Path(sys.executable).with_name("cfn-lint"), CLUSTER / "aws-roles.yaml")
    assert linted.status == 0, linted.out


def test_the_kuberay_files_share_one_cluster_whose_pods_fit_kubernetes_schema():
    spec = read("raycluster")["spec"]
    assert read("rayjob")["spec"]["rayClusterSpec"] == spec and spec["authOptions"] == {"mode": "token"}
    for group in (spec["headGroupSpec"], *spec["workerGroupSpecs"]):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}} | group["template"]
        kubernetes_validate.validate(pod, "1.34", strict=True)
        assert pod["spec"]["serviceAccountName"] == read("service-account")["metadata"]["name"]
        assert pod["spec"]["containers"][0]["image"].endswith(f":{PROJECT['version']}")


def test_the_launcher_is_given_no_personal_key_and_no_admin_account():
    assert not Path(read("local")["auth"]["ssh_private_key"]).name.startswith("id_")
    for kind in read("gcp")["available_node_types"].values():
        assert kind["node_config"]["serviceAccounts"][0]["email"].startswith("ifckt-")
    account = re.search(r'DEFAULT_SERVICE_ACCOUNT_ID = RAY \+ "(.+)" \+ VERSION', GCP_LAUNCHER.read_text())[1]
    assert f"service-accounts disable ray-autoscaler{account}v1@" in (CLUSTER / "gcp.yaml").read_text()


@pytest.mark.parametrize("file", ["aws.yaml", "gcp.yaml", "local.yaml", "raycluster.yaml", "start-head.sh"])
def test_a_stopped_job_gets_the_time_that_it_needs_to_save(file):
    assert "RAY_JOB_STOP_WAIT_TIME_S" in inspect.getsource(JobSupervisor.run)
    assert int(re.search(r"RAY_JOB_STOP_WAIT_TIME_S\D+(\d+)", (CLUSTER / file).read_text())[1]) >= GRACE


def test_the_pins_agree():
    assert PROJECT["version"] == __version__
    ranges = {requirement.name: requirement.specifier for requirement in map(Requirement, PROJECT["dependencies"])}
    assert all(version in ranges[name] for name, version in PINS.items() if "boto" not in name)
    assert read("raycluster")["spec"]["rayVersion"] == PINS["ray"]
    for name in ("setup.sh", "Dockerfile"):
        text = (CLUSTER / name).read_text()
        assert re.search(r"pip install .*-c \S*constraints.txt", text)
        teacher = Config(preset="gpu").teacher
        assert all(name in text for name in (*teacher.encoders, teacher.detector))


@pytest.fixture
def head_alone(monkeypatch):
    monkeypatch.setattr(cluster, "present_nodes", lambda: [Node(0, 0)])


@pytest.mark.parametrize("name", ["aws", "gcp"])
def test_a_launched_head_counts_on_the_workers_that_it_can_start(head_alone, tmp_path, monkeypatch, capsys, name):
    assert cluster.possible_nodes() == [Node(0, 0)]
    monkeypatch.setattr(autoscaler, "LAUNCHER_FILE", tmp_path / "file")
    (tmp_path / "file").write_text(yaml.safe_dump(prepare_config(read(name)) | {"max_workers": 6}))
    monkeypatch.setattr(ray, "is_initialized", lambda: True)
    monkeypatch.setattr(cluster, "free", lambda: Node(0, 0))
    assert RayRuntime().has_gpus() and RayRuntime().start(Config(workers=2, gpus_per_worker=1), runs=24).runs == 3
    assert "Waiting for the autoscaler" in capsys.readouterr().err


@pytest.mark.parametrize(("autoscales", "workers"), [(True, 8), (False, 0)])
def test_so_does_a_kuberay_head(head_alone, tmp_path, monkeypatch, autoscales, workers):
    resource = read("raycluster")
    resource["metadata"]["namespace"], resource["spec"]["enableInTreeAutoscaling"] = "crowds", autoscales
    (tmp_path / "namespace").write_text("crowds")
    monkeypatch.setattr(autoscaler, "NAMESPACE_FILE", tmp_path / "namespace")
    monkeypatch.setattr(KubernetesHttpApiClient, "get", lambda self, path: {"rayclusters/ifckt": resource}[path])
    monkeypatch.setenv("RAY_CLUSTER_NAME", "ifckt")
    assert cluster.possible_nodes() == [Node(0, 0)] + [Node(7, 1)] * workers
