"""A model file states where its encoders' weights came from, and their terms."""

import json
import re

import safetensors
import timm
import torch

from ifckt_ray import Config
from ifckt_ray.config.schema import DINOV2, RESNET18
from ifckt_ray.model.file import read_model
from ifckt_ray.model.initial import terms_of_weights
from ifckt_ray.utils import Location
from tests.helpers import ROOT

VIT, RESNET = "test_vit.r160_in1k", "test_resnet.r160_in1k"


def stated(terms):
    return [(one.encoder, one.role, one.origin, one.licence) for one in terms]


def in_file(model):
    with safetensors.safe_open(model, "pt") as file:
        weights = json.loads(file.metadata()["ifckt"])["provenance"]["weights"]
    return [(one["encoder"], one["role"], one["origin"]) for one in weights]


def test_the_default_encoders_have_their_licence_and_resnet_has_imagenets_caveat():
    *terms, detector = terms_of_weights(Config(preset="cpu", source="photos"), [])
    dinov2, resnet, *_ = terms
    assert (detector.role, detector.model_card) == ("teacher", "https://huggingface.co/facebook/detr-resnet-50")
    assert stated(terms) == [
        (name, role, "published", "apache-2.0") for role in ("inside", "teacher") for name in (DINOV2, RESNET18)
    ]
    assert "non-commercial" in resnet.terms and "non-commercial" not in dinov2.terms
    assert dinov2.model_card == f"https://huggingface.co/timm/{DINOV2}"


def test_without_a_source_the_detector_is_the_only_teacher():
    terms = terms_of_weights(Config(preset="cpu"), [])
    assert [one.encoder for one in terms if one.role == "teacher"] == ["facebook/detr-resnet-50"]


def test_another_encoder_has_its_own_licence_and_teachers_that_only_judge_are_not_listed():
    cfg = Config(preset="cpu", source="photos").changed(
        {"model.encoder": "convnextv2_atto.fcmae", "method.variant": "no-adapt"}
    )
    assert stated(terms_of_weights(cfg, [])) == [("convnextv2_atto.fcmae", "inside", "published", "cc-by-nc-4.0")]


def test_a_users_file_is_stated_only_for_the_encoders_that_it_fits_and_without_its_path(tmp_path):
    torch.save(timm.create_model("test_resnet").state_dict(), tmp_path / "secret.pth")
    terms = terms_of_weights(
        Config(preset="smoke", source="photos").changed({"model.weights": tmp_path / "secret.pth"}), []
    )
    assert stated(terms) == [
        one
        for role in ("inside", "teacher")
        for one in ((VIT, role, "published", "apache-2.0"), (RESNET, role, "file", None))
    ]
    assert "secret" not in repr(terms)


def test_a_model_keeps_the_origin_of_its_init_whatever_its_own_config_says(finished):
    stated = [(name, role, "random") for role in ("inside", "teacher") for name in ("test_vit", "test_resnet")]
    assert in_file(finished.model_path) == stated
    earlier = read_model(Location.of(finished.model_path)).provenance.weights
    assert (
        terms_of_weights(Config(preset="smoke", source="photos").changed({"model.weights": "pretrained"}), earlier)[:4]
        == earlier
    )


def test_the_manuals_program_prints_the_terms(finished, capsys):
    program = re.search(r"```python\n(import json.*?)```", (ROOT / "docs/deploying.md").read_text("utf-8"), re.DOTALL)[
        1
    ]
    exec(program.replace("runs/search/best/model.safetensors", str(finished.model_path)))
    assert "They began as random numbers" in capsys.readouterr().out


def test_the_teachers_of_an_init_stay_listed():
    earlier = terms_of_weights(Config(preset="cpu", source="photos"), [])
    assert (
        terms_of_weights(Config(preset="cpu", source="photos").changed({"method.repaired": False}), earlier) == earlier
    )
    assert terms_of_weights(Config(preset="cpu", source="photos"), earlier) == earlier
