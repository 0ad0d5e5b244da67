"""Ray Train, Data and Tune, on one head that all these tests share."""

import json
import os
import sys
import time

import numpy as np
import pytest
import ray
from ray import tune

from ifckt_ray import UserError, run_adaptation, run_search
from ifckt_ray.commands import predict as prediction
from ifckt_ray.inference.engines import open_engine
from ifckt_ray.inference.inputs import find_inputs
from ifckt_ray.inference.pictures import Pictures
from ifckt_ray.inference.predict import Predictor, Task
from ifckt_ray.runtime.ray.counting import count_on_ray
from ifckt_ray.runtime.ray.stream import stream_on_ray
from ifckt_ray.utils import Location
from tests import services
from tests.helpers import FROM_SCRATCH, assignments, film, ingested, metrics, python, run_program, same_weights
from tests.runtime.test_user_code import EXAMPLES, NAMED
from tests.test_edge import TINY

pytestmark = pytest.mark.ray


@pytest.fixture(scope="module")
def head():
    with services.ray_head(cpus=4) as started:
        yield started


@pytest.fixture
def on_head(head, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", head.address)


def test_one_worker_equals_local_and_the_callers_ray_is_left_running(head, adapt, finished, capsys):
    with ray.init(head.address):
        result = adapt({"runtime": "ray"})
        assert ray.is_initialized()
    assert same_weights(result, finished) and metrics(result) == metrics(finished) and result.score == finished.score
    assert "stage II: 4/4" in capsys.readouterr().err


def test_teachers_their_ray_data_job_and_features_on_s3_give_the_local_model(head, adapt, finished, s3):
    with ray.init(head.address):
        result = adapt(FROM_SCRATCH | {"runtime": "ray", "output": f"{s3}/run"})
    assert same_weights(result, finished) and Location(f"{s3}/run/stages/arrays").files()


def test_workers_get_the_users_module_and_name_a_library_that_they_lack(head, adapt, tmp_path, monkeypatch):
    """The module is only in the driver's working folder, and the library only on the driver's path."""
    (module := tmp_path / "mine.py").write_text(EXAMPLES)
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages/only_here.py").touch()
    with ray.init(head.address):
        monkeypatch.chdir(tmp_path)
        monkeypatch.syspath_prepend(tmp_path / "site-packages")
        local, result = adapt(NAMED, "local"), adapt(NAMED | {"runtime": "ray"})
        module.write_text(f"{EXAMPLES}import only_here")
        with pytest.raises(UserError, match=r"On node .*mine.py, line \d+: .*only_here"):
            adapt(NAMED | {"runtime": "ray"}, "refused")
    assert same_weights(result, local) and result.score == local.score and not (tmp_path / "refused").exists()


def test_two_workers_teach_the_small_network_as_one_does(head, finished, tmp_path):
    """Each worker has its own batch statistics, so those are fixed here. The default is run too."""
    settings = TINY | {"train.batch_size": 4, "model.train_batch_norm": False}
    alone = run_adaptation(finished.output, output=tmp_path / "alone", **settings)
    with ray.init(head.address):
        settings |= {"runtime": "ray", "workers": 2}
        shared = run_adaptation(finished.output, output=tmp_path / "shared", **settings)
        usual = run_adaptation(finished.output, output=tmp_path / "usual", runtime="ray", workers=2, **TINY)
    assert shared.score.target_mean_count == pytest.approx(alone.score.target_mean_count, rel=0.01)
    assert usual.winner == "adapted" and usual.score.teachers_mean_count == alone.score.teachers_mean_count


def test_a_stream_keeps_its_order_and_shapes_across_plans_that_grow(head):
    with ray.init(head.address):
        rows = list(stream_on_ray(lambda item: {"item": np.full((1 + item % 3, 2), item)}, range(5, 300)))
    assert [row["item"].tolist() for row in rows] == [[[item] * 2] * (1 + item % 3) for item in range(5, 300)]


def test_a_submitted_search_goes_from_s3_to_s3_on_two_workers(head, ifckt, finished, scenes, s3):
    paths = {"source": ingested(scenes / "day", f"{s3}/day"), "target": ingested(scenes / "dusk", f"{s3}/dusk")}
    settings = {"output": f"{s3}/search", "preset": "smoke", "workers": 2, "score.unadapted": False}
    Location(f"{s3}/job.yaml").write(json.dumps(paths | settings))
    environment = json.dumps({"env_vars": {"IFCKT_CONFIG": f"{s3}/job.yaml"}})
    submit = services.RAY, "job", "submit", "--address", head.dashboard, "--runtime-env-json", environment
    job = run_program(*submit, "--", sys.executable, "-m", "ifckt_ray.tune")
    assert job.status == 0 and "Trial 1, stage II: 4/4" in job.out, job.out
    first, second = json.loads(Location(f"{s3}/search/result.json").read())["trials"]
    assert (
        first["score"]["value"] == pytest.approx(finished.score.value, rel=0.01) and second["values"] != first["values"]
    )
    assert (first["steps"], second["steps"]) == (12, 8)
    assert ifckt("evaluate", f"{s3}/search", paths["target"], "--json").json()["images"] == 3


def test_tune_extends_a_search_with_trials_side_by_side(on_head, smoke, tmp_path):
    space = {"train.lr": {"log_float": [1e-5, 1e-3]}}
    started = run_search(smoke | {"output": tmp_path, "search.trials": 1}, space)
    (tmp_path / "lr.yaml").write_text(json.dumps(space))
    settings = smoke | {"output": tmp_path, "search.trials": 3, "runtime": "ray"}
    outcome = python("-m", "ifckt_ray.tune", *assignments(settings), "--space", tmp_path / "lr.yaml", "--json")
    trials = outcome.json()["trials"]
    assert "2 at a time" in outcome.err and "Trial 0" not in outcome.err
    assert "All trials, reusing up to warm-up" in outcome.err and [trial["steps"] for trial in trials] == [12, 8, 8]
    assert (
        trials[0] == started.trials[0].model_dump(mode="json")
        and len({trial["values"]["train.lr"] for trial in trials}) == 3
    )


def test_finalists_train_side_by_side_and_tunes_callbacks_see_them(on_head, smoke, tmp_path):
    """Trial 0 hardly learns after the warm-up, so that the other leads it."""
    seen, space = [], {"train.lr": {"grid": [1e-9, 5e-4]}}

    class Watcher(tune.Callback):
        def on_trial_complete(self, iteration, trials, trial, **info):
            seen.append(trial.config["trial"])

    settings = smoke | {"train.lr": 1e-9, "search.screening": 0.5}
    alone = run_search(settings, space, output=tmp_path / "alone", runtime="local")
    on_ray = run_search(settings, space, output=tmp_path / "ray", runtime="ray", callbacks=[Watcher()])
    assert {"000-full", "001-full"} <= {*seen} and on_ray.against_defaults.measured == "at full length"
    assert on_ray.against_defaults.difference == pytest.approx(alone.against_defaults.difference, abs=1e-3)


def test_tune_starts_no_trial_once_the_hours_are_spent(on_head, smoke, tmp_path):
    settings = {"runtime": "ray", "output": tmp_path, "search.hours": 1e-9, "search.concurrent": 1}
    assert len(run_search(smoke | settings).trials) == 1


def test_a_mistake_found_by_a_loader_reaches_the_user_as_one(on_head, scenes, smoke, tmp_path):
    (shard,) = ingested(scenes / "day", tmp_path / "source").glob("shards/*")
    shard.write_bytes(bytes(shard.stat().st_size))
    with pytest.raises(UserError, match=f"{shard.name} is damaged"):
        run_search(smoke | FROM_SCRATCH, runtime="ray", source=tmp_path / "source", output=tmp_path / "search")
    assert not ray.is_initialized()


def test_ray_data_counts_what_one_process_counts(on_head, ifckt, finished, scenes, s3, monkeypatch):
    for file in scenes.glob("dusk/test/*"):
        Location(f"{s3}/in/{file.name}").write(file.read_bytes())
    Location(f"{s3}/in/empty.jpg").write(b"")
    small = ifckt("predict", finished.output, f"{s3}/in")
    monkeypatch.setattr(prediction, "LARGE_JOB", 4)
    large = ifckt("predict", finished.output, f"{s3}/in", "--maps", f"{s3}/maps")
    assert "Ray Data" in large.err and "Ray Data" not in small.err and not ray.is_initialized()
    assert large.status == 2 and "empty.jpg" in large.err
    assert large.out == small.out and len(Location(f"{s3}/maps").files()) == 3


def test_a_gpu_is_refused_on_a_cluster_that_has_none(on_head, ifckt, finished, scenes):
    outcome = ifckt("predict", finished.output, scenes / "dusk/test", "--runtime", "ray", "--device", "cuda")
    assert "the cluster has no GPU" in outcome.refusal()


def test_ray_data_passes_on_a_videos_frames_before_its_end(on_head, finished, tmp_path):
    class Waits(Predictor):
        """Goes on only once the driver has its first frame."""

        def __call__(self, counter, task):
            for event in super().__call__(counter, task):
                yield event
                deadline = time.monotonic() + 60
                while hasattr(event, "reading") and event.reading.seconds == 3 and not (tmp_path / "seen").exists():
                    assert time.monotonic() < deadline
                    time.sleep(0.1)

    (video,) = find_inputs([str(film(tmp_path / "a.mp4", range(0, 5000, 1000)))]).files
    engine, pictures = open_engine(Location.of(finished.output)), Pictures(Location.of(tmp_path), None, "")
    events = count_on_ray(engine, [Task(video)], Waits(1, pictures))
    first = next(events)
    (tmp_path / "seen").touch()
    *others, end = events
    assert [frame.reading.seconds for frame in (first, *others)] == [0, 1, 2, 3, 4] and not end.failure
    assert list(dict(first.files)) == [Location.of(tmp_path / "a/000000.000.npy")] and not (tmp_path / "a").exists()


def test_a_run_that_cannot_fit_is_refused(on_head, adapt, tmp_path):
    with pytest.raises(UserError, match="= 5 CPUs, and the cluster can have 4"):
        adapt({"runtime": "ray", "workers": 4})
    assert not os.listdir(tmp_path)


def test_the_doctor_visits_the_nodes_and_leaves_nothing(on_head, ifckt, smoke, s3):
    outcome = ifckt("doctor", *assignments(smoke | {"runtime": "ray", "output": s3}))
    assert outcome.status == 0 and "node 127.0.0.1" in outcome.out and "ok     versions" in outcome.out, outcome
    assert "ok     reads the source" in outcome.out and not Location(s3).files()
