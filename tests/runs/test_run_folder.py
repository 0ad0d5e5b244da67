import json
import shutil
import sqlite3
from contextlib import closing, nullcontext

import pytest

from ifckt_ray import UserError, load_counter, run_adaptation, run_search
from ifckt_ray.config import load_config
from ifckt_ray.config.loading import DEFAULTS
from ifckt_ray.data.manifest import Manifest
from ifckt_ray.inference.history import History
from ifckt_ray.inference.journal import Journal
from ifckt_ray.inference.mirror import Mirror, unsent_folder
from ifckt_ray.inference.receipt import Receipt
from ifckt_ray.runs import formats
from ifckt_ray.runs.checkpoints import Checkpoints, read_state
from ifckt_ray.runs.folder import RunFolder, SearchFolder
from ifckt_ray.runs.lease import lease
from ifckt_ray.runtime.local import LocalRuntime
from ifckt_ray.tune.records import Records
from ifckt_ray.utils import Location
from tests.helpers import assignments, contents, picture, same_weights
from tests.inference.toy_onnx import toy_onnx

TINY_CPU = {"model.weights": "random", "data.crop": 32, "data.max_size": 32, "score.guard": False}
TINY_CPU |= {"train.warmup_steps": 1, "train.stage1_steps": 0, "train.stage2_steps": 0}
TINY_CPU |= {"model.encoder": "test_resnet", "teacher.encoders": [], "teacher.detector": None}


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


def test_other_ingested_data_or_starting_weights_are_refused(adapt, smoke, finished):
    adapt()
    for changes, what in [
        ({"target": smoke["source"]}, "target's images"),
        ({"init": finished.output}, "starting weights"),
    ]:
        with pytest.raises(UserError, match=f"(?s)--replace.*the {what} changed"):
            adapt(changes)


def test_a_smoke_folder_is_refused_without_its_preset_and_every_cure_works(ifckt, smoke, finished, tmp_path, steps):
    output = shutil.copytree(finished.output, tmp_path / "run")
    command = "adapt", *assignments({key: value for key, value in smoke.items() if key != "preset"}), f"output={output}"
    message = ifckt(*command).refusal()
    assert "was smoke, now cpu. To resume it, add preset=smoke" in message and "--replace" in message
    assert ifckt(*command, "preset=smoke").status == 0 and not steps
    assert ifckt(*command, *assignments(TINY_CPU), "--replace", "--json").json()["preset"] == "cpu" and set(steps) == {
        0
    }


@pytest.mark.parametrize("named", [False, True])
def test_a_folder_gives_its_preset_only_if_the_hardware_chose_it(adapt, monkeypatch, capsys, named):
    settings = TINY_CPU | {"preset": None, "gpus_per_worker": None}
    assert adapt(settings | {"preset": "cpu" if named else None}).preset == "cpu"
    assert ("using cpu, since there are no GPUs" in capsys.readouterr().err) != named
    monkeypatch.setattr(LocalRuntime, "has_gpus", lambda self: True)
    monkeypatch.setattr("ifckt_ray.runtime.local.require_gpu", lambda: None)
    with pytest.raises(UserError, match="was cpu, now gpu") if named else nullcontext():
        assert adapt(settings).preset == "cpu"


def test_a_diverged_run_is_cured_as_its_message_says(ifckt, smoke, tmp_path, steps):
    command = "adapt", *assignments(smoke), f"output={tmp_path}"
    outcome = ifckt(*command, "train.lr=1e30")
    assert outcome.status == 1 and "Lower train.lr or train.warmup_lr (with --replace" in outcome.err
    assert ifckt(*command, "train.lr=1e-3", "--replace").status == 0 and steps.count(0) == 1


@pytest.mark.parametrize("key", [key for key, value in DEFAULTS.items() if isinstance(value, float)])
def test_a_number_beyond_float32_is_refused(ifckt, smoke, tmp_path, key):
    assert (
        f"{key}: should be less than"
        in ifckt("adapt", *assignments(smoke), f"output={tmp_path}", f"{key}=1e39").refusal()
    )


