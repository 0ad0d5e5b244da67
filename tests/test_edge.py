"""The edge preset, in miniature: the smoke run's teachers teach a light network with random weights."""

import html
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from ifckt_ray import UserError, load_counter, run_adaptation, run_search
from ifckt_ray.config import Config, load_config
from ifckt_ray.config.teaching import taught_by, teaching_config
from ifckt_ray.data.degrading import degraded
from ifckt_ray.evaluation.trust import lag_warning, lagging_cameras
from ifckt_ray.model.file import read_model
from ifckt_ray.runs.folder import RunFolder
from ifckt_ray.runs.results import Score
from ifckt_ray.runtime.continuing import open_config
from ifckt_ray.teaching import asking
from ifckt_ray.utils import Location
from tests import toys
from tests.helpers import interrupt_at

TINY = {"preset": "edge", "model.weights": "random", "data.crop": 64, "train.batch_size": 2, "train.stage2_steps": 5}
TINY |= {"train.checkpoint_every": 2, "score.guard": False}


def weights(result):
    return read_model(Location.of(result.model_path)).network.state_dict()


def same(first, second):
    return all(torch.equal(first[name], second[name]) for name in first)


@pytest.fixture(scope="module")
def small(finished, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(asking.Asker, "__call__")  # so it fails if a teacher is asked anything
        return run_adaptation(finished.output, output=tmp_path_factory.mktemp("edge"), **TINY)


def test_it_learns_from_the_frames_that_a_run_has_labelled(small, finished):
    assert (small.preset, small.winner, small.steps) == ("edge", "adapted", 5)
    assert small.score.teachers_mean_count == finished.score.teachers_mean_count
    assert small.scale == round(0.4 * finished.scale, 2) and not Path(small.output, "teachers").exists()


def test_the_result_says_how_far_it_is_from_its_teachers(small):
    said = f"it is {small.score.teachers_mae:.1f} people from its teachers"
    assert said in small.reason and said in Path(small.output, "report.html").read_text()
    assert small.score.teachers_mae >= abs(small.score.target_mean_count - small.score.teachers_mean_count) - 1e-6


def test_a_model_that_is_not_trusted_says_so_when_it_is_opened(small, caplog):
    load_counter(small.model_path)
    assert small.trusted is False and small.warning() in caplog.text


def test_the_network_holds_no_layer_below_the_last_one_that_is_read(small):
    assert sum(tensor.numel() for tensor in weights(small).values()) < 400_000


def test_batch_norm_learns_until_the_last_fifth(small):
    assert {int(one) for name, one in weights(small).items() if name.endswith("num_batches_tracked")} == {4}


def test_resumed_equals_uninterrupted(small, finished, tmp_path, monkeypatch):
    with interrupt_at(monkeypatch, 4):
        run_adaptation(finished.output, output=tmp_path, **TINY)
    assert same(weights(small), weights(run_adaptation(finished.output, output=tmp_path, **TINY)))


def test_the_teachers_are_those_of_the_run_and_lead_back_to_it(small, finished):
    before = open_config(finished.output, changes={"output": "next"})
    of_small = teaching_config(open_config(small.output, changes={"output": "next"}))
    back = open_config(small.output, changes={"output": "next", "preset": "smoke"})
    for cfg in (of_small, back):
        assert (cfg.method, cfg.model, cfg.data, cfg.train, cfg.teacher) == (
            *(before.method, before.model, before.data, before.train, before.teacher),
        )
    assert back.score == Config(preset="smoke").score


def test_every_kind_of_setting_reaches_the_teachers():
    changes = {"preset": "gpu", "model.encoder_strides": [16], "data.views": 7, "train.clip_norm": None, "seed": 3}
    own = load_config(changes | {"method.graphs": False, "train.lr": 1e-5, "model.weights": "it's, a [file].pt"})
    again = teaching_config(load_config(taught_by(own) | {"preset": "edge"}))
    assert again.model_dump(exclude={"score", "search"}) == own.model_dump(exclude={"score", "search"})


def test_by_default_the_cpu_preset_teaches():
    teachers, cpu = teaching_config(Config(preset="edge")), Config(preset="cpu")
    assert (teachers.model, teachers.data, teachers.train) == (cpu.model, cpu.data, cpu.train)


def test_a_file_of_weights_serves_the_teachers_unless_they_are_those_of_a_run():
    settings = {"preset": "edge", "model.weights": "all.safetensors"}
    assert teaching_config(load_config(settings)).model.weights == "all.safetensors"
    assert teaching_config(load_config(taught_by(Config(preset="cpu")) | settings)).model.weights == "pretrained"


@pytest.mark.parametrize(("given", "message"), [("seed=1", "from the run"), ("model.width=0", "model.width")])
def test_a_mistake_in_the_teachers_settings_is_named(smoke, tmp_path, given, message):
    with pytest.raises(UserError, match=f"(?s)teacher.settings.*{message}"):
        run_adaptation(smoke | TINY | {"output": tmp_path / "run", "teacher.settings": [given]})
    assert not (tmp_path / "run").exists()


def test_without_a_source_it_learns_two_cameras_and_one_that_lags_names_the_larger_preset(tmp_path, ifckt):
    targets = [toys.footage(tmp_path / name, view, frames=range(20), people=4) for view, name in enumerate("ab")]
    settings = TINY | {"target": targets, "runtime": "local", "teacher.settings": ["preset=smoke"]}
    settings |= {"teacher.detector": None, "output": tmp_path / "run"}
    with toys.taught_by(toys.detector, toys.counter):
        result = run_adaptation(settings | {"train.stage2_steps": 1})
        assert result.score.lagging == ("a", "b") and result.trusted is False
        assert "cannot keep up with its teachers on a, b" in result.reason and "preset=smoke" in result.reason
        page = Path(result.output, "report.html").read_text()
        larger = shlex.split(command_with(page, "preset=smoke"))[1:]
        assert ifckt(*larger, "--json").json()["preset"] == "smoke"


def command_with(page, word):
    return next(html.unescape(one) for one in re.findall(r'class="command">(.*?)</pre>', page) if word in one)


@pytest.mark.long
def test_it_learns_to_count(tmp_path):
    for people in range(1, 5):
        frames = toys.footage(tmp_path / "gate", frames=range(people, 40, 4), people=people)
    settings = TINY | {"target": frames, "runtime": "local", "teacher.settings": ["preset=smoke"]}
    settings |= {"teacher.detector": None, "train.stage2_steps": 200, "train.batch_size": 6, "data.crop": 64}
    settings |= {"data.relight": 0, "data.degrade": 0}  # only its brightness tells a square from the scenery
    with toys.taught_by(toys.detector, toys.counter):
        result = run_adaptation(settings | {"output": tmp_path / "run", "train.checkpoint_every": 200})
    counter = load_counter(result.model_path)
    for people in (0, 2, 4):
        unseen = toys.footage(tmp_path / f"new-{people}", frames=range(50, 54), people=people)
        assert np.mean([counter.count(file) for file in unseen.glob("*.png")]) == pytest.approx(people, abs=0.6)
    assert not result.score.lagging


def test_labels_train_and_calibrate_it(small, scenes, tmp_path):
    labelled = run_adaptation(small.output, output=tmp_path, target_labels=scenes / "dusk")
    assert labelled.trained_frames and not same(weights(small), weights(labelled))
    assert "cannot keep up" not in labelled.reason


def test_a_search_varies_what_the_small_network_has_and_keeps_one_judge(small, tmp_path):
    found = run_search(
        small.output, output=tmp_path, **{"search.trials": 2, "search.screening": 0.5, "search.confirm": 0}
    )
    first, second = found.trials
    assert "train.lr" in first.values and "method.gamma1" not in first.values
    assert first.steps < small.steps and first.score.value != second.score.value
    assert RunFolder(Location.of(tmp_path / "trials/000/full")).result().score == small.score
    assert first.score.teachers_mean_count == second.score.teachers_mean_count


@pytest.mark.parametrize(
    ("own", "cameras", "lagging"),
    [
        ([11.9] * 8, "aaaabbbb", ()),
        ([10] * 4 + [12.1] * 4, "aaaabbbb", ("b",)),
        ([7.9, 12.1] * 4, "aaaaaaaa", ("a",)),  # errors do not cancel
        ([10] * 7 + [14], "aaaaabcd", ()),  # one frame is too few to blame a camera
        ([10] * 5 + [14] * 3, "aaaaabcd", ("b", "c", "d")),
    ],
)
def test_a_camera_lags_beyond_a_tenth_and_one_person(own, cameras, lagging):
    assert lagging_cameras(np.array(own), np.full(8, 10.0), list(cameras)) == lagging


def test_labels_overrule_the_teachers():
    score = Score(value=1, made_of="", target_error=1, target_mean_count=5, target_variation=1, lagging=["."])
    assert "preset=gpu" in lag_warning(score, False, "gpu") and not lag_warning(score, True, "gpu")
    assert not lag_warning(score.validated([(5, 5)]), False, "gpu")
    assert lag_warning(score.validated([(5, 9)]), False, "gpu")


def test_poor_light_darkens_and_leaves_a_head_where_it_is():
    crop = Image.new("RGB", (64, 64), (40, 40, 40))
    crop.paste((220, 180, 160), (40, 10, 46, 16))
    shown = [np.asarray(degraded(crop, np.random.default_rng(seed)).convert("L")) for seed in range(30)]
    heads = [np.unravel_index(one.argmax(), one.shape) for one in shown]
    assert all(10 <= y < 16 and 40 <= x < 46 for y, x in heads)
    assert min(one.mean() for one in shown) < 16 and max(one.mean() for one in shown) > 35
