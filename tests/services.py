"""The servers that tests start for themselves: an S3 server and a Ray head."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from s3fs import S3FileSystem

BUCKET = "crowds"
SECRET = "not-to-be-printed"
RAY = str(Path(sys.executable).with_name("ray"))


def free_ports(count):
    with ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def isolate(home):
    """Keep the tests from the user's cluster and buckets, and Ray and AWS's client from cloud metadata addresses."""
    os.environ.setdefault("HF_HOME", str(Path.home() / ".cache/huggingface"))
    for name in [name for name in os.environ if name.startswith(("AWS_", "RAY_", "IFCKT_CONFIG"))]:
        del os.environ[name]
    (home / "ray_bootstrap_config.yaml").write_text("{}")  # with it, a head does not ask which cloud it is on
    os.environ.update(
        HOME=str(home),
        HF_HUB_OFFLINE="1",
        RAY_TMPDIR=str(home),
        RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S="0",
        RAY_USAGE_STATS_ENABLED="0",
        RAY_USAGE_STATS_REPORT_URL="http://127.0.0.1:9/",
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # the node's address is then 127.0.0.1
        GLOO_SOCKET_IFNAME=socket.if_indextoname(1),
        AWS_EC2_METADATA_DISABLED="true",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_ACCESS_KEY_ID="test",
        AWS_SECRET_ACCESS_KEY=SECRET,
        AWS_ENDPOINT_URL=f"http://127.0.0.1:{free_ports(1)[0]}",
    )


@contextmanager
def _serving(command, port, log, env=None):
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, env=env)
    try:
        deadline = time.monotonic() + 120
        while not _listens(port):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.3)
        yield
    finally:
        process.terminate()
        process.wait(timeout=120)


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def s3_server(folder):
    """SeaweedFS where it is installed, else moto, which accepts any secret. Yields which."""
    port = int(os.environ["AWS_ENDPOINT_URL"].rpartition(":")[2])
    if weed := shutil.which("weed"):
        names = [f"{part}.port{kind}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")]
        names += ["s3.port.grpc"]
        ports = [f"-{name}={number}" for name, number in zip(names, free_ports(len(names)), strict=True)]
        command = [weed, "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3", f"-s3.port={port}"]
        command += [*ports, "-master.volumeSizeLimitMB=64", "-volume.max=50", "-master.telemetry=false"]
        command += ["-volume.preStopSeconds=0"]
    else:
        command = [sys.executable, "-m", "moto.server", "-p", str(port)]
    with _serving(command, port, folder / "server.log"):
        S3FileSystem(skip_instance_cache=True).mkdir(BUCKET)
        yield "seaweedfs" if weed else "moto"


class Head(NamedTuple):
    address: str
    dashboard: str


@contextmanager
def ray_head(cpus):
    """As `ray start` leaves it, but with a folder of its own, so that only tests given its address find it."""
    folder = Path.home() / "h"
    folder.mkdir()
    port, dashboard = free_ports(2)
    subprocess.run([RAY, "get-auth-token", "--generate"], check=True, capture_output=True)
    command = [RAY, "start", "--head", "--block", f"--num-cpus={cpus}", "--num-gpus=0", f"--port={port}"]
    command += [f"--dashboard-port={dashboard}", "--min-worker-port=0", "--max-worker-port=0"]
    with _serving(command, dashboard, folder / "head.log", os.environ | {"RAY_TMPDIR": str(folder)}):
        yield Head(f"127.0.0.1:{port}", f"http://127.0.0.1:{dashboard}")
