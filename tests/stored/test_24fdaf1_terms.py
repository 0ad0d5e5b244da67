"""A model of 24fdaf1 does not say where its weights came from. Its copies state what can be known."""

import json

import onnxruntime
import pytest
import safetensors

RELEASE = "24fdaf1"


@pytest.mark.long
def test_a_calibrated_copy_and_an_onnx_file_state_the_terms_of_the_published_weights(stored, ifckt):
    copy, exported = stored / "copy.safetensors", stored / "copy.onnx"
    assert ifckt("calibrate", stored / "run", stored / "labels", copy).status == 0
    assert ifckt("export", stored / "run", exported).status == 0
    with safetensors.safe_open(copy, "pt") as file:
        weights = json.loads(file.metadata()["ifckt"])["provenance"]["weights"]
    assert [one["encoder"] for one in weights] == ["test_vit.r160_in1k", "test_resnet.r160_in1k"]
    for one in weights:
        assert (one["origin"], one["licence"]) == ("unrecorded", None)
        assert "If they are the published weights" in one["terms"] and "ImageNet" in one["terms"]
    in_onnx = json.loads(onnxruntime.InferenceSession(exported).get_modelmeta().custom_metadata_map["weights"])
    assert [one["terms"] for one in in_onnx] == [one["terms"] for one in weights]
