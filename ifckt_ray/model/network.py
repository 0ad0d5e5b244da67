"""The counter: encoder, decoupling, relation graph and decoder.

Shapes: B images, C channels, a map of H x W cells of S x S pixels, where S is the spec's stride.

    images     [B, SH, SW, 3]   RGB, uint8; of any size, so the last cells may be partly filled
    features   [B, C, H, W]
    density    [B, 1, H, W]     people per cell, times the spec's density scale
"""

import copy
from contextlib import nullcontext
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ifckt_ray.model.encoder import Encoder
from ifckt_ray.model.frozen import FrozenEncoder
from ifckt_ray.model.graph import RelationGraph
from ifckt_ray.model.spec import Spec
from ifckt_ray.runs.arrays import ArrayStore
from ifckt_ray.runs.calibration import Calibration
from ifckt_ray.runs.reference import Reference
from ifckt_ray.runs.scales import Scales


class Features(NamedTuple):
    specific: Tensor
    invariant: Tensor


def _extractor(inputs: int, width: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, 2 * width, 1), nn.ReLU(inplace=True), nn.Conv2d(2 * width, width, 3, padding=1)
    )


def _decoder(width: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(width, width, 3, padding=1),
        nn.ReLU(inplace=True),
        nn.Conv2d(width, width, 3, padding=2, dilation=2),
        nn.ReLU(inplace=True),
        nn.Conv2d(width, 1, 1),
        nn.Softplus(),  # never negative and, unlike a ReLU, never without a gradient
    )


def _light_extractor(inputs: int, width: int) -> nn.Module:
    return nn.Conv2d(inputs, width, 1)


def _light_decoder(width: int) -> nn.Module:
    """The decoder on a frozen encoder, whose cells are larger and whose features already see their surroundings."""
    return nn.Sequential(
        nn.Conv2d(width, width, 3, padding=1),
        nn.GELU(),
        nn.Conv2d(width, width, 3, padding=1),
        nn.GELU(),
        nn.Conv2d(width, 1, 1),
        nn.Softplus(),
    )


def _fast_decoder(width: int) -> nn.Module:
    """The decoder of a light network. At stride 8, each 3x3 convolution costs a tenth of a small encoder."""
    return nn.Sequential(
        nn.ReLU(), nn.Conv2d(width, width, 3, padding=1), nn.ReLU(inplace=True), nn.Conv2d(width, 1, 1), nn.Softplus()
    )


class Network(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.spec = spec
        self.precision = torch.float32
        """The type that training computes in. float16 serves only a frozen encoder: its gradients would underflow."""
        self.register_buffer("mean", 255 * torch.tensor(spec.mean), persistent=False)
        self.register_buffer("std", 255 * torch.tensor(spec.std), persistent=False)
        self.encoder: Encoder | FrozenEncoder  # E
        if spec.frozen:
            self.encoder = FrozenEncoder(spec.encoder.split("+"), spec.encoder_strides)
            extractor, decoder = _light_extractor, _light_decoder
        else:
            self.encoder = Encoder(spec.encoder, spec.encoder_strides, spec.normalise_maps)
            extractor, decoder = (_light_extractor, _fast_decoder) if spec.light else (_extractor, _decoder)
            if spec.light:
                self.encoder.drop_deeper_blocks()
        self.specific = extractor(self.encoder.channels, spec.width)  # G1
        self.invariant = extractor(self.encoder.channels, spec.width)  # G2
        self.decoder = decoder(spec.width)  # D, Eq. 12
        self.graph = None
        if spec.graphs:
            with torch.random.fork_rng(devices=[]):  # so that N does not change other layers' initial weights
                self.graph = RelationGraph(spec.width, spec.node_width, spec.scales, spec.rounds)

    @property
    def device(self) -> torch.device:
        return self.mean.device

    def calibrate(self, calibration: Calibration | None) -> None:
        self.spec = self.spec.model_copy(update={"calibration": calibration})

    def set_references(self, references: list[Reference]) -> None:
        self.spec = self.spec.model_copy(update={"references": references})

    def set_scales(self, scales: Scales) -> None:
        self.spec = self.spec.model_copy(update={name: getattr(scales, name) for name in Scales.model_fields})

    def keep_features_in(self, store: ArrayStore) -> None:
        for part in self.encoder.parts if isinstance(self.encoder, FrozenEncoder) else ():
            part.keep_features_in(store)

    def trained_weights(self) -> dict[str, Tensor]:
        """Return the state dict without a frozen encoder, which is large, and which the config gives again."""
        constant = self._constant_weights()
        return {name: weight for name, weight in self.state_dict().items() if name not in constant}

    def load_trained(self, weights: dict[str, Tensor]) -> None:
        self.load_state_dict(self._constant_weights() | weights)

    def _constant_weights(self) -> dict[str, Tensor]:
        return self.encoder.state_dict(prefix="encoder.") if self.spec.frozen else {}

    def frozen_copy(self, weights: dict[str, Tensor] | None = None) -> "Network":
        """Copy the network, optionally with other `weights`.

        The encoder's frozen parameters are shared, and not copied, so a checkpoint stores them once.
        """
        shared: dict[int, Any] = {id(p): p for p in self.encoder.parameters() if not p.requires_grad}
        network = copy.deepcopy(self, shared).requires_grad_(False).eval()
        if weights is not None:
            network.load_trained(weights)
        return network

    def encode(self, images: Tensor) -> Tensor:
        if not self.spec.frozen:
            return self.encoder(((images - self.mean) / self.std).permute(0, 3, 1, 2))
        with torch.autocast(self.device.type, torch.float16) if self.precision == torch.float16 else nullcontext():
            return self.encoder(images)

    def decouple(self, images: Tensor) -> Features:
        """Extract the domain-specific and domain-invariant features (Eq. 1)."""
        with self._precision():
            encoded = self.encode(images)
            return Features(self.specific(encoded).float(), self.invariant(encoded).float())

    def features(self, images: Tensor, with_graph: bool = True) -> Tensor:
        """Return the decoder's input: the output of the images' own graph, or their invariant features alone."""
        if with_graph and self.graph is not None:
            return self.relate(self.decouple(images))
        with self._precision():
            return self.invariant(self.encode(images)).float()

    def relate(self, features: Features) -> Tensor:
        """Return f_s or f_t, the output of a domain's own graph. Without graphs, return the invariant features."""
        return self._join(*features, features.invariant)

    def relate_and_bridge(self, both: Features) -> Tensor:
        """Return f_s, f_t and the inter-domain graph's f_m in one pass. `both` is a source then a target batch."""
        source, target = both.invariant.chunk(2)
        first, second = torch.cat([both.specific, source]), torch.cat([both.invariant, target])
        return self._join(first, second, torch.cat([both.invariant, (source + target) / 2]))

    def _join(self, first: Tensor, second: Tensor, shortcut: Tensor) -> Tensor:
        if self.graph is None:
            return shortcut
        with self._precision():
            related = self.graph(first, second).float()
        return related + shortcut if self.spec.shortcut else related

    def _precision(self) -> torch.autocast:
        """Return the autocast context for all but the decoder. Counts and all inputs of the losses are float32."""
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == torch.bfloat16)

    def graph_is_idle(self) -> bool:
        """Return whether the decoder gets only invariant features: no graph, or an untrained one with a shortcut."""
        return self.graph is None or (self.spec.shortcut and not any(p.any() for p in self.graph.merge.parameters()))

    def forward(self, images: Tensor) -> Tensor:
        return self.decoder(self.features(images))
