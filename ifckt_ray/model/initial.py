"""The network that a run starts from: the encoder's published weights, a local file, or an earlier model."""

from typing import Any

import safetensors.torch
import timm
import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from ifckt_ray.config import Config
from ifckt_ray.config.schema import Model
from ifckt_ray.model.encoder import Encoder, offered_strides
from ifckt_ray.model.file import read_model
from ifckt_ray.model.network import Network
from ifckt_ray.model.spec import Spec
from ifckt_ray.runs.checkpoints import UNREADABLE, load_tensors
from ifckt_ray.utils import Location, UserError, bullets

EARLY_STRIDE = 4
_MUST_MATCH_INIT = {
    "encoder": "model.encoder",
    "encoder_strides": "model.encoder_strides",
    "width": "model.width",
    "shortcut": "model.shortcut",
    "density_scale": "data.density_scale",
}


def initial_network(cfg: Config) -> Network:
    network = Network(Spec.of(cfg))
    _initialise_heads(network)
    _choose_trained_layers(network.encoder, cfg.model)
    if cfg.init:
        _continue_from(read_model(Location.of(cfg.init)).network, network)
    elif cfg.model.weights != "random":
        network.encoder.backbone.load_state_dict(_encoder_weights(cfg, network.encoder.backbone))
    return network


def _initialise_heads(network: Network) -> None:
    """Initialise the layers after the encoder so that they preserve variance, since they have no normalisation."""
    for name, layer in network.named_modules():
        if isinstance(layer, nn.Conv2d | nn.Linear) and not name.startswith("encoder."):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
    if network.graph is not None and network.spec.shortcut:
        nn.init.zeros_(network.graph.merge.weight)


def _choose_trained_layers(encoder: Encoder, settings: Model) -> None:
    """Freeze the unused layers, whose gradients DDP would wait for, and the pretrained ones up to `EARLY_STRIDE`."""
    trained = _parameters_in_use(encoder, settings.encoder)
    if settings.freeze_early and settings.weights != "random" and EARLY_STRIDE in offered_strides(settings.encoder):
        trained -= _parameters_in_use(Encoder(settings.encoder, [EARLY_STRIDE]), settings.encoder)
    for name, parameter in encoder.named_parameters():
        parameter.requires_grad_(name in trained)


def _parameters_in_use(encoder: Encoder, name: str) -> set[str]:
    """Return the names of the parameters that get a gradient. This also checks that the encoder accepts any size."""
    try:
        with torch.enable_grad():
            encoder.eval()(torch.zeros(1, 3, 64, 96)).sum().backward()
    except (RuntimeError, AssertionError) as error:
        raise UserError(
            f"model.encoder: {name} does not take images of any size ({error}). Choose a convolutional network."
        ) from None
    used = {key for key, parameter in encoder.named_parameters() if parameter.grad is not None}
    encoder.zero_grad()
    return used


def _continue_from(earlier: Network, network: Network) -> None:
    """Load the earlier model's weights. N and K may differ. If its graph is missing or idle, keep the new graph."""
    conflicts = [
        f"{key}: {getattr(earlier.spec, field)} there, {getattr(network.spec, field)} here"
        for field, key in _MUST_MATCH_INIT.items()
        if getattr(earlier.spec, field) != getattr(network.spec, field)
    ]
    if conflicts:
        raise UserError(bullets("init: the model was built otherwise. Use its preset or its settings:", conflicts))
    if earlier.graph_is_idle():
        earlier.graph = None
    weights = earlier.state_dict()
    for name in weights:
        if name.startswith("graph.read.") and name.endswith(".weight"):
            weights[name] = _readout_for(network.spec.scales, weights[name])
    network.load_state_dict(weights, strict=False)


def _readout_for(scales: int, weight: Tensor) -> Tensor:
    """Resize a readout [C, N * C] to another N. New scales get zeros; dropped ones are added to the coarsest kept."""
    by_scale = weight.unflatten(1, (-1, len(weight)))
    new_index = torch.arange(by_scale.shape[1]).clamp(max=scales - 1)
    return weight.new_zeros(len(weight), scales, len(weight)).index_add(1, new_index, by_scale).flatten(1)


def _encoder_weights(cfg: Config, backbone: nn.Module) -> dict[str, Tensor]:
    """Return the truncated backbone's weights, taken from the whole network's state dict."""
    whole = _download(cfg.model.encoder) if cfg.model.weights == "pretrained" else _read(cfg.model.weights)
    # When it truncates a network, timm renames `features.0` to `features_0`.
    offered = {name.replace(".", "_"): tensor for name, tensor in whole.items()}
    weights = {}
    for name, own in backbone.state_dict().items():
        # Older files lack batch norm's step counter, which nothing here reads.
        weight = own if name.endswith("num_batches_tracked") else offered.get(name.replace(".", "_"))
        if not isinstance(weight, Tensor) or weight.shape != own.shape:
            raise UserError(
                f"model.weights: {cfg.model.weights} has no {name} of shape {list(own.shape)}. "
                f"It must be a state dict of {cfg.model.encoder}; for an ifckt model, use init."
            )
        weights[name] = weight
    return weights


def _download(encoder: str) -> dict[str, Any]:
    try:
        return timm.create_model(encoder, pretrained=True).state_dict()
    except Exception as error:  # the hub's client does not wrap its HTTP library's errors
        raise UserError(
            f"model.weights: cannot get the published weights of {encoder} ({error}). "
            "Download them elsewhere and set model.weights=FILE."
        ) from None


def _read(path: str) -> dict[str, Any]:
    content = Location.of(path).reachable().read()
    try:
        return dict(safetensors.torch.load(content) if path.endswith(".safetensors") else load_tensors(content))
    except (*UNREADABLE, SafetensorError, TypeError):
        raise UserError(f"model.weights: {path} is not a state dict in .safetensors or .pth form.") from None
