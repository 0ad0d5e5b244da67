"""The accuracy benchmark, on generated scenes under the real sets' names."""

import csv

import pytest

from benchmarks import accuracy, runs

RECIPES = """
no-adapt: {preset: smoke, method.variant: no-adapt}
default: {preset: smoke, train.lr: 0.01}
no-graphs: {preset: smoke, method.graphs: false}
squared: {preset: smoke, method.distance: squared}
"""


def test_it_shares_warm_ups_records_true_errors_and_resumes(ifckt, scenes, tmp_path, monkeypatch):
    monkeypatch.setattr(runs, "SETS", {"A": "day", "B": "dusk"})
    files = {"recipes": tmp_path / "recipes.yaml", "scores": tmp_path / "scores.csv"}
    files["recipes"].write_text(RECIPES)
    accuracy.main(scenes, tmp_path, ["A-B"], ["default"], **files)
    accuracy.main(scenes, tmp_path, ["A-B"], **files)
    rows = list(csv.DictReader(files["scores"].read_text().splitlines()))
    assert [row["recipe"] for row in rows] == ["default", "no-adapt", "no-graphs", "squared"]
    assert len(list(tmp_path.glob("warm-up/*"))) == 2
    true = ifckt("evaluate", tmp_path / "A-B/default-0", scenes / "dusk", "--split", "train", "--json").json()
    assert (rows[0]["split"], rows[0]["images"]) == ("train", "8")
    assert float(rows[0]["mae"]) == pytest.approx(true["mae"], abs=0.005)
