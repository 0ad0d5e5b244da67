"""Store what this release writes, so that the tests of every later release can open it.

    python -m tests.stored.make tests/stored/COMMIT.tar.xz

Run it once for each release, from that release's code. Never write an archive again.
"""

import csv
import json
import os
import shutil
import sys
import tarfile
from pathlib import Path

import pytest

from ifckt_ray import load_counter, run_adaptation, run_search
from ifckt_ray.data.synthetic import DAY, DUSK, FAR_DUSK, write_scenes
from ifckt_ray.report import plots
from ifckt_ray.utils import Location
from tests.cameras import HttpCamera, endless
from tests.helpers import film, ingested, interrupt_at, picture, python

ROOT = Path("/tmp/stored")
"""Stored configs hold absolute paths, so this one says nothing about the machine."""
RECIPE = {"preset": "smoke", "runtime": "local", "score.images": 2, "teacher.steps": 3, "data.views": 12}
RECIPE |= {"model.encoder_strides": [8], "data.zoom": 1.3, "train.clip_norm": 100}
RECIPE |= {"train.warmup_lr": 1e-3, "train.lr": 1e-3, "train.critic_lr": 1e-4}
RUNS = {"unfinished": {"score.unadapted": False, "train.checkpoint_every": 9}}
MODELS = ["run", "run/adapted", "run/unadapted", "labelled", "north", "search", "calibrated.safetensors"]
ZONES = "left: [[0, 0], [32, 0], [32, 48], [0, 48]]\n"


def pictures():
    """The last picture is over the size cap, and has a flat bar in which nobody is counted."""
    barred = picture(size=(403, 300), seed=2)
    barred.paste("black", (0, 200, 403, 300))
    return picture(), picture(size=(101, 77), seed=1), barred


def counts(model):
    return [load_counter(model).count(image) for image in pictures()]


def settings(root, name):
    return RECIPE | RUNS.get(name, {}) | {"source": root / "day-shards", "target": root / "dusk", "output": root / name}


def ifckt(*arguments):
    done = python("-m", "ifckt_ray", *arguments, cwd=ROOT)
    assert done.status == 0, done.err


def write_runs(root):
    write_scenes(Location.of(root / "day"), DAY, {"train": 4}, seed=1)
    write_scenes(Location.of(root / "dusk"), DUSK, {"train": 12}, seed=2)
    write_scenes(Location.of(root / "far"), FAR_DUSK, {"train": 2}, seed=3)
    ingested(root / "day", root / "day-shards")
    run_adaptation(settings(root, "run"))
    run_adaptation(root / "run", target=root / "far", output=root / "north")
    run_search(settings(root, "search"))
    with interrupt_at(pytest.MonkeyPatch(), 9):
        run_adaptation(settings(root, "unfinished"))


def write_labels(root):
    """The generator's own points stand in for the clicks."""
    ifckt("label", "run", "dusk", "labels", "--frames", 12, "--val", 9)
    places = {file.name: f"{file.parent.name}/{file.name}" for file in root.glob("labels/*/*.png")}
    with (root / "dusk/points.csv").open() as known, (root / "labels/points.csv").open("w") as saved:
        header, *rows = csv.reader(known)
        csv.writer(saved).writerows([header, *([places[Path(name).name], x, y] for name, x, y in rows)])
    run_adaptation(root / "run", target_labels=root / "labels", output=root / "labelled")
    ifckt("calibrate", "run", "dusk", "calibrated.safetensors")
    ifckt("export", "calibrated.safetensors", "calibrated.onnx")


def write_tables(root):
    """One table is of files. The other has a live camera's rows after them."""
    for seed in range(2):
        picture(root / f"footage/{seed}.png", seed=seed)
    film(root / "footage/clip.mov", [0, 1000, 2000])
    for file in root.glob("footage/*"):
        os.utime(file, (1e9, 1e9))  # a time that an archive keeps exactly
    (root / "zones.yaml").write_text(ZONES)
    model = "calibrated.safetensors"
    ifckt("predict", model, "footage", "--zones", "zones.yaml", "--csv", "files.csv", "--report", "files.html")
    with HttpCamera(endless) as camera:
        outputs = "--csv", "live.csv", "--report", "live.html"
        ifckt("predict", "run", "footage/0.png", f"gate={camera.url}", "--duration", 4, *outputs)


def write_expected(root):
    scratch = run_adaptation(settings(root, "unfinished") | {"output": root / "scratch"})
    expected = {"unfinished, at its end": counts(scratch.output)} | {name: counts(root / name) for name in MODELS}
    shutil.rmtree(root / "scratch")
    (root / "counts.json").write_text(json.dumps(expected, indent=2))
    calibrated = {name: load_counter(root / name).calibration for name in ("labelled", "calibrated.safetensors")}
    ranges = {name: [one.range(count) for count in (0, 20, 500)] for name, one in calibrated.items()}
    (root / "ranges.json").write_text(json.dumps(ranges, indent=2))


def slim(root):
    """Keep the cached stages, one checkpoint and a few arrays. A user may delete the others too."""
    kept = {*root.glob("*/stages/*.pt"), *root.glob("unfinished/checkpoints/*9.pt")}
    kept |= set(sorted(root.glob("run/stages/arrays/*"))[:8])
    for file in {*root.rglob("*.pt"), *root.rglob("arrays/*")} - kept:
        file.unlink()
    for events in list(root.rglob("tensorboard")):
        shutil.rmtree(events)


if __name__ == "__main__":
    plots.losses = lambda rows: {}
    ROOT.mkdir()
    for write in (write_runs, write_labels, write_tables, write_expected, slim):
        write(ROOT)
    with tarfile.open(sys.argv[1], "x:xz", preset=9) as archive:
        archive.add(ROOT, ".")
    shutil.rmtree(ROOT)
