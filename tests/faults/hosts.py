"""Hosts on one machine. Each has its own network, name, processes and disk, and a cable to one switch.

The switch is in a network namespace with no route out. When its program ends, so does every process of its hosts.
"""

import json
import os
import shutil
import socket
import subprocess

import psutil

from tests.faults.harness import Program
from tests.helpers import run_program

OWN_PROCESSES = ["--pid", "--fork", "--kill-child", "--mount-proc"]
OWN_NETWORK = ["unshare", "--map-root-user", "--net", *OWN_PROCESSES]
"""Put before a command, this runs it as the first process of a system that has only a loopback device."""
SWITCH = "192.0.2.1"

# As on Debian and Ubuntu, a host's own name leads to 127.0.1.1. Its disk hides the folder that holds all the disks.
BOOT = """
hostname "$1"
ip link set lo up
mount -t tmpfs tmpfs /dev/shm
mount --bind "$2/$1" "$2"
cd "$HOME"
printf '127.0.0.1 localhost\\n127.0.1.1 %s\\n' "$1" >hosts
echo 'nameserver 127.0.0.1' >resolv.conf
mount --bind hosts /etc/hosts
mount --bind resolv.conf /etc/resolv.conf
echo up
sleep infinity & wait
"""


def obstacle():
    """Return why hosts cannot be made here, or None."""
    if missing := [name for name in ("unshare", "nsenter", "ip", "tc") if not shutil.which(name)]:
        return f"no {missing[0]} on the PATH"
    cable = "ip link add switch type bridge && ip link add eth0 type veth peer eth1"
    probe = run_program(
        *OWN_NETWORK, "sh", "-c", f"{cable} && tc qdisc add dev eth0 root tbf rate 1mbit burst 2k limit 9k"
    )
    return f"network namespaces cannot be made: {probe.err.strip()}" if probe.status else None


def run(*command, **options):
    done = run_program(*command, **options)
    assert done.status == 0, done
    return done.out


def start_switch():
    assert os.getpid() == 1 and socket.if_nameindex() == [(1, "lo")], "start this program under OWN_NETWORK"
    run("ip", "link", "set", "lo", "up")
    run("ip", "link", "add", "switch", "up", "type", "bridge")
    run("ip", "address", "add", f"{SWITCH}/24", "dev", "switch")


class Host:
    """Of `folder`, it sees only `folder/NAME`, with its home and its temporary files. It shares the installed code."""

    def __init__(self, name, address, folder):
        self.name, self.address, self.disk = name, address, folder / name / name
        self.home, temporary = folder / name / "home", folder / name / "tmp"
        for part in ("home", "tmp"):
            (self.disk / part).mkdir(parents=True)
        (self.disk / "home/ray_bootstrap_config.yaml").write_text("{}")  # see `services.isolate`, as for the variables
        of_this_machine = ("GLOO_", "HF_HOME", "HF_HUB_CACHE", "TORCH_HOME", "XDG_")
        self.env = {key: value for key, value in os.environ.items() if not key.startswith(of_this_machine)}
        self.env |= {"HOME": str(self.home), "TMPDIR": str(temporary), "RAY_TMPDIR": str(temporary)}
        boot = ["unshare", "--net", "--uts", "--ipc", *OWN_PROCESSES, "sh", "-ec", BOOT, "boot", name, folder]
        booting = subprocess.Popen(boot, stdout=subprocess.PIPE, env=self.env)
        assert booting.stdout.readline() == b"up\n"
        pid = psutil.Process(booting.pid).children()[0].pid
        self.enter = ["nsenter", f"--target={pid}", "--net", "--uts", "--ipc", "--pid", "--mount", "--wd"]
        run("ip", "link", "add", name, "up", "master", "switch", "type", "veth", "peer", "eth0", "netns", pid)
        self.run("ip", "address", "add", f"{address}/24", "dev", "eth0")
        self.run("ip", "link", "set", "eth0", "up")

    def run(self, *command):
        return run(*self.enter, *command, env=self.env)

    def start(self, log, *command):
        return Program(
            [*self.enter, *command], self.disk / f"{log}.log", pause=1, env=self.env | {"PYTHONUNBUFFERED": "1"}
        )

    def slow_down(self, rate):
        """Limit the cable's rate in both directions. Packets wait up to a fifth of a second, and are then dropped."""
        limit = ["root", "tbf", "rate", rate, "burst", "16k", "latency", "200ms"]
        run("tc", "qdisc", "add", "dev", self.name, *limit)
        self.run("tc", "qdisc", "add", "dev", "eth0", *limit)

    def received(self):
        """Return the counters of the slow cable, towards the host."""
        return json.loads(run("tc", "-json", "-statistics", "qdisc", "show", "dev", self.name))[0]

    def cut_off(self):
        """Drop its packets in silence. Its processes go on, and no connection is closed."""
        run("ip", "link", "set", self.name, "nomaster")

    def reconnect(self):
        run("ip", "link", "set", self.name, "master", "switch")
