"""Store what this release writes, so that the tests of every later release can open it.

    python -m tests.stored.make tests/stored/COMMIT.tar.xz

Run it once for each release, from that release's code. Never write an archive again.
"""

import json
import shutil
import sys
import tarfile
from contextlib import suppress
from pathlib import Path

import pytest

from ifckt_ray import TrainingError, load_counter, run_adaptation, run_search
from ifckt_ray.data.synthetic import DAY, DUSK, write_scenes
from ifckt_ray.report import plots
from ifckt_ray.utils import Location
from tests.helpers import ingested, interrupt_at, picture

ROOT = Path("/tmp/stored")
"""Stored configs hold absolute paths, so this one says nothing about the machine."""
RECIPE = {"preset": "smoke", "runtime": "local", "score.images": 2, "model.encoder_strides": [4]}
RUNS = {
    "run": {"seed": 4},  # the unadapted model scores better
    "unfinished": {"score.unadapted": False, "train.checkpoint_every": 9},
    "collapsed": {"score.guard": True, "data.density_scale": 1e-4, "score.unadapted": False},
    "search": {},
}


def counts(model):
    """The last picture is over the size cap, and has a flat bar in which nobody is counted."""
    barred = picture(size=(403, 300), seed=2)
    barred.paste("black", (0, 200, 403, 300))
    return [load_counter(model).count(image) for image in (picture(), picture(size=(101, 77), seed=1), barred)]


def settings(root, name):
    return RECIPE | RUNS.get(name, {}) | {"source": root / "day-shards", "target": root / "dusk", "output": root / name}


def write(root):
    write_scenes(Location.of(root / "day"), DAY, {"train": 4}, seed=1)
    write_scenes(Location.of(root / "dusk"), DUSK, {"train": 3}, seed=2)
    ingested(root / "day", root / "day-shards")
    assert run_adaptation(settings(root, "run")).unadapted_wins
    run_search(settings(root, "search"))
    with suppress(TrainingError):
        run_adaptation(settings(root, "collapsed"))
    with interrupt_at(pytest.MonkeyPatch(), 9):
        run_adaptation(settings(root, "unfinished"))
    scratch = {"output": root / "scratch", "score.unadapted": False}
    expected = {"unfinished, at its end": counts(run_adaptation(settings(root, "unfinished") | scratch).output)}
    shutil.rmtree(root / "scratch")
    convnext = run_adaptation(settings(root, "convnext") | scratch | {"model.encoder": "test_convnext"})
    shutil.move(convnext.model_path, root / "convnext.safetensors")
    shutil.rmtree(root / "scratch")
    models = ["run", "run/unadapted", "search", "search/trials/001", "convnext.safetensors"]
    expected |= {name: counts(root / name) for name in [*models, "collapsed/model.safetensors"]}
    (root / "counts.json").write_text(json.dumps(expected, indent=2))


def slim(root):
    """Keep one checkpoint of each of two runs, and the search's warm-up. A user may delete the others too."""
    kept = ["run/checkpoints/*12.pt", "unfinished/checkpoints/*9.pt", "search/stages/warm_up-*"]
    for file in set(root.rglob("*.pt")) - {file for pattern in kept for file in root.glob(pattern)}:
        file.unlink()
    for events in list(root.rglob("tensorboard")):
        shutil.rmtree(events)


if __name__ == "__main__":
    plots.losses = lambda rows: {}
    ROOT.mkdir()
    write(ROOT)
    slim(ROOT)
    with tarfile.open(sys.argv[1], "x:xz", preset=9) as archive:
        archive.add(ROOT, ".")
    shutil.rmtree(ROOT)
