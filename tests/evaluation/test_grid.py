"""The error by place. For the toy engine, a white pixel is a person."""

import json

import numpy as np
import pytest
from PIL import Image

from ifckt_ray import evaluate
from ifckt_ray.data.density import density_map
from ifckt_ray.evaluation.grid import grid_error, squares_of_map, squares_of_points
from ifckt_ray.inference.engines import ENGINES


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.setitem(ENGINES, ".toy", "tests.inference.toy_engine:ToyEngine")
    (tmp_path / "model.toy").write_text(json.dumps({"max_size": 512}))
    return tmp_path / "model.toy"


@pytest.fixture
def gate(tmp_path):
    """Two frames with squares of 32 x 16 pixels. One has two people in the wrong place, and the other is right."""
    seen = {"a.png": [(4, 4), (40, 4), (100, 60)], "b.png": [(70, 20)]}
    (tmp_path / "gate").mkdir()
    for name, people in seen.items():
        pixels = np.zeros((64, 128), np.uint8)
        pixels[*np.transpose(people)[::-1]] = 255
        Image.fromarray(pixels).save(tmp_path / "gate" / name)
    (tmp_path / "gate/points.csv").write_text("image,x,y\na.png,30,14\na.png,4,40\na.png,100,4\nb.png,70,20\n")
    return tmp_path / "gate"


def test_false_and_missed_people_cancel_in_the_total_but_not_by_place(ifckt, model, gate):
    found = ifckt("evaluate", model, gate, "--json").json()
    assert (found["mae"], found["grid_error"]) == pytest.approx((0, (4 + 0) / 2))
    assert "over a 4 x 4 grid, is 2.00" in ifckt("evaluate", model, gate).out


def test_only_the_region_counts(model, gate):
    Image.fromarray(np.indices((64, 128))[1] < 64).save(gate / "roi.png")
    assert evaluate(model, gate).grid_error == pytest.approx((2 + 0) / 2)


def test_counts_without_points_give_none(ifckt, model, gate):
    (gate / "points.csv").unlink()
    (gate / "counts.csv").write_text("image,count\na.png,3\nb.png,0\n")
    assert ifckt("evaluate", model, gate, "--json").json()["grid_error"] is None
    assert "grid" not in ifckt("evaluate", model, gate).out


@pytest.mark.parametrize(("size", "factor"), [((128, 96), 1), ((129, 97), 1), ((135, 103), 1), ((1030, 778), 0.5)])
def test_a_perfect_map_has_no_error_at_any_size(size, factor):
    heads = np.array([(0.125, 0.125), (0.375, 0.875), (0.875, 0.375), (0.875, 0.375), (0.999, 0.999)]) * size
    capped = tuple(round(side * factor) for side in size)
    density = density_map(heads * factor, np.ones(5), capped, 8)
    squares = squares_of_map(density, Image.new("RGB", size), capped[0])
    assert squares[1, 3] == pytest.approx(2) and grid_error(squares, squares_of_points(heads, size)) < 1e-3


def test_the_squares_divide_the_frame_and_not_its_cells():
    """The frame is 12 pixels wide, so its second cell holds 4. One person in each pixel gives 3 in each square."""
    squares = squares_of_map(np.array([[8.0, 4.0]]), Image.new("RGB", (12, 8)), 99)
    assert squares.sum(0) == pytest.approx([3] * 4)
