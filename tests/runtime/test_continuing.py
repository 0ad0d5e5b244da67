import shutil

import pytest

from ifckt_ray import UserError, calibrate, run_adaptation, run_search
from ifckt_ray.config import load_config
from ifckt_ray.data.synthetic import DAY, write_scenes
from ifckt_ray.model.file import read_model
from ifckt_ray.runtime.continuing import open_config
from ifckt_ray.utils import Location
from tests.helpers import FROM_SCRATCH, contents, ingested, job_for, picture, same_weights


@pytest.fixture
def camera(tmp_path):
    for seed in range(5):
        picture(tmp_path / f"north/{seed}.png", (96, 80), seed)
    return tmp_path / "north"


def test_the_next_camera_needs_neither_the_raw_source_nor_a_warm_up(scenes, adapt, camera, steps, ifckt, tmp_path):
    source = shutil.copytree(scenes / "day", tmp_path / "photos")
    settings = FROM_SCRATCH | {"source": source, "method.gamma1": 2}
    alone = adapt(settings | {"target": camera}, "alone")
    adapt(settings | {"target_validation": scenes / "dusk"}, "first")
    shutil.rmtree(source)
    moved = shutil.move(tmp_path / "first", tmp_path / "moved")
    steps.clear()
    found = ifckt("adapt", moved, f"target={camera}", f"output={tmp_path / 'next'}", "--json").json()
    assert steps == list(range(4, 12)) and not found["target_labels_used"]
    assert same_weights(run_adaptation(tmp_path / "next/config.yaml"), alone)
    made = read_model(Location.of(found["model_path"])).provenance
    assert (made.source, made.target) == ("photos", "north")


def test_a_search_gives_the_values_of_its_best_trial(smoke, camera, tmp_path):
    space = {"train.lr": {"log_float": [1e-4, 1e-2]}}
    search = run_search(smoke, space, output=tmp_path / "search", search={"trials": 3, "early_stopping": False})
    cfg = open_config(search.output, changes={"target": camera, "output": tmp_path / "next"})
    assert cfg.train.lr == search.best_values["train.lr"] and run_adaptation(cfg).reused_steps == 4


def test_the_parts_of_a_search_use_its_stages_and_copies(smoke, camera, tmp_path):
    search = run_search(smoke, target=camera, output=tmp_path / "search")
    for part in ("", "/best", "/trials/001"):
        cfg = open_config(search.output + part, ["output=next"])
        assert (cfg.reuse[0], cfg.target) == (f"{search.output}/stages", f"{search.output}/data/target")
    assert open_config(search.output, ["output=next", "data.fps=5"]).target == str(camera)


def test_a_resumed_search_keeps_its_space(smoke, tmp_path):
    run_search(smoke, {"method.K": {"int": [1, 2]}}, output=tmp_path, search={"trials": 1})
    assert [list(trial.values) for trial in run_search(smoke, output=tmp_path).trials] == [["method.K"]] * 2


def test_a_copy_with_outdated_labels_is_not_taken(scenes, smoke, adapt, tmp_path):
    source = shutil.copytree(scenes / "day", tmp_path / "photos")
    (source / "points.csv").write_text("\n".join((source / "points.csv").read_text().splitlines()[:-1]))
    first = adapt({"source": source})
    run_adaptation(smoke, output=first.output, replace=True)
    assert open_config(first.output, ["output=next"]).source == smoke["source"]


def test_an_unfinished_run_serves_too_and_mistakes_are_refused(smoke, finished, adapt, camera, tmp_path):
    job_for(smoke | {"output": tmp_path / "run"})
    assert same_weights(run_adaptation(tmp_path / "run", output=tmp_path / "next"), finished)
    with pytest.raises(UserError, match="stages of smoke"):
        run_adaptation(finished.output, preset="cpu", output=tmp_path / "cpu")
    with pytest.raises(UserError, match="north is given twice"):
        adapt({"target": [camera, f"{camera}/", smoke["target"]]}, "twice")
    with pytest.raises(UserError, match="output: missing"):
        run_adaptation(finished.output)


@pytest.mark.parametrize(
    ("words", "paths"),
    [
        (["source=[a,007]"], ("a", "007")),
        (["source=[a,", "s3://b/c,", "d]"], ("a", "s3://b/c", "d")),
        (["source=[a, a]"], "a"),
        (["source=[2024] photos"], "[2024] photos"),
        (["source=a,b"], "a,b"),
    ],
)
def test_lists_on_the_command_line(words, paths):
    assert load_config({}, words).source == paths


