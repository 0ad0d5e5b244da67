import json
import shutil
from pathlib import Path

import pytest

from ifckt_ray import UserError, load_counter, run_adaptation, run_search
from ifckt_ray.config import load_config
from ifckt_ray.data.manifest import Manifest
from ifckt_ray.runs import formats
from ifckt_ray.runs.checkpoints import Checkpoints, read_state
from ifckt_ray.runs.folder import RunFolder, SearchFolder
from ifckt_ray.runs.lease import lease
from ifckt_ray.storage import Location
from ifckt_ray.tune.records import Records
from tests.helpers import assignments, ingested, picture, same_weights


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_adapt_leaves_a_run_folder_and_prints_its_result(ifckt, smoke, tmp_path):
    outcome = ifckt("adapt", *assignments(smoke), f"output={tmp_path}", "--json")
    assert outcome.json() == json.loads((tmp_path / "result.json").read_text())
    assert {"model.safetensors", "config.yaml", "metrics.jsonl", "report.html"} < {f.name for f in tmp_path.iterdir()}
    rows = [json.loads(line) for line in (tmp_path / "metrics.jsonl").read_text().splitlines()]
    assert [row["stage"] for row in rows] == ["warm-up"] * 2 + ["stage I"] * 2 + ["stage II"] * 2
    assert "stage II: 4/4" in outcome.err


def test_the_saved_config_repeats_the_run(finished, tmp_path):
    assert same_weights(run_adaptation(load_config(f"{finished.output}/config.yaml", [f"output={tmp_path}"])), finished)


def test_another_config_is_refused_unless_only_resources_differ(adapt):
    result = adapt()
    before = contents(result.output)
    with pytest.raises(UserError, match=r"(?s)seed: was 0, now 1.*method\.K: was 3, now 2"):
        adapt({"seed": 1, "method.K": 2})
    assert contents(result.output) == before
    assert adapt({"workers": 2, "search.trials": 9}) == result


def test_changed_data_under_the_same_path_is_refused(adapt, scenes, tmp_path):
    target = shutil.copytree(scenes / "dusk", tmp_path / "target")
    adapt({"target": target})
    picture(target / "train/new.png")
    with pytest.raises(UserError, match="the target's images"):
        adapt({"target": target})


def test_someone_elses_files_are_not_overwritten(adapt, tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    with pytest.raises(UserError, match=r"already holds config\.yaml"):
        adapt({"output": tmp_path})
    assert (tmp_path / "config.yaml").read_text() == "mine"


@pytest.mark.parametrize("command", ["adapt", "tune"])
def test_wrong_paths_are_listed_together_and_nothing_is_written(ifckt, tmp_path, command):
    paths = {key: tmp_path / key for key in ("source", "target", "output", "init")}
    message = ifckt(command, *assignments(paths)).refusal()
    assert all(f"{key}: {tmp_path / key}" in message for key in ("source", "target", "init"))
    assert "Starting Ray" not in message and not list(tmp_path.iterdir())


def test_a_source_without_labels_is_refused(adapt, scenes):
    with pytest.raises(UserError, match=r"0 labelled images.*points\.csv"):
        adapt({"source": scenes / "day/train"})


def test_without_a_preset_the_run_says_which_it_took(adapt, capsys):
    tiny = {"model.weights": "random", "data": {"crop": 32, "max_size": 32}, "score.guard": False}
    steps = {"warmup_steps": 1, "stage1_steps": 0, "stage2_steps": 0}
    assert adapt(tiny | {"preset": None, "gpus_per_worker": 0, "train": steps}).preset == "cpu"
    assert "using cpu" in capsys.readouterr().err


def test_a_moved_folder_reports_and_counts(ifckt, finished, tmp_path):
    moved = shutil.copytree(finished.output, tmp_path / "<script>x")
    (moved / "report.html").unlink()
    assert ifckt("report", moved).status == 0
    page = (moved / "report.html").read_text()
    assert "&lt;script&gt;x/model.safetensors" in page and "<script>" not in page
    assert f"{finished.score.value:.3f}" in page and "data:image/png" in page
    assert load_counter(moved).count(picture()) == load_counter(finished.output).count(picture())


def test_every_stored_format_has_a_version_and_a_newer_one_is_refused(smoke, scenes, tmp_path, monkeypatch):
    """A release that knows only version 0 of one format reads what a search has left."""
    source = ingested(scenes / "day", tmp_path / "source")
    run = {"source": source, "output": tmp_path / "search", "search.trials": 1}
    run_search(smoke | run)
    trial = RunFolder(Location.of(tmp_path / "search/trials/000"))
    (trial.root / ".lease-other").write(formats.LEASE.dumps({}))
    readers = {
        formats.DATA_SET: lambda: Manifest.find(Location.of(source)),
        formats.MODEL: lambda: load_counter(str(trial.root)),
        formats.CHECKPOINT: lambda: Checkpoints(trial.root).newest(print),
        formats.STAGE: lambda: read_state(Location.of(next(tmp_path.glob("search/stages/*"))), formats.STAGE, print),
        formats.FOLDER: trial.claimed,
        formats.LEASE: lease(trial.root, print).__enter__,
        formats.EVIDENCE: trial.evidence,
        formats.TRIAL: Records(SearchFolder(Location.of(run["output"]))).all,
        formats.RUN_RESULT: trial.result,
        formats.SEARCH_RESULT: SearchFolder(Location.of(run["output"])).result,
    }
    every = [kind for kind in vars(formats).values() if isinstance(kind, formats.Format)]
    assert set(every) - set(readers) == {formats.ONNX}  # which this package never reads
    for kind, read in list(readers.items()):
        with monkeypatch.context() as older, pytest.raises(UserError, match=f"version 1 of the {kind.kind}.*Upgrade"):
            older.setitem(vars(kind), "version", 0)
            read()


def test_a_newer_format_is_refused(ifckt, finished, tmp_path):
    folder = shutil.copytree(finished.output, tmp_path / "run")
    for name, old, new in [
        ("run.json", b'"version": 1', b'"version": 9'),
        ("model.safetensors", b'n\\": 1', b'n\\": 9'),
    ]:
        (folder / name).write_bytes((folder / name).read_bytes().replace(old, new, 1))
    assert "version 9" in ifckt("report", folder).refusal()
    picture(tmp_path / "a.png")
    assert "version 9" in ifckt("predict", folder, tmp_path).refusal()
