import numpy as np
import pytest
import safetensors.torch
import timm
import torch

from ifckt_ray import Config
from ifckt_ray.inference.counter import Counter
from ifckt_ray.inference.engines.pytorch import TorchEngine
from ifckt_ray.model import initial
from ifckt_ray.model.frozen import FrozenBackbone
from ifckt_ray.model.initial import initial_network, teacher_configs
from ifckt_ray.runs.arrays import ArrayStore
from ifckt_ray.utils import Location
from tests.helpers import picture

CFG = Config(preset="smoke")


def pixels(*size, seed=0):
    return torch.tensor(np.asarray(picture(size=size, seed=seed)))[None]


@torch.no_grad()
def test_a_window_of_an_image_has_the_features_of_that_crop():
    backbone, image = FrozenBackbone("test_vit", [8, 16]).eval(), pixels(600, 530)
    whole = backbone(image)
    assert whole.shape == (1, 3 * 64, 34, 38)
    torch.testing.assert_close(whole[..., :16, 16:32], backbone(image[:, :256, 256:512]), rtol=0, atol=1e-4)


@pytest.mark.parametrize("strides", [[8], [4, 16], [16, 32]])
def test_convolutional_maps_of_any_stride_reach_the_common_one(strides):
    backbone = FrozenBackbone("test_resnet", strides).eval()
    assert backbone(pixels(70, 33)).shape == (1, backbone.channels, 3, 5)


@torch.no_grad()
def test_stored_features_are_computed_once_and_only_for_their_own_pixels_and_weights(tmp_path, monkeypatch):
    first, second = (FrozenBackbone("test_resnet", [8]).eval() for _ in range(2))
    images = torch.cat([pixels(64, 64), pixels(64, 64, seed=1)])
    expected, computed, encode = [first(images), second(images)], [], FrozenBackbone._encode
    monkeypatch.setattr(FrozenBackbone, "_encode", lambda *given: computed.append(1) or encode(*given))
    for backbone, features in zip((first, second), expected, strict=True):
        backbone.keep_features_in(ArrayStore(Location.of(tmp_path)))
        assert torch.equal(backbone(images), backbone(images))
        torch.testing.assert_close(backbone(images).float(), features, rtol=2e-3, atol=1e-3)
    assert len(computed) == 4
    for file in tmp_path.iterdir():
        file.write_bytes(file.read_bytes()[:-9])
    torch.testing.assert_close(first(images).float(), expected[0], rtol=2e-3, atol=1e-3)


@pytest.mark.parametrize("scale", [1, 1.6])
def test_tiles_give_the_whole_images_map_in_cells_of_eight_pixels(scale):
    network, image = initial_network(CFG).eval(), picture(size=(803, 301))
    network.spec = network.spec.model_copy(update={"max_size": 9999, "scale": scale})
    whole = Counter(TorchEngine(network)).density(image)
    network.spec = network.spec.model_copy(update={"tile": 256})
    assert whole.shape == (38, 101)
    np.testing.assert_allclose(Counter(TorchEngine(network)).density(image), whole, rtol=1e-3)


def test_one_file_can_hold_the_weights_of_every_encoder(tmp_path, monkeypatch):
    """The transformer's position embedding is for another size than a window's."""
    vit, resnet = timm.create_model("test_vit"), timm.create_model("test_resnet")
    safetensors.torch.save_file(vit.state_dict() | resnet.state_dict(), tmp_path / "both.safetensors")
    monkeypatch.setattr(initial, "_download", lambda name: pytest.fail(f"downloads {name}"))
    cfg = CFG.changed({"model.weights": tmp_path / "both.safetensors", "source": "photos"})
    for parts in (
        initial_network(cfg).encoder.parts,
        [initial_network(teacher).encoder.parts[0] for teacher in teacher_configs(cfg)],
    ):
        assert torch.equal(parts[0].backbone.blocks[0].mlp.fc1.weight, vit.blocks[0].mlp.fc1.weight)
        assert torch.equal(parts[1].backbone.bn1.running_var, resnet.bn1.running_var)
        assert torch.equal(parts[1].backbone.conv1[0].weight, resnet.conv1[0].weight)


def test_a_teacher_that_the_file_does_not_fit_gets_its_published_weights(tmp_path):
    torch.save(timm.create_model("test_resnet").state_dict(), tmp_path / "own.pth")
    teachers = teacher_configs(CFG.changed({"model.weights": tmp_path / "own.pth", "source": "photos"}))
    assert [cfg.model.weights for cfg in teachers] == ["pretrained", str(tmp_path / "own.pth")]
