"""The benchmarks, on generated scenes under the real sets' names."""

import numpy as np
import pytest
import yaml

from benchmarks import accuracy, labels, paper_tables, ranges, rows, runs, search, selection
from ifckt_ray.config import load_config
from tests.layouts import WRITERS

pytestmark = pytest.mark.long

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
    scores = rows.read(files["scores"])
    assert [row["recipe"] for row in scores] == ["default", "no-adapt", "no-graphs", "squared"]
    assert len(list(tmp_path.glob("cache/warm_up-*"))) == 2 + 2  # and the teachers
    true = ifckt("evaluate", tmp_path / "A-B/default-0", scenes / "dusk", "--split", "train", "--json").json()
    assert (scores[0]["split"], scores[0]["images"]) == ("train", "8")
    assert float(scores[0]["mae"]) == pytest.approx(true["mae"], abs=0.005)


def test_the_selection_study_records_each_trials_true_error(ifckt, scenes, tmp_path, monkeypatch):
    monkeypatch.setattr(runs, "SETS", {"A": "day", "B": "dusk"})
    monkeypatch.setitem(runs.COMMON, "preset", "smoke")
    for _ in range(2):
        selection.main(scenes, tmp_path, ["A-B"], "train", trials=2, file=tmp_path / "trials.csv")
    _, second = rows.read(tmp_path / "trials.csv")
    true = ifckt(
        "evaluate", tmp_path / "A-B/search-default/trials/001", scenes / "dusk", "--split=train", "--json"
    ).json()
    assert float(second["mae"]) == pytest.approx(true["mae"], abs=0.005)


@pytest.mark.parametrize("choice", ["ours", "random"])
def test_the_labels_study_scores_the_calibrated_model(choice, ifckt, scenes, tmp_path, monkeypatch):
    monkeypatch.setattr(runs, "SETS", {"A": "day", "B": "dusk"})
    monkeypatch.setitem(runs.COMMON, "preset", "smoke")
    monkeypatch.setattr(labels, "VAL", 4)
    labels.main(scenes, tmp_path, ["A-B"], [0, 2], 1, choice, "test", tmp_path / "labels.csv")
    none, two = rows.read(tmp_path / "labels.csv")
    true = ifckt("evaluate", tmp_path / f"A-B/{choice}-2-0/run", scenes / "dusk", "--json").json()
    assert [float(two["mae"]), float(two["coverage"])] == pytest.approx([true["mae"], 100 * true["coverage"]], abs=0.01)
    assert none["coverage"] == "" and list(none) == list(two)


def test_a_range_is_judged_on_frames_that_did_not_calibrate_it():
    pool = ranges.Counted(np.full((1, 10), 99.0), np.array([99 + error * (-1) ** error for error in range(1, 11)]))
    coverage, width, *_ = ranges.over_draws(pool, None, ranges.random_draws(pool, 9, 100)).T
    assert set(zip(coverage, width.round(6), strict=True)) == {(100, 20), (0, 18)}  # only the largest error is missed
    test = ranges.Counted(np.full((1, 2), 99.0), np.array([100, 120]))
    assert ranges.over_draws(pool, test, ranges.narrow_draws(pool, 10, 1)).tolist() == [[50, 20, 0, 0]]


def test_the_race_trains_fewer_steps_with_shared_stages(scenes, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(runs, "SETS", {"A": "day", "B": "dusk"})
    monkeypatch.setitem(runs.COMMON, "preset", "smoke")
    search.main(scenes, tmp_path, "A-B", "default", trials=2)
    asha, ours = (line.split(" | ")[:2] for line in capsys.readouterr().out.splitlines()[-2:])
    assert (asha, ours) == (["| ASHA", "24"], ["| Ours", "20"])  # the second trial reuses the warm-up


def test_a_score_is_judged_by_the_true_errors():
    trials = [{"score": score, "mae": mae} for score, mae in (("0.3", "5"), ("0.1", "4"), ("0.2", "2"))]
    assert selection.comparison(trials) == {"first": 5, "picked": 4, "best": 2, "worst": 5, "spearman": 0.5}


def test_the_papers_tables_from_sets_in_their_layouts(tmp_path):
    document = yaml.safe_load(paper_tables.TABLES.read_text())
    for row in document["rows"]:
        load_config(paper_tables.COMMON | row.get("settings", {}))
    WRITERS["gcc"](tmp_path / document["source"])
    for name, target in document["targets"].items():
        WRITERS[name.removesuffix("-b")](tmp_path / target["folder"])
    document["rows"] = [row for row in document["rows"] if row["name"] in ("IF-CKT+", "ranking")]
    (tmp_path / "tables.yaml").write_text(yaml.safe_dump(document))
    quick = ["preset=smoke", "runtime=local"]
    for table in ([2], None):
        paper_tables.main(tmp_path, tmp_path / "work", quick, table, tables=tmp_path / "tables.yaml")
    scores = rows.read(tmp_path / "work/tables.csv")
    assert [row["target"] for row in scores] == ["ucf-qnrf", "shanghaitech-b", "worldexpo", "ucf-qnrf", "mall"]
    assert scores[0]["mae"] == scores[3]["mae"] and len(list(tmp_path.glob("work/runs/*"))) == 4