def test_several_sources_and_targets_each_in_its_own_layout(smoke, adapt, camera, steps, tmp_path):
    write_scenes(Location.of(tmp_path / "more"), DAY, {"train": 4}, seed=9)
    lists = {"source": [smoke["source"], tmp_path / "more"], "target": [camera, smoke["target"]]}
    job = job_for(smoke | lists | {"output": tmp_path / "run"})
    assert (len(job.data.source), len(job.data.target), job.data.target.image(4).size) == (16, 13, (96, 80))
    assert len(set(job.data.target.fingerprints())) == 13
    assert job.data.source_mean == sum(map(job.data.source.count, range(16))) / 16
    first = adapt(lists)
    steps.clear()
    assert same_weights(adapt(lists), first) and not steps
    assert run_adaptation(first.output, target=[smoke["target"], camera], output=tmp_path / "next").reused_steps == 4
    with pytest.raises(UserError, match="source-2's images changed"):
        adapt(lists | {"source": smoke["source"]})
    with pytest.raises(UserError, match=r"source: .*gone"):
        adapt({"source": [smoke["source"], tmp_path / "gone"]}, "other")


def test_the_next_camera_writes_nothing_into_the_first_run_and_lends_its_own_stages(adapt, camera, steps, tmp_path):
    first = adapt(FROM_SCRATCH, "first")
    before = contents(first.output)
    north = run_adaptation(first.output, target=camera, output=tmp_path / "north-run")
    assert contents(first.output) == before and north.reused_steps == 4
    arrays = list(tmp_path.glob("north-run/stages/arrays/*"))
    assert arrays and not {file.name for file in arrays} & {file.name for file in before}, "none is computed twice"
    steps.clear()
    again = run_adaptation(north.output, output=tmp_path / "again")
    assert steps == [8, 9, 10, 11] and same_weights(again, north) and not list(tmp_path.glob("again/stages/arrays/*"))


@pytest.fixture
def derived(smoke, camera, tmp_path):
    """A run that trained on the first run's copy of the camera's frames."""
    job_for(smoke | {"target": camera, "output": tmp_path / "first"})
    job_for(open_config(tmp_path / "first", changes={"output": tmp_path / "derived"}))
    return tmp_path / "derived"


@pytest.mark.parametrize("given", ["", "config.yaml"])
def test_a_run_never_goes_on_with_the_camera_that_replaced_its_own(smoke, derived, camera, scenes, tmp_path, given):
    run_adaptation(smoke, target=scenes / "dusk", output=tmp_path / "first", replace=True)
    with pytest.raises(UserError, match=r"its target was kept in the run .*/first, which was replaced\. Add target="):
        open_config(derived / given, ["output=next"])
    assert open_config(derived / given, ["output=next", f"target={camera}"]).target == str(camera)


def test_a_moved_first_run_is_named_with_a_cure_that_works(derived, tmp_path):
    moved = shutil.move(tmp_path / "first", tmp_path / "moved")
    with pytest.raises(UserError, match=r"the run .*/first, which was moved or deleted.*target=NEW-PLACE/data/target"):
        open_config(derived, ["output=next"])
    assert (
        len(job_for(open_config(derived, [f"output={tmp_path}/next", f"target={moved}/data/target"])).data.target) == 5
    )
    assert not (tmp_path / "first").exists()


def test_a_data_set_or_a_starting_model_that_was_replaced_is_not_taken_unasked(
    smoke, finished, camera, scenes, tmp_path
):
    shards, model = ingested(camera, tmp_path / "shards"), shutil.copy(finished.model_path, tmp_path / "m.safetensors")
    job_for(smoke | {"target": shards, "init": model, "output": tmp_path / "run"})
    ingested(scenes / "dusk", shards, replace=True)
    calibrate(finished.output, scenes / "dusk", model, level=0.8, replace=True)
    with pytest.raises(UserError, match=r"(?s)shards holds other images.*add target=.*is another model now.*add init="):
        open_config(tmp_path / "run", ["output=next"])
    assert open_config(tmp_path / "run", ["output=next", f"target={shards}", f"init={model}"]).target == str(shards)
