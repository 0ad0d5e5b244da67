"""The benchmarks, on generated scenes under the real sets' names."""

import numpy as np
import pytest
import yaml

from benchmarks import accuracy, candidates, paper_tables, rows, runs, selection
from ifckt_ray.config import load_config
from tests.layouts import WRITERS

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
    assert len(list(tmp_path.glob("warm-up/*"))) == 2
    true = ifckt("evaluate", tmp_path / "A-B/default-0", scenes / "dusk", "--split", "train", "--json").json()
    assert (scores[0]["split"], scores[0]["images"]) == ("train", "8")
    assert float(scores[0]["mae"]) == pytest.approx(true["mae"], abs=0.005)


def test_the_selection_study_measures_both_stages_of_each_draw_and_resumes(ifckt, scenes, tmp_path, monkeypatch):
    monkeypatch.setattr(runs, "SETS", {"A": "day", "B": "dusk"})
    monkeypatch.setitem(runs.COMMON, "preset", "smoke")
    monkeypatch.setattr(selection, "SHORT", {"train.warmup_steps": 0})
    file = tmp_path / "models.csv"
    selection.main(scenes, tmp_path, ["A-B"], draws=1, models=file)
    whole = rows.read(file)
    assert [row["model"] for row in whole] == ["no-adapt", "0-stage-1", "0-stage-2"]
    last = tmp_path / "selection/A-B/0-stage-2"
    true = ifckt("evaluate", last, scenes / "dusk", "--split", "train", "--json").json()
    assert np.array(whole[-1]["errors"].split(), float).mean() == pytest.approx(true["mae"], abs=0.05)

    file.write_text("".join(file.read_text().splitlines(keepends=True)[:-1]))
    selection.main(scenes, tmp_path / "another machine", ["A-B"], draws=1, models=file)
    assert rows.read(file) == whole


def test_a_score_is_judged_by_the_true_errors():
    def model(error, count):
        parts = dict.fromkeys(candidates.PARTS, str(error / 100)) | {"source_error": str(1 / error)}
        return parts | {"errors": f"{error - 1} {error + 1}", "target_counts": f"{count} {count}"}

    judged = candidates.verdicts([model(2, 10), model(4, 21), model(9, 30)])
    assert judged["map_inconsistency"] == judged["ten labelled counts"] == judged["the best model"] == (2, 1)
    assert (judged["source_error"], judged["a random pick"]) == ((9, -1), (5, 0))
    assert judged["ensemble_distance"].mae == 4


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
