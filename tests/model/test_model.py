import pytest
import safetensors.torch
import timm
import torch
import torch.nn.functional as F

from ifckt_ray import Config, UserError, load_counter
from ifckt_ray.config.schema import DINOV2, RESNET18
from ifckt_ray.model.critics import Critics
from ifckt_ray.model.encoder import Encoder
from ifckt_ray.model.graph import RelationGraph, pyramid
from ifckt_ray.model.initial import initial_network
from ifckt_ray.model.network import Network
from ifckt_ray.model.spec import Spec
from tests.helpers import TRAINED, picture


def literal_graph(graph, first, second):
    """Eq. 5-11 and 16 for one cell, node by node. `first` and `second` are its features at each scale."""
    scales = range(len(first))
    h = [[graph.send[0](x) for x in first], [graph.send[1](x) for x in second]]

    def within(own, i):
        return [graph.gate(own[i] - own[j]).sigmoid() for j in scales]

    def across(own, other, i):
        return graph.gate(graph.pair(torch.cat([own[i], other[i]])) - other[i]).sigmoid()

    def updated(own, other, i, k):
        edges = within(own, i) if k == 0 else torch.stack([own[j] @ own[i] for j in scales]).softmax(0)
        internal = graph.receive_within(sum(graph.carry_within(edges[j] * own[j]) for j in scales))
        external = graph.receive_across(across(own, other, i) * graph.carry_across(own[i] - other[i]))
        return torch.nn.GRUCell.forward(graph.update, internal + external, own[i])

    for k in range(graph.rounds):
        h = [[updated(own, other, i, k) for i in scales] for own, other in (h, h[::-1])]
    gates = [gate for own, other in (h, h[::-1]) for i in scales for gate in (*within(own, i), across(own, other, i))]
    output = graph.merge(torch.cat([graph.read[0](torch.cat(h[0])), graph.read[1](torch.cat(h[1]))]))
    return output, torch.cat(gates).mean()


@pytest.mark.parametrize(("scales", "rounds"), [(1, 1), (3, 3), (4, 2)])
@torch.no_grad()
def test_the_graph_equals_its_equations(scales, rounds):
    torch.manual_seed(0)
    graph, (first, second) = RelationGraph(6, 4, scales, rounds), torch.randn(2, 2, 6, 3, 5)
    cells = zip(*(pyramid(one, scales).flatten(2).permute(2, 1, 0) for one in (first, second)), strict=True)
    outputs, gates = map(torch.stack, zip(*(literal_graph(graph, *cell) for cell in cells), strict=True))
    torch.testing.assert_close(graph(first, second), outputs.view(2, 3, 5, 6).permute(0, 3, 1, 2))
    torch.testing.assert_close(graph.uncertainty(first, second), gates.view(2, -1).mean(1))


def test_a_scale_means_the_same_in_a_crop_as_in_the_whole():
    whole = torch.randn(1, 2, 32, 40, generator=torch.manual_seed(0))
    levels = pyramid(whole, 3)
    torch.testing.assert_close(pyramid(whole[..., 8:24, 8:24], 3)[..., 2:-2, 2:-2], levels[..., 10:22, 10:22])
    assert not torch.allclose(levels[:, 1], levels[:, 2])


@pytest.mark.parametrize(("stride", "convolutions"), [(8, 10), (16, 13)])
def test_both_cuts_of_vgg16(stride, convolutions):
    encoder = Encoder("vgg16.tv_in1k", [stride])
    assert sum(isinstance(layer, torch.nn.Conv2d) for layer in encoder.modules()) == convolutions
    assert encoder(torch.zeros(1, 3, 33, 17)).shape == (1, 512, 5, 3)


def test_a_convnexts_maps_are_read_at_unit_scale_however_large_they_grow():
    encoder = Network(Spec.of(Config(preset="smoke").changed(TRAINED | {"model.encoder": "test_convnext"}))).encoder
    encoder.backbone.stages_1.downsample[1].weight.data *= 1000
    features = encoder(torch.randn(2, 3, 32, 48, generator=torch.manual_seed(0)))
    torch.testing.assert_close(features.var(1, correction=0), torch.ones(2, 4, 6))


