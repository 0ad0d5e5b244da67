"""`evaluate A B DATA`."""

import csv

import numpy as np
import pytest
from PIL import Image
from scipy.signal import lfilter

from ifckt_ray import compare, evaluate
from ifckt_ray.data.images import fingerprint
from ifckt_ray.evaluation import labelled
from ifckt_ray.evaluation.paired import difference_interval
from ifckt_ray.inference.engines import ENGINES
from ifckt_ray.model.counting_spec import CountingSpec
from tests.inference.toy_engine import ToyEngine

TRUE = [30, 2, 41, 9, 25, 3, 50, 14]
"""The frames show 1 to 8 people, so both models are far off, and by very different amounts."""


class OneMore(ToyEngine):
    def density(self, pixels):
        people = super().density(pixels)
        return people * (people.sum() + 1) / people.sum()


@pytest.fixture
def models(tmp_path, monkeypatch):
    """The second counts one person more in every frame."""
    monkeypatch.setitem(ENGINES, ".toy", "tests.inference.toy_engine:ToyEngine")
    monkeypatch.setitem(ENGINES, ".more", f"{__name__}:OneMore")
    for size, name in ((512, "a.toy"), (256, "b.more")):
        (tmp_path / name).write_text(CountingSpec(max_size=size).model_dump_json())
    return tmp_path / "a.toy", tmp_path / "b.more"


@pytest.fixture
def gate(tmp_path):
    (tmp_path / "gate").mkdir()
    for number in range(len(TRUE)):
        pixels = np.zeros((64, 128), np.uint8)
        pixels[9, 4 : 4 + 10 * (number + 1) : 10] = 255
        Image.fromarray(pixels).save(tmp_path / f"gate/{number}.png")
    rows = [f"{number}.png,{number + 1 + more}" for number, more in enumerate(TRUE)]
    (tmp_path / "gate/counts.csv").write_text("\n".join(["image,count", *rows]))
    return tmp_path / "gate"


def test_pairs_show_a_lead_that_each_models_own_interval_hides(ifckt, models, gate, tmp_path):
    found = ifckt("evaluate", *models, gate, "--json", "--csv", tmp_path / "rows.csv").json()
    assert [found[name] for name in "ab"] == [ifckt("evaluate", one, gate, "--json").json() for one in models]
    assert found["a"]["mae"] == pytest.approx(np.mean(TRUE)) and found["a"]["mae_interval"][0] < found["b"]["mae"]
    assert [found["difference"], *found["difference_interval"]] == pytest.approx([1, 1, 1], abs=1e-3)
    assert (found["better"], compare(*models[::-1], gate).better) == ("b", "a")
    row = next(csv.DictReader((tmp_path / "rows.csv").read_text("utf-8-sig").splitlines()))
    assert [float(row[name]) for name in ("true", "count_a", "count_b", "difference")] == pytest.approx([31, 1, 2, 1])
    said = ifckt("evaluate", *models, gate, "--csv", tmp_path / "rows.csv").out
    assert "from +1.00 to +1.00" in said and "B is better" in said
    assert "--replace" in ifckt("evaluate", *models[::-1], gate, "--csv", tmp_path / "rows.csv").refusal()
    assert "inputs" in ifckt("evaluate", *models, gate, "--csv", models[1], "--replace").refusal()


def test_neither_the_same_model_nor_one_frame_gives_a_winner(ifckt, models, gate):
    same = compare(models[0], models[0], gate)
    assert (same.difference, same.difference_interval, same.better) == (0, (0, 0), None)
    (gate / "counts.csv").write_text("image,count\n0.png,9\n")
    found = ifckt("evaluate", *models, gate, "--json").json()
    assert (round(found["difference"]), found["difference_interval"], found["better"]) == (1, None, None)
    assert "do not show" in ifckt("evaluate", *models, gate).out


def test_a_frame_that_one_model_has_seen_is_left_out_for_both(models, gate, monkeypatch):
    monkeypatch.setattr(OneMore, "seen", {fingerprint(Image.open(gate / "0.png").convert("RGB"))})
    found = compare(*models, gate)
    assert (found.a.images, found.b.images, found.a.left_out) == (7, 7, 1)
    assert found.a.mae == pytest.approx(np.mean(TRUE[1:]))
    assert evaluate(models[0], gate).images == compare(*models, gate, include_seen=True).b.images == 8


def test_other_numbers_of_paths_are_explained(ifckt, models, gate):
    for paths in ([gate], [*models, models[0], gate]):
        assert "one or two models" in ifckt("evaluate", *paths).refusal()


@pytest.mark.parametrize(("frames", "correlation", "noise"), [(6, 0, 0), (100, 0, 0), (100, 0.9, 0), (300, 0.9, 2)])
def test_equal_models_seldom_seem_to_differ_even_if_a_lead_drifts(monkeypatch, frames, correlation, noise):
    monkeypatch.setattr(labelled, "RESAMPLES", 100)
    rng, held = np.random.default_rng(0), []
    for _ in range(100):
        drift = lfilter([1], [1, -correlation], rng.normal(0, 1, 50 + frames))[50:]
        low, high = difference_interval([drift + rng.normal(0, noise, frames)])
        held.append(low <= 0 <= high)
    assert 0.87 <= np.mean(held) < 1
