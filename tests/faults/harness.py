import re
import subprocess
import sys
import time
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, NamedTuple

import psutil

from ifckt_ray.cli import main
from ifckt_ray.runs.folder import RunFolder
from ifckt_ray.utils import Location
from tests.helpers import assignments, metrics, same_weights

STEPS, INTERVAL = 90, 10
LONG = {f"train.{stage}_steps": STEPS // 3 for stage in ("warmup", "stage1", "stage2")}
LONG |= {"train.log_every": 1, "train.checkpoint_every": INTERVAL, "teacher.steps": 4}


def until(condition, pause=0.02):
    deadline = time.monotonic() + 400
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)
    return value


def step(output):
    return len(RunFolder(Location.of(output)).metrics())


def run_at(output):
    return SimpleNamespace(output=str(output), model_path=f"{output}/model.safetensors")


def assert_unharmed(output, reference):
    assert [row["step"] for row in metrics(run_at(output))] == list(range(1, STEPS + 1))
    assert same_weights(run_at(output), reference) and metrics(run_at(output)) == metrics(reference)


def fork(forks, *arguments):
    process = forks.Process(target=command_line, args=[[str(argument) for argument in arguments]])
    process.start()
    return process


def command_line(arguments):
    from ifckt_ray.report import plots

    plots.losses = lambda rows: {}
    main(arguments)


class Program:
    """A process with its output in a file."""

    def __init__(self, command, file, pause=0.2, **options):
        self.file, self.pause = file, pause
        with file.open("w") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **options)

    @property
    def log(self):
        return self.file.read_text()

    def sees(self, condition):
        until(lambda: condition() or self.process.poll() is not None, self.pause)
        assert self.process.poll() is None, self.log

    def says(self, text):
        self.sees(lambda: text in self.log)

    def resumptions(self):
        return [int(number) for number in re.findall(r"resuming after step: (\d+)", self.log)]

    def ends(self, status=0):
        assert self.process.wait(600) == status and "Traceback" not in self.log, self.log
        return self.log


class Driver(Program):
    """In an empty folder, and with a process group of its own, as at a terminal."""

    def __init__(self, folder, command, settings, options):
        folder.mkdir()
        self.output = settings["output"]
        program = [sys.executable, "-m", "ifckt_ray", command, *assignments(settings), *options]
        super().__init__(program, folder / "log", cwd=folder, process_group=0)

    def reaches(self, number, run=""):
        self.sees(lambda: step(f"{self.output}/{run}") >= number)


class TwoNodes(NamedTuple):
    cluster: Any
    nodes: list[Any]

    def processes(self):
        """Of this cluster's own raylets."""
        raylets = [psutil.Process(n.all_processes["raylet"][0].process.pid) for n in self.cluster.list_all_nodes()]
        return [process for raylet in raylets for process in (raylet, *raylet.children(recursive=True))]

    def train_workers(self):
        found = []
        for process in self.processes():
            with suppress(psutil.Error):
                found += [process] if " ".join(process.cmdline()).startswith("ray::RayTrainWorker") else []
        return found
