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
CLUSTER = Path(__file__).parents[1] / "cluster"


def free_ports(count):
    with ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def lasting_port():
    """A port for minutes later: above those of Ray's workers, and below those that the system hands out."""
    return next(port for port in range(20_000 + os.getpid() % 10_000, 32_000) if not _listens(port))


def isolate(home):
    """Keep the tests from the user's cluster and buckets, and Ray and AWS's client from cloud metadata addresses."""
    os.environ.setdefault("HF_HOME", str(Path.home() / ".cache/huggingface"))
    for name in [name for name in os.environ if name.startswith(("AWS_", "RAY_", "IFCKT_CONFIG", "XDG_STATE_HOME"))]:
        del os.environ[name]
    (home / "ray_bootstrap_config.yaml").write_text("{}")  # with it, a head does not ask which cloud it is on
    os.environ.update(
        HOME=str(home),
        HF_HUB_OFFLINE="1",
        ORT_DISABLE_TELEMETRY="1",
        RAY_TMPDIR=str(home),
        RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S="0",
        RAY_worker_niceness="0",  # or the other test process would starve them
        RAY_USAGE_STATS_ENABLED="0",
        RAY_USAGE_STATS_REPORT_URL="http://127.0.0.1:9/",
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # the node's address is then 127.0.0.1
        GLOO_SOCKET_IFNAME=socket.if_indextoname(1),
        AWS_EC2_METADATA_DISABLED="true",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_ACCESS_KEY_ID="test",
        AWS_SECRET_ACCESS_KEY=SECRET,
        AWS_ENDPOINT_URL=f"http://127.0.0.1:{lasting_port()}",
    )


@contextmanager
def serving(command, port, log, env=None):
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, env=env)
    try:
        deadline = time.monotonic() + 120
        while not _listens(port):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.3)
        yield process
    finally:
        process.terminate()
        process.wait(timeout=120)


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class S3Server(ExitStack):
    """SeaweedFS where it is installed, else moto, which accepts any secret and forgets all when it is stopped."""

    def __init__(self, folder, *weed_options):
        super().__init__()
        self.port, self.log = int(os.environ["AWS_ENDPOINT_URL"].rpartition(":")[2]), folder / "server.log"
        self.real = weed = shutil.which("weed")
        self.command = [sys.executable, "-m", "moto.server", "-p", str(self.port)]
        if weed:
            names = [f"{part}.port{kind}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")]
            names += ["s3.port.grpc"]
            self.command = [weed, "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"]
            self.command += [f"-{name}={port}" for name, port in zip(names, free_ports(len(names)), strict=True)]
            self.command += [f"-s3.port={self.port}", "-master.volumeSizeLimitMB=64", "-volume.max=50"]
            self.command += ["-master.telemetry=false", "-volume.preStopSeconds=0", "-s3.port.iceberg=0"]
            self.command += weed_options
        self._start()
        S3FileSystem(skip_instance_cache=True).mkdir(BUCKET)

    def _start(self):
        self.process = self.enter_context(serving(self.command, self.port, self.log))
        self.callback(self.process.kill)  # SeaweedFS takes 25 seconds to stop by itself

    @contextmanager
    def down(self):
        self.close()
        try:
            yield
        finally:
            self._start()


class Head(NamedTuple):
    address: str
    dashboard: str


@contextmanager
def ray_head(cpus):
    """By the users' script, but with a folder of its own, so that only tests given its address find it."""
    folder = Path.home() / "h"
    folder.mkdir()
    port, dashboard = free_ports(2)
    command = [CLUSTER / "start-head.sh", f"--num-cpus={cpus}", "--num-gpus=0", f"--port={port}"]
    command += [f"--dashboard-port={dashboard}", "--min-worker-port=0", "--max-worker-port=0"]
    env = os.environ | {"RAY_TMPDIR": str(folder), "PATH": f"{Path(RAY).parent}{os.pathsep}{os.environ['PATH']}"}
    with serving(command, dashboard, folder / "head.log", env):
        yield Head(f"127.0.0.1:{port}", f"http://127.0.0.1:{dashboard}")