def test_a_resnets_maps_are_read_as_they_are():
    encoder, images = Encoder("test_resnet", [8]).eval(), torch.randn(2, 3, 32, 48)
    torch.testing.assert_close(encoder(images), encoder.backbone(images)[0])


def test_the_papers_discriminators():
    layers = Critics(256, Config(preset="paper").model.critic_widths).specific[::2]
    assert [(one.out_channels, one.kernel_size, one.stride) for one in layers] == [
        (width, (3, 3), (1, 1)) for width in (512, 256, 128, 64, 1)
    ]


def test_the_cpu_preset_starts_from_timms_weights():
    try:
        resnet, dinov2 = timm.create_model(RESNET18, pretrained=True), timm.create_model(DINOV2, pretrained=True)
    except OSError:
        pytest.skip("the encoders' weights are not downloaded; `make setup` does it")
    transformer, convolutional = (part.backbone for part in initial_network(Config(preset="cpu")).encoder.parts)
    assert torch.equal(convolutional.layer3[1].conv2.weight, resnet.layer3[1].conv2.weight)
    assert torch.equal(transformer.blocks[11].mlp.fc1.weight, dinov2.blocks[11].mlp.fc1.weight)


@pytest.mark.parametrize(
    ("model", "frozen"),
    [({}, {"conv1", "bn1", "layer1"}), ({"freeze_early": False}, set()), ({"weights": "random"}, set())],
)
def test_only_pretrained_early_layers_are_frozen(tmp_path, model, frozen):
    torch.save(timm.create_model("resnet18").state_dict(), tmp_path / "own.pth")
    trained = {"encoder": "resnet18", "frozen": False, "weights": tmp_path / "own.pth"}
    backbone = initial_network(Config(model=trained | model)).encoder.backbone
    assert {name.split(".")[0] for name, p in backbone.named_parameters() if not p.requires_grad} == frozen


@pytest.mark.parametrize("name", ["vgg.pth", "vgg.safetensors"])
def test_a_local_weights_file_in_torchvisions_layout(tmp_path, name):
    from torchvision.models.vgg import cfgs, make_layers

    features, images = make_layers(cfgs["D"]), torch.randn(1, 3, 32, 32)
    save = torch.save if name.endswith("pth") else safetensors.torch.save_file
    save(features.state_dict(prefix="features."), tmp_path / name)
    encoder = initial_network(Config(preset="paper", model={"weights": tmp_path / name})).encoder
    assert F.mse_loss(encoder(images), features[:23](images)) < 1e-12
    with pytest.raises(UserError, match=r"must be a state dict of vit_small.* or resnet18"):
        initial_network(Config(model={"weights": tmp_path / name}))


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ({"encoder": "test_vit"}, "cannot be trained"),
        ({"encoder": "resnet18x"}, "the nearest is resnet18"),
        ({"encoder_strides": [12]}, "feature maps at strides"),
    ],
)
def test_an_unusable_encoder_is_explained(model, expected):
    with pytest.raises(UserError, match=expected):
        initial_network(
            Config(preset="smoke", model={"frozen": False, "encoder": "test_resnet", "encoder_strides": [8]} | model)
        )


def test_init_continues_a_model_under_another_n(finished, adapt):
    untrained = {f"train.{stage}_steps": 0 for stage in ("warmup", "stage1", "stage2")} | {"init": finished.output}
    count = load_counter(finished.model_path).count(picture())
    assert load_counter(adapt(untrained, "same").model_path).count(picture()) == count
    for scales in (2, 4):
        result = adapt(untrained | {"method.N": scales}, f"N{scales}")
        assert load_counter(result.model_path).count(picture()) == pytest.approx(count, rel=0.2)
    with pytest.raises(UserError, match=r"model\.width: 8 there, 16 here"):
        adapt(untrained | {"model.width": 16})
