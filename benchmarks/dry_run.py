"""How near `--dry-run` comes: its minutes, memory and disk against those of the real command.

    python -m benchmarks.dry_run adapt source=photos/ target=gate.mp4 output=runs/new
    python -m benchmarks.dry_run --cpu-time tune preset=edge ... runtime=local

The output folder must be new and local, and the cache within it. On a machine that has other work, `--cpu-time` keeps
the command on one core, and both sides count the CPU's seconds.
"""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import typer

BY_CPU_TIME = (
    "import time; from ifckt_ray.runtime.cost import ledger; ledger.CLOCK = time.process_time; "
    "from ifckt_ray.cli import main; main()"
)


def measured(command: list[str]) -> tuple[float, float, float]:
    """Return a command's wall-clock and CPU minutes, and the peak gigabytes of all its processes together."""
    started, peak, seconds = time.monotonic(), 0, dict[int, float]()
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as driver:
        while driver.poll() is None:
            with suppress(psutil.Error):
                processes = [driver, *driver.children(recursive=True)]
                seconds |= {one.pid: sum(one.cpu_times()[:2]) for one in processes}
                peak = max(peak, sum(one.memory_full_info().pss for one in processes))
            time.sleep(2)
    assert driver.returncode == 0
    return (time.monotonic() - started) / 60, sum(seconds.values()) / 60, peak / 1e9


def main(words: list[str], cpu_time: bool = False) -> None:
    """WORDS are those of `ifckt`."""
    output = Path(next(word for word in words if word.startswith("output=")).partition("=")[2])
    assert not output.exists(), f"{output} must be new"
    ifckt = [sys.executable, "-m", "ifckt_ray"]
    if cpu_time:
        psutil.Process().cpu_affinity(psutil.Process().cpu_affinity()[-1:])
        os.environ["OMP_NUM_THREADS"] = "1"
    planner = [sys.executable, "-c", BY_CPU_TIME] if cpu_time else ifckt
    cost = json.loads(subprocess.check_output([*planner, "--quiet", *words, "--dry-run", "--json"]))
    for part in cost["parts"]:
        print(f"{part['minutes']:7.2f} minutes {part['disk_gb']:7.3f} GB  {part['name']}", flush=True)
    wall, cpu, memory = measured([*ifckt, "--quiet", *words])
    disk = sum(file.stat().st_size for file in output.rglob("*") if file.is_file()) / 1e9
    for name, real in {"minutes": cpu if cpu_time else wall, "memory_gb": memory, "disk_gb": disk}.items():
        print(f"{name}: estimated {cost[name]:.3f}, real {real:.3f}, {cost[name] / real:.2f} times")


if __name__ == "__main__":
    typer.run(main)