@pytest.mark.parametrize(
    "name", ["metrics.jsonl", "result.json", "run.json", "adapted/result.json", "adapted/evidence.json"]
)
@pytest.mark.parametrize(
    "damage", [lambda text: text[:-20], lambda text: text.replace('": ', 'x": ', 4)], ids=["cut", "keys"]
)
def test_a_damaged_file_is_named(ifckt, smoke, finished, tmp_path, name, damage):
    file = shutil.copytree(finished.output, tmp_path / "run") / name
    file.write_text(damage(file.read_text()))
    outcome = ifckt("adapt", *assignments(smoke), f"output={tmp_path / 'run'}")
    assert str(file) in outcome.err and outcome.status == (0 if name == "metrics.jsonl" else 2)


@pytest.mark.parametrize("command", ["adapt", "tune"])
def test_wrong_paths_are_listed_together_and_nothing_is_written(ifckt, tmp_path, command):
    paths = {key: tmp_path / key for key in ("source", "target", "output", "init")}
    message = ifckt(command, *assignments(paths)).refusal()
    assert all(f"{key}: {tmp_path / key}" in message for key in ("source", "target", "init"))
    assert "Starting Ray" not in message and not list(tmp_path.iterdir())


def test_a_source_without_labels_is_refused(adapt, scenes):
    with pytest.raises(UserError, match=r"0 labelled images.*points\.csv"):
        adapt({"source": scenes / "day/train"})


def test_a_moved_folder_reports_and_counts(ifckt, finished, tmp_path):
    moved = shutil.copytree(finished.output, tmp_path / "<script>x")
    (moved / "report.html").unlink()
    assert ifckt("report", moved).status == 0
    page = (moved / "report.html").read_text()
    assert "&lt;script&gt;x/model.safetensors" in page and "<script>" not in page
    assert f"{finished.score.value:.3f}" in page and "data:image/png" in page
    assert load_counter(moved).count(picture()) == load_counter(finished.output).count(picture())


def test_every_stored_format_has_a_version_and_a_newer_one_is_refused(ifckt, smoke, scenes, tmp_path, monkeypatch):
    """A later release, in which each format has one version more, writes what this one then reads."""
    every = [kind for kind in vars(formats).values() if isinstance(kind, formats.Format)]
    search, trial = (
        SearchFolder(Location.of(tmp_path / "search")),
        RunFolder(Location.of(tmp_path / "search/trials/000")),
    )
    table, remote = Location.of(tmp_path / "a.csv"), Location.of("s3://later/a.csv")
    with monkeypatch.context() as later:
        for kind in every:
            later.setitem(vars(kind), "migrations", (*kind.migrations, dict))
        run_search(
            smoke | {"source": scenes / "day", "target": scenes / "dusk", "output": search.root.uri, "search.trials": 1}
        )
        Checkpoints(trial.root).save(1, {})
        toy_onnx(tmp_path / "a.onnx")
        ifckt("predict", search.root, scenes / "dusk/test", "--csv", tmp_path / "a.csv", "--db", tmp_path / "a.db")
        with closing(sqlite3.connect(tmp_path / "a.db")) as history:  # its schema is written when the module loads
            history.execute(f"PRAGMA user_version = {formats.HISTORY.version}")
        (trial.root / ".lease-other").write(formats.LEASE.dumps({}))
        Journal(table).add({})
        (unsent_folder(remote) / ".a.csv.sent").write(formats.MIRROR.dumps({}))
    readers = {
        formats.DATA_SET: lambda: Manifest.find(search.root / "data/source"),
        formats.MODEL: lambda: load_counter(str(trial.model)),
        formats.ONNX: lambda: load_counter(tmp_path / "a.onnx"),
        formats.CHECKPOINT: lambda: Checkpoints(trial.root).newest(print),
        formats.STAGE: lambda: read_state(Location.of(next(tmp_path.glob("search/stages/*.pt"))), formats.STAGE, print),
        formats.FOLDER: trial.claimed,
        formats.LEASE: lease(trial.root, print).__enter__,
        formats.EVIDENCE: trial.evidence,
        formats.TRIAL: Records(search).all,
        formats.RUN_RESULT: trial.result,
        formats.SEARCH_RESULT: search.result,
        formats.RECEIPT: lambda: Receipt(table, "").load("", None),
        formats.JOURNAL: lambda: Journal(table).after([]),
        formats.MIRROR: lambda: Mirror(remote),
        formats.HISTORY: lambda: History(Location.of(tmp_path / "a.db")),
    }
    assert set(every) == set(readers)
    for kind, read in readers.items():
        with pytest.raises(UserError, match=f"version {kind.version + 1} of the {kind.kind}.*Upgrade"):
            read()
