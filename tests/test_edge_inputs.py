"""What users may give to the edge preset and to its models, apart from the usual."""

import shlex
from pathlib import Path

import pytest
import timm
from PIL import Image
from safetensors.torch import save_file

from ifckt_ray import UserError, load_counter, run_adaptation
from ifckt_ray.config import Config
from ifckt_ray.config.teaching import teaching_config
from ifckt_ray.model import initial
from ifckt_ray.model.file import read_model
from ifckt_ray.runs.folder import RunFolder
from ifckt_ray.runtime.continuing import open_config
from ifckt_ray.runtime.preflight import preflight
from ifckt_ray.utils import Location
from tests import toys
from tests.stored.conftest import stored as stored
from tests.stored.test_24fdaf1 import RELEASE as RELEASE
from tests.stored.test_24fdaf1 import in_place as in_place

TINY = {"preset": "edge", "model.weights": "random", "data.crop": 64, "train.batch_size": 2, "train.stage2_steps": 1}
TINY |= {"score.guard": False}


def planned(given, output, assignments=(), **changes):
    with preflight(open_config(given, assignments, {"output": output} | changes), RunFolder) as plan:
        return plan.cfg


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    """An edge run on four frames of a fixed camera."""
    root = tmp_path_factory.mktemp("gate")
    settings = {"target": toys.footage(root / "gate", frames=range(4)), "runtime": "local", "output": root / "run"}
    with toys.taught_by(toys.detector, toys.counter):
        return run_adaptation(TINY | settings | {"teacher.settings": ["preset=smoke"], "teacher.detector": None})


@pytest.mark.parametrize("name", ["run", "search"])
def test_a_run_of_an_earlier_release_lends_its_own_teachers(in_place, tmp_path, name):
    result = run_adaptation(in_place / name, output=tmp_path / "edge", **TINY)
    terms = read_model(Location.of(result.model_path)).provenance.weights
    teachers = [(one.encoder, one.origin) for one in terms if one.role == "teacher"]
    assert teachers == [("test_vit", "random"), ("test_resnet", "random")]


@pytest.mark.parametrize("change", ["data.rescale=0.5", "method.keep_aligning=false", "data.degrade=0.2"])
def test_a_run_of_an_earlier_release_is_not_taken_for_one_with_a_newer_setting(in_place, change):
    with pytest.raises(UserError, match=f"{change.partition('=')[0]}: was"):
        planned(in_place / "run", in_place / "run", [change])


@pytest.mark.parametrize("change", ["method.variant=ifckt", "method.repaired=false"])
def test_a_recipe_that_would_learn_nothing_is_refused(finished, tmp_path, change):
    with pytest.raises(UserError, match=f"{change} learns from the source"):
        planned(finished.output, tmp_path, [change], **TINY)
    assert planned(finished.output, tmp_path, [change, "train.warmup_steps=1"], **TINY).model.light


def test_it_does_not_become_a_large_network_by_starting_from_one(finished, tmp_path):
    with pytest.raises(UserError, match="is a large network"):
        planned(finished.output, tmp_path, init=finished.output, **TINY)


def test_a_run_that_starts_from_a_small_network_takes_its_preset(gate, tmp_path):
    settings = {"target": Path(gate.output).with_name("gate"), "runtime": "local", "init": gate.output}
    assert planned(settings | {"teacher.settings": ["preset=smoke"], "teacher.detector": None}, tmp_path).distils


def test_the_way_back_to_the_larger_preset_adapts(adapt, tmp_path):
    unadapted = adapt({"method.variant": "no-adapt"})
    assert teaching_config(open_config(unadapted.output, changes={"output": tmp_path / "edge"} | TINY)).adapts


def test_teachers_that_name_no_preset_lead_back_to_the_cpu_preset(gate, tmp_path):
    folder = RunFolder(Location.of(tmp_path))
    cfg = open_config(gate.output, changes={"output": tmp_path, "teacher.settings": ["data.views=9"]})
    folder.claim(cfg, {})
    back = open_config(tmp_path, ["preset=cpu", "output=next", f"target={tmp_path}"])
    assert (back.preset, back.model, back.data.views) == ("cpu", Config(preset="cpu").model, 9)


def test_the_run_takes_the_sizes_and_the_detector_of_its_teachers_preset(gate, tmp_path):
    settings = {"target": Path(gate.output).with_name("gate"), "runtime": "local", "teacher.settings": ["preset=smoke"]}
    cfg = planned(TINY | settings, tmp_path)
    assert (cfg.data.max_size, cfg.teacher.detector) == (256, None)
    first, reopened = teaching_config(cfg), teaching_config(open_config(cfg.flat()))
    assert (first.teacher, first.data) == (reopened.teacher, reopened.data)


def test_the_cure_for_a_teachers_missing_weights_works_and_from_any_folder(finished, tmp_path, monkeypatch):
    def offline(encoder):
        raise UserError("Set model.weights=FILE.")

    monkeypatch.setattr(initial, "_download", offline)
    monkeypatch.chdir(tmp_path)
    save_file(timm.create_model("test_resnet").state_dict(), "own.safetensors")
    settings = TINY | {"teacher.encoders": ["test_resnet"], "teacher.settings": []}
    with pytest.raises(UserError, match="This is a teacher") as refused:
        planned(finished.output, "run", **settings)
    cure = shlex.split(str(refused.value).rpartition(": ")[2].replace("KEY=VALUE", "model.weights=own.safetensors"))
    cfg = planned(finished.output, "run", cure, **settings)
    assert teaching_config(cfg).model.weights == str(tmp_path / "own.safetensors")


def test_a_target_too_small_to_hold_frames_back_is_not_said_to_have_them(gate):
    assert "On the frames that trained it" in gate.reason and "did not train on" not in gate.reason


@pytest.mark.parametrize("size", [(192, 128), (384, 256)])
def test_a_model_warns_once_of_a_camera_that_it_has_not_learned(gate, tmp_path, caplog, size):
    counter, warning = load_counter(gate.output), "none of the views"
    own, other = (toys.footage(tmp_path / name, view, frames=(8, 9)) for view, name in enumerate(["own", "other"]))
    for folder, warnings in ((own, 0), (other, 1)):
        for file in folder.glob("*.png"):
            counter.count(Image.open(file).resize(size), camera=folder.name)
        assert caplog.text.count(warning) == warnings
    assert "A frame of other" in caplog.text
