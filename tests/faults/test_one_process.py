"""Faults that need no cluster."""

import os
import random
import shlex
import shutil
import signal
import subprocess
import sys
from itertools import count

import pytest

from ifckt_ray import UserError, run_adaptation
from ifckt_ray.data.ingest import writer as ingest
from ifckt_ray.data.manifest import Manifest
from ifckt_ray.runs.checkpoints import Checkpoints
from ifckt_ray.utils import Location
from tests.faults.harness import INTERVAL, LONG, STEPS, assert_unharmed, command_line, fork, step, until
from tests.helpers import FROM_SCRATCH, assignments, ingested, interrupt_at, run_program, stored_counts


def test_twenty_kills(forks, long, uninterrupted, tmp_path, row):
    """Each comes a random time after a random step, so some fall in the teachers, a write or the scoring."""
    rng, kills = random.Random(0), 0
    while kills < 20:
        output = tmp_path / str(kills)
        for moment in [*sorted(rng.sample([0, 0, 0, 0, *range(STEPS + 1)], 20 - kills)), None]:
            process = fork(forks, "adapt", *assignments(long | {"output": output}))
            if moment is not None:
                until(lambda: step(output) >= moment or not process.is_alive())  # noqa: B023
                process.join(rng.uniform(0, 0.8))
                process.kill()
            process.join()
            assert process.exitcode in (0, -signal.SIGKILL)
            kills += process.exitcode != 0
        assert_unharmed(output, uninterrupted)
    row("Twenty kills at random moments, `runtime=local`", "The uninterrupted run's weights and rows, each step once")


def test_signals_save_the_step_that_they_come_at(forks, long, uninterrupted, tmp_path, row):
    settings = assignments(long | {"output": tmp_path, "train.checkpoint_every": 1000})
    for number, moment in ((signal.SIGTERM, 5), (signal.SIGHUP, 35), (signal.SIGINT, 65)):
        process = fork(forks, "adapt", *settings)
        until(lambda: step(tmp_path) >= moment)  # noqa: B023
        os.kill(process.pid, number)
        process.join()
        assert process.exitcode == 128 + number and not list(tmp_path.glob(".lease*"))
        assert Checkpoints(Location.of(tmp_path)).newest(print)["step"] == step(tmp_path) < moment + 25
    run_adaptation(long | {"output": tmp_path, "train.checkpoint_every": 1000})
    assert_unharmed(tmp_path, uninterrupted)
    row(
        "SIGTERM, a closed terminal and Ctrl-C, `runtime=local`",
        "Saved at that step; status 143, 129 and 130; the same weights in the end",
    )


@pytest.mark.long
def test_a_closed_pipe_saves_first(long, uninterrupted, tmp_path, row):
    settings = long | {"output": tmp_path, "train.checkpoint_every": 1000}
    every_step = "from ifckt_ray import cli, utils; utils.console.SECONDS_BETWEEN_LINES = 0; cli.main()"
    command = [sys.executable, "-c", every_step, "adapt", *assignments(settings)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        assert any(line.startswith("warm-up: 3/30") for line in process.stdout)
    assert process.returncode == 128 + signal.SIGHUP and not list(tmp_path.glob(".lease*"))
    assert 3 <= Checkpoints(Location.of(tmp_path)).newest(print)["step"] == step(tmp_path) < STEPS // 3
    run_adaptation(settings)
    assert_unharmed(tmp_path, uninterrupted)
    row("A closed pipe, as after `2>&1` into `head`", "Saved at that step; status 129; the same weights in the end")


def flip_a_bit(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)


def test_a_damaged_checkpoint(adapt, uninterrupted, monkeypatch, tmp_path, capsys, row):
    with interrupt_at(monkeypatch, 85):
        adapt(LONG)
    _, newest = sorted(tmp_path.glob("run/checkpoints/*"))
    content = newest.read_bytes()
    weight = Checkpoints(Location.of(tmp_path / "run")).newest(print)["network"].popitem()[1].numpy().tobytes()
    newest.write_bytes(content.replace(weight, bytes([weight[0] ^ 1]) + weight[1:], 1))
    adapt(LONG)
    said = capsys.readouterr().err
    assert f"{newest.name} is damaged" in said and f"resuming after step: {80 - INTERVAL}" in said
    assert_unharmed(tmp_path / "run", uninterrupted)
    row("One wrong bit in the newest checkpoint", "A warning; the one before is used; the same weights")


def test_a_damaged_shard(adapt, scenes, tmp_path, row):
    (shard,) = ingested(scenes / "day", tmp_path / "source").glob("shards/*")
    flip_a_bit(shard)
    with pytest.raises(UserError, match=f"{shard.name} is damaged"):
        adapt(FROM_SCRATCH | {"source": tmp_path / "source"})
    row("One wrong bit in a shard", "The run stops, and names the shard")


def ingest_until(writes, *arguments):
    """Is killed before that many files are written or removed."""
    left, ingest.SHARD_IMAGES = count(writes, -1), 4
    for name in ("write", "remove"):
        real = getattr(Location, name)
        setattr(Location, name, lambda *a, real=real: real(*a) if next(left) else os.kill(os.getpid(), signal.SIGKILL))
    command_line(["ingest", "--replace", *map(str, arguments)])


def test_ingest_killed_at_every_write(forks, scenes, smoke, tmp_path, row):
    old, new, kills = stored_counts(smoke["target"]), stored_counts(smoke["source"]), 0
    for replacing in (False, True):
        for writes in count():
            place = tmp_path / f"{replacing}-{writes}"
            if replacing:
                shutil.copytree(smoke["target"], place)
            process = forks.Process(target=ingest_until, args=[writes, scenes / "day", place])
            process.start()
            process.join()
            seen = Manifest.find(Location.of(place)) and stored_counts(place)
            assert seen in (old if replacing else None, new) and process.exitcode in (0, -signal.SIGKILL)
            if not process.exitcode:
                break
            kills += 1
        assert seen == new and writes > 3
    row("Ingest killed before each write, also while replacing", f"In all {kills}, the old data set, none or the new")


@pytest.mark.slow
def test_a_full_disk(long, uninterrupted, tmp_path, row):
    """A small file system, mounted where only these commands see it."""
    disk, copy = (shlex.quote(str(tmp_path / name)) for name in ("disk", "copy"))
    adapt = shlex.join([sys.executable, "-m", "ifckt_ray", "adapt", *assignments(long | {"output": tmp_path / "disk"})])
    script = f"""mkdir {disk} && mount -t tmpfs -o size=1200k none {disk} || exit
        {adapt}; echo $?; mount -o remount,size=100m {disk} && {adapt} && cp -r {disk} {copy}"""
    outcome = run_program("unshare", "--map-root-user", "--mount", "sh", "-c", script)
    assert outcome.status == 0 and outcome.out.startswith("2\n"), outcome.err
    assert "No space left on device" in outcome.err and "resuming after" in outcome.err and "Trace" not in outcome.err
    assert_unharmed(tmp_path / "copy", uninterrupted)
    row("A full disk", "Stops with the cause; with room again, resumes to the same weights")
