"""A new engine is one file and one line, and all that is above it runs without torch and Ray."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

from ifckt_ray import load_counter
from tests.helpers import ROOT, picture, python

PROGRAM = """
import contextlib, json, os, sys

from ifckt_ray import evaluate, load_counter
from ifckt_ray.cli import main
from ifckt_ray.inference.engines import ENGINES
from tests.inference.toy_engine import TILES

ENGINES[".toy"] = "tests.inference.toy_engine:ToyEngine"

os.chdir(sys.argv[1])
counter = load_counter("model.toy")
found = {"whole": counter.count("gate/a.png"), "tiles": list(TILES)}
(found["row"],) = counter.predict("gate/a.png", roi="top.png", zones="zones.yaml")
found["bias"] = evaluate("model.toy", "gate").bias
with contextlib.suppress(SystemExit):
    main("predict model.toy gate/a.png --zones zones.yaml --csv a.csv --report a.html --overlays drawn".split())
with contextlib.suppress(SystemExit):
    main("label model.toy gate labels --frames 1".split())
print(json.dumps(found | {"imported": list({"torch", "ray"} & sys.modules.keys())}))
"""


@pytest.mark.parametrize(("scale", "tiles"), [(1, 4 * 2), (2, 8 * 4)])
def test_a_toy_engine_counts_with_regions_tiles_and_zones_and_without_torch(tmp_path, scale, tiles):
    heads, pixels = [(4, 4), (63, 20), (64, 20), (200, 30), (100, 100), (255, 127)], np.zeros((128, 256), np.uint8)
    pixels[*np.transpose(heads)[::-1]] = 255
    (tmp_path / "gate").mkdir()
    Image.fromarray(np.dstack([pixels, pixels | 99, pixels | 99])).save(tmp_path / "gate/a.png")
    (tmp_path / "gate/counts.csv").write_text("image,count\na.png,8\n")
    Image.fromarray(np.indices(pixels.shape)[0] < 64).save(tmp_path / "top.png")
    (tmp_path / "zones.yaml").write_text("left: [[0, 0], [128, 0], [128, 128], [0, 128]]")
    (tmp_path / "model.toy").write_text(json.dumps({"max_size": 512, "scale": scale, "tile": 64, "tile_margin": 16}))

    outcome = python("-c", PROGRAM, tmp_path, cwd=ROOT)
    assert outcome.status == 0, outcome.err
    found = json.loads(outcome.out.splitlines()[-1])
    assert found["imported"] == []
    assert len(found["tiles"]) == tiles and np.max(found["tiles"]) == 64 + 2 * 16
    counts = found["whole"], found["row"]["count"], found["row"]["zones"]["left"], found["bias"]
    assert counts == pytest.approx((6, 4, 3, -2))
    assert any((tmp_path / "labels").glob("*.html")), outcome.err
    assert "gate/a.png,6" in (tmp_path / "a.csv").read_text()
    assert "left" in (tmp_path / "a.html").read_text() and any((tmp_path / "drawn").rglob("*.overlay.jpg"))


def test_a_model_file_of_any_other_name_is_read_as_safetensors(finished, tmp_path):
    renamed = shutil.copy(finished.model_path, tmp_path / "gate.v2")
    assert load_counter(renamed).count(picture()) == load_counter(finished.output).count(picture())
