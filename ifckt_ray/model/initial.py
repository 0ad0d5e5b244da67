"""The network that a run starts from: the encoder's published weights, a local file, or an earlier model."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import safetensors.torch
import timm
import torch
from huggingface_hub import try_to_load_from_cache
from safetensors import SafetensorError
from timm.models.vision_transformer import VisionTransformer, checkpoint_filter_fn
from torch import Tensor, nn

from ifckt_ray.config import Config
from ifckt_ray.config.inheriting import FROM_INIT, teacher_steps
from ifckt_ray.config.loading import DEFAULTS
from ifckt_ray.config.schema import Model
from ifckt_ray.config.teaching import teaching_config
from ifckt_ray.model.encoder import Encoder, offered_strides
from ifckt_ray.model.file import read_model
from ifckt_ray.model.frozen import FrozenEncoder, is_transformer
from ifckt_ray.model.network import Network
from ifckt_ray.model.spec import Spec
from ifckt_ray.model.terms import Origin, WeightTerms, detector_terms, weight_terms
from ifckt_ray.runs.checkpoints import UNREADABLE, load_tensors
from ifckt_ray.utils import Location, UserError, bullets

EARLY_STRIDE = 4
_TEACHERS_OWN = (
    *("model.encoder_strides", "model.shortcut", "model.train_batch_norm", "method.distance", "train.dropout"),
    *("model.light", "train.optimizer", "train.warmup_lr", "train.schedule", "train.clip_norm", "data.density_scale"),
)
"""Teachers have the default values of these keys, whatever the counter has."""


def initial_network(cfg: Config) -> Network:
    network = Network(Spec.of(cfg))
    _initialise_heads(network)
    if isinstance(encoder := network.encoder, FrozenEncoder):
        backbones = {part.name: part.backbone for part in encoder.parts}
        _check_any_size(encoder, torch.zeros(1, 64, 96, 3), cfg.model.encoder)
    else:
        backbones = {cfg.model.encoder: encoder.backbone}
        encoder.train_batch_norm = cfg.model.train_batch_norm
        _choose_trained_layers(encoder, cfg.model)
    if cfg.init:
        _continue_from(read_model(Location.of(cfg.init)).network, network)
    elif cfg.model.weights != "random":
        _load_weights(backbones, cfg.model.weights_file)
    return network


def architecture(model: Location) -> dict[str, Any]:
    """Return the settings that a run must have to start from this model."""
    spec = read_model(model).network.spec.model_dump(mode="json")
    return {key: spec[field] for field, key in FROM_INIT.items()}


def teacher_configs(cfg: Config) -> list[Config]:
    """Return the configs whose warm-ups are the teachers. They share the run's crops, and so its stored features."""
    if cfg.source is None:
        return []
    cfg = teaching_config(cfg)
    own = {key: DEFAULTS[key] for key in _TEACHERS_OWN}
    own |= {"method.variant": "no-adapt", "method.graphs": False, "method.warmup_objective": None, "init": None}
    own |= {"train.warmup_steps": teacher_steps(cfg), "train.stage1_steps": 0, "train.stage2_steps": 0}
    configs = []
    for name in cfg.teacher.encoders or cfg.model.encoder.split("+"):
        frozen = cfg.model.weights != "random" or is_transformer(name)  # a random encoder has nothing to preserve
        one = cfg.changed(own | {"model.encoder": name, "model.frozen": frozen})
        if cfg.model.weights_file and not _fits(cfg.model.weights_file, one):
            one = one.changed({"model.weights": "pretrained"})
        configs.append(one)
    return configs


def terms_of_weights(cfg: Config, of_init: Sequence[WeightTerms]) -> list[WeightTerms]:
    """Return the terms of the encoders in a run's model, and of its teachers. `init` passes on all of its own."""
    own = of_init or [weight_terms(name, "inside", _origin(name, cfg)) for name in cfg.model.encoder.split("+")]
    teachers = [(name, one) for one in teacher_configs(cfg) if cfg.taught for name in one.model.encoder.split("+")]
    taught = [weight_terms(name, "teacher", _origin(name, one)) for name, one in teachers]
    detector = [detector_terms(cfg.teacher.detector)] if cfg.taught and cfg.teacher.detector else []
    return list(dict.fromkeys([*own, *taught, *detector]))


def _origin(encoder: str, cfg: Config) -> Origin:
    """Return where `initial_network` takes one encoder's weights from."""
    if not (path := cfg.model.weights_file):
        return "random" if cfg.model.weights == "random" else "published"
    is_alone = encoder == cfg.model.encoder  # then a file that does not fit it is refused
    return "file" if is_alone or _fits(path, cfg.changed({"model.encoder": encoder})) else "published"


def _fits(path: str, cfg: Config) -> bool:
    """Return whether a file holds the weights of any of the config's frozen encoders."""
    with torch.device("meta"):
        encoder = FrozenEncoder(cfg.model.encoder.split("+"), cfg.model.encoder_strides)
    given = _read(path)
    return any(not _missing(_taken(given, part.backbone), part.backbone) for part in encoder.parts)


