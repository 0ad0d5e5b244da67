"""Short runs through all three stages give the losses that are stored, so no change to training goes by unseen.

After a change that is meant, ``python -m tests.stored.test_loss_curves`` stores them again. If the warm-up or stage I
has changed, also raise the version in the stage cache's key.
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from ifckt_ray import run_adaptation
from ifckt_ray.data.synthetic import DAY, Look, write_scenes
from ifckt_ray.engine.metrics import SPEED
from ifckt_ray.utils import Location
from tests.helpers import TRAINED

CURVES = Path(__file__).with_name("loss_curves.json")
DIM = Look(ground=(165, 170, 175), variety=10, tint=(0.4, 0.45, 0.5), blur=0.6, noise=2)
COMMON = {"preset": "smoke", "runtime": "local", "score.unadapted": False, "train.log_every": 2, "data.sigma": 4}
COMMON |= {"train.warmup_steps": 8, "train.stage2_steps": 6, "train.checkpoint_every": 100}
COMMON |= {"train.warmup_lr": 1e-3, "train.lr": 1e-3, "train.critic_lr": 1e-4, "train.clip_norm": 100, "data.zoom": 1.3}
COMMON |= {"model.encoder_strides": [8], "teacher.steps": 3}
ENCODER_TRAINS = TRAINED | {"method.distance": "poisson", "train.dropout": 0}
RECIPES = {
    "repaired": ENCODER_TRAINS,
    "taught": {"data.views": 12},
    "printed": ENCODER_TRAINS | {"method.repaired": False, "method.distance": "squared", "model.shortcut": False},
    "no-adapt": ENCODER_TRAINS | {"method.variant": "no-adapt"},
}


def curve(recipe, folder):
    write_scenes(Location.of(folder / "day"), DAY, {"train": 6}, seed=1)
    write_scenes(Location.of(folder / "dim"), DIM, {"train": 4}, seed=2)
    paths = {"source": folder / "day", "target": folder / "dim", "output": folder / recipe}
    score = run_adaptation(COMMON | RECIPES[recipe] | paths).score
    rows = map(json.loads, (folder / recipe / "metrics.jsonl").read_text().splitlines())
    return [
        *({name: row[name] for name in row if name not in ("seconds", "stage", *SPEED)} for row in rows),
        {"score": score.value},
    ]


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_losses_are_the_stored_ones(tmp_path, recipe):
    (*rows, score), (*stored_rows, stored_score) = curve(recipe, tmp_path), json.loads(CURVES.read_text())[recipe]
    assert rows == [pytest.approx(row, rel=3e-3, abs=3e-5) for row in stored_rows]
    assert score == pytest.approx(stored_score, rel=0.02)  # other processors round otherwise, and this adds it up


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        CURVES.write_text(json.dumps({recipe: curve(recipe, Path(scratch)) for recipe in RECIPES}, indent=1) + "\n")
