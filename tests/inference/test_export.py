"""Tiles, overlays and ONNX."""

import re

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from PIL import Image

from ifckt_ray import UserError, evaluate, load_counter
from ifckt_ray.config import load_config
from ifckt_ray.inference.counter import Counter
from ifckt_ray.inference.engines.pytorch import TorchEngine
from ifckt_ray.inference.overlay import overlay
from ifckt_ray.model.file import Provenance, open_model, save_model
from ifckt_ray.model.network import Network
from ifckt_ray.model.spec import Spec
from ifckt_ray.runs.results import DISTRUST
from ifckt_ray.runs.scales import Scales
from ifckt_ray.utils import Location
from tests.helpers import ROOT, TRAINED, picture
from tests.inference.tensorrt import refused_by_tensorrt
from tests.toys import blind, taught_by


def test_tiles_are_small_and_give_the_whole_images_map(adapt, monkeypatch):
    network, image = open_model(Location.of(adapt(TRAINED).output)).network, picture(size=(1003, 645))
    network.spec = network.spec.model_copy(update={"max_size": 9999})
    whole, seen, forward = Counter(TorchEngine(network)).density(image), [], Network.forward
    monkeypatch.setattr(Network, "forward", lambda self, images: seen.append(images.shape) or forward(self, images))
    network.spec = network.spec.model_copy(update={"tile": 256, "tile_margin": 128})
    counter = Counter(TorchEngine(network))
    np.testing.assert_allclose(counter.density(image), whole, rtol=1e-4)
    assert len(seen) == 4 * 3 and max(max(shape) for shape in seen) == 512


@pytest.mark.parametrize(
    ("size", "cells", "place"), [((203, 101), (13, 26), (164, 84)), ((416, 202), (13, 26), (328, 168))]
)
def test_the_heat_lies_where_the_people_are_also_on_an_image_over_the_cap(size, cells, place):
    density = np.zeros(cells, np.float32)
    density[10, 20] = 1
    y, x = np.nonzero(np.asarray(overlay(Image.new("RGB", size), density))[..., 0] > 150)
    assert (x.mean(), y.mean()) == pytest.approx(place, abs=1)


def test_nothing_but_heat_is_drawn_over_a_picture():
    image = Image.new("RGB", (203, 101), "grey")
    assert overlay(image, np.zeros((13, 26), np.float32)) == image


@pytest.mark.parametrize(
    ("recipe", "scale"),
    [(TRAINED | {"model.encoder": "test_convnext"}, 0.62), ({"data.max_size": 320, "source": None}, 1.6)],
    ids=["trained", "frozen, without a source"],
)
@pytest.mark.long
def test_onnx_counts_as_pytorch_does_at_any_size_and_by_the_manual(
    ifckt, adapt, finished, tmp_path, monkeypatch, recipe, scale
):
    """The model has two cameras and cannot be trusted. The file is for the second camera."""
    with taught_by(blind):
        run = adapt({"method.N": 2, "method.K": 1, "model.encoder_strides": [8, 16]} | recipe).output
    network, provenance, _ = open_model(Location.of(run))
    (camera,) = network.spec.cameras
    cameras = [camera.model_copy(update={"name": name, "scale": one}) for name, one in (("a", 2), ("b", scale))]
    network.set_scales(Scales(max_size=network.spec.max_size, scale=2, cameras=cameras))
    monkeypatch.chdir(tmp_path)
    save_model(network, provenance, Location.of("two.safetensors"))
    outcome = ifckt("export", "two.safetensors", "counter.onnx", "--camera", "b")
    assert outcome.status == 0 and "made with the smoke preset" in outcome.err and DISTRUST in outcome.err
    exported, original = (load_counter(name) for name in ("counter.onnx", "two.safetensors"))
    for name, size in (("a", camera.size), ("b", camera.size), (None, (101, 77))):
        ours, theirs = (one.density(picture(size=size), camera=name) for one in (exported, original))
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-7)
    network.set_scales(Scales(max_size=network.spec.max_size, scale=scale))
    counter, session = Counter(TorchEngine(network)), onnxruntime.InferenceSession("counter.onnx")
    for image in (*(picture(size=size) for size in [(1, 1), (8, 8), (101, 77), (256, 9)]), Image.new("RGB", (64, 48))):
        count, density = session.run(None, {"image": np.asarray(image)})
        assert count == pytest.approx(counter.count(image), rel=1e-3)
        np.testing.assert_allclose(density, counter.density(image), rtol=1e-3, atol=1e-7)

    picture(tmp_path / "frame.jpg", (721, 1281))
    manual, names = (ROOT / "docs/deploying.md").read_text(), {}
    exec(re.search(r"```python\n(import numpy.*?)```", manual, re.DOTALL)[1], names)
    assert names["count"] == pytest.approx(counter.count("frame.jpg"), rel=1e-3)

    facts = session.get_modelmeta().custom_metadata_map
    assert facts.get("source") == recipe.get("source", "day-shards")
    assert facts["preset"] == "smoke" and {"release", "score", "sha256"} < set(facts)
    assert float(facts["scale"]) == scale and "`ifckt label`" in facts["warning"]
    assert "--replace" in ifckt("export", finished.output, "counter.onnx").refusal()
    assert not any(node.metadata_props for node in onnx.load("counter.onnx").graph.node)
    assert "ends in .onnx" in ifckt("export", run, f"{run}/model.safetensors").refusal()


@pytest.mark.long
def test_an_edge_file_counts_as_its_model_and_holds_nothing_that_tensorrt_refuses(ifckt, finished, scenes, tmp_path):
    """Its cameras need shrinking and enlarging, and it has tiles, closer looks and a gain."""
    original = open_model(Location.of(finished.output))
    (camera,) = original.network.spec.cameras
    cameras = [camera.model_copy(update={"scale": 0.7}), camera.model_copy(update={"size": (90, 70), "scale": 1.5})]
    counting = {"max_size": 200, "closer_size": 600, "tile": 64, "tile_margin": 64, "gain": 1.2, "gain_span": [0, 9]}
    torch.manual_seed(0)
    network = Network(Spec.of(load_config({"preset": "edge"})).model_copy(update=counting | {"cameras": cameras}))
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
    network.encoder.train_batch_norm = True  # with its first statistics, a random network gives one value everywhere
    network.train()(torch.tensor(np.asarray(picture(size=(128, 128))))[None])
    model, file = tmp_path / "edge.safetensors", tmp_path / "edge.onnx"
    save_model(network.eval(), Provenance(trained_on=original.provenance.trained_on), Location.of(model))
    assert ifckt("export", model, file).status == 0
    assert refused_by_tensorrt(onnx.load(file)) == []

    for size in (camera.size, (90, 70), (700, 300)):
        image = picture(size=size)
        image.paste("black", (0, 0, 60, 60))
        ours, theirs = (load_counter(one).density(image) for one in (file, model))
        assert theirs.min() == 0 < theirs.max()
        np.testing.assert_allclose(ours, theirs, rtol=2e-3, atol=1e-6)
    for one in (file, model):
        with pytest.raises(UserError, match="every labelled frame"):
            evaluate(one, scenes / "day")