def _initialise_heads(network: Network) -> None:
    """Initialise the layers after the encoder so that they preserve variance, since they have no normalisation.

    A frozen encoder's features are large, so its extractors and decoder keep torch's smaller weights.
    """
    for name, layer in network.named_modules():
        chosen = name.startswith("graph.") if network.spec.frozen else not name.startswith("encoder.")
        if isinstance(layer, nn.Conv2d | nn.Linear) and chosen:
            nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
    if network.spec.light:  # begin near an empty map, so that the first steps do not wreck the pretrained encoder
        last = network.decoder[-2]  # type: ignore[index]
        nn.init.normal_(last.weight, std=0.01)
        nn.init.constant_(last.bias, -3)
    if network.graph is not None and network.spec.shortcut:
        nn.init.zeros_(network.graph.merge.weight)


def _choose_trained_layers(encoder: Encoder, settings: Model) -> None:
    """Freeze the unused layers, whose gradients DDP would wait for, and the pretrained ones up to `EARLY_STRIDE`."""
    trained = _parameters_in_use(encoder, settings.encoder)
    if settings.freeze_early and settings.weights != "random" and EARLY_STRIDE in offered_strides(settings.encoder):
        trained -= _parameters_in_use(Encoder(settings.encoder, [EARLY_STRIDE]), settings.encoder)
    for name, parameter in encoder.named_parameters():
        parameter.requires_grad_(name in trained)


def _check_any_size(encoder: nn.Module, images: Tensor, name: str) -> Tensor:
    try:
        return encoder.eval()(images)
    except (RuntimeError, AssertionError) as error:
        raise UserError(
            f"model.encoder: {name} does not take images of any size ({error}). Choose a convolutional network."
        ) from None


def _parameters_in_use(encoder: Encoder, name: str) -> set[str]:
    """Return the names of the parameters that get a gradient."""
    with torch.enable_grad():
        _check_any_size(encoder, torch.zeros(1, 3, 64, 96), name).sum().backward()
    used = {key for key, parameter in encoder.named_parameters() if parameter.grad is not None}
    encoder.zero_grad()
    return used


def _continue_from(earlier: Network, network: Network) -> None:
    """Load the earlier model's weights. N and K may differ. If its graph is missing or idle, keep the new graph."""
    conflicts = [
        f"{key}: {getattr(earlier.spec, field)} there, {getattr(network.spec, field)} here"
        for field, key in FROM_INIT.items()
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


def _load_weights(backbones: dict[str, nn.Module], path: str | None) -> None:
    """Load the file into the backbones that it fits, which must be at least one. Download the others' weights."""
    given = _read(path) if path else {}
    weights = {name: _taken(given, backbone) for name, backbone in backbones.items()}
    missing = {name: _missing(weights[name], backbone) for name, backbone in backbones.items()}
    if path and all(missing.values()):
        raise UserError(
            f"model.weights: {path} has no {next(iter(missing.values()))}. "
            f"It must be a state dict of {' or '.join(backbones)}; for an ifckt model, use init."
        )
    for name, backbone in backbones.items():
        backbone.load_state_dict(_taken(_download(name), backbone) if missing[name] else weights[name])


def _taken(whole: dict[str, Any], backbone: nn.Module) -> dict[str, Tensor]:
    """Return those of a whole network's weights that the truncated backbone has, under its names."""
    if isinstance(backbone, VisionTransformer) and "pos_embed" in whole:
        with suppress(RuntimeError, ValueError, KeyError):  # another transformer's weights
            whole = checkpoint_filter_fn(whole, backbone)  # resamples the position embedding
    # When it truncates a network, timm renames `features.0` to `features_0`.
    offered = {name.replace(".", "_"): tensor for name, tensor in whole.items()}
    weights = {}
    for name, own in backbone.state_dict().items():
        # Older files lack batch norm's step counter, which nothing here reads.
        weight = own if name.endswith("num_batches_tracked") else offered.get(name.replace(".", "_"))
        if isinstance(weight, Tensor) and weight.shape == own.shape:
            weights[name] = weight
    return weights


def _missing(weights: dict[str, Tensor], backbone: nn.Module) -> str | None:
    lacking = (
        f"{name} of shape {list(own.shape)}" for name, own in backbone.state_dict().items() if name not in weights
    )
    return next(lacking, None)


def _download(encoder: str) -> dict[str, Any]:
    """Return the published weights. If they are on disk, name their file, or timm would ask the hub for newer ones."""
    overlay = {"file": file, "custom_load": False} if (file := _cached_file(encoder)) else None
    try:
        return timm.create_model(encoder, pretrained=True, pretrained_cfg_overlay=overlay).state_dict()
    except Exception as error:  # the hub's client does not wrap its HTTP library's errors
        raise UserError(
            f"model.weights: cannot get the published weights of {encoder} ({error}). "
            "Download them elsewhere and set model.weights=FILE, as docs/troubleshooting.md shows."
        ) from None


def _cached_file(encoder: str) -> str | None:
    published = timm.get_pretrained_cfg(encoder)
    if not published or not published.hf_hub_id:
        return None
    names = [published.hf_hub_filename] if published.hf_hub_filename else ["model.safetensors", "pytorch_model.bin"]
    files = (try_to_load_from_cache(published.hf_hub_id, name) for name in names)
    return next((file for file in files if isinstance(file, str)), None)


def _read(path: str) -> dict[str, Any]:
    content = Location.of(path).reachable().read()
    try:
        return dict(safetensors.torch.load(content) if path.endswith(".safetensors") else load_tensors(content))
    except (*UNREADABLE, SafetensorError, TypeError):
        raise UserError(f"model.weights: {path} is not a state dict in .safetensors or .pth form.") from None
