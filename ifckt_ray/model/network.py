"""The counter: encoder, decoupling, relation graph and decoder.

Shapes: B images, C channels, a map of H x W cells of 8 x 8 pixels.

    images     [B, 8H, 8W, 3]   RGB, uint8; of any size, so the last cells may be partly filled
    features   [B, C, H, W]
    density    [B, 1, H, W]     people per cell, times the spec's density scale
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ifckt_ray.model.encoder import Encoder
from ifckt_ray.model.graph import RelationGraph
from ifckt_ray.model.spec import Spec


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


class Network(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.spec = spec
        self.mixed_precision = False
        self.register_buffer("mean", 255 * torch.tensor(spec.mean), persistent=False)
        self.register_buffer("std", 255 * torch.tensor(spec.std), persistent=False)
        self.encoder = Encoder(spec.encoder, spec.encoder_strides, spec.normalise_maps)  # E
        self.specific = _extractor(self.encoder.channels, spec.width)  # G1
        self.invariant = _extractor(self.encoder.channels, spec.width)  # G2
        self.decoder = _decoder(spec.width)  # D, Eq. 12
        self.graph = None
        if spec.graphs:
            with torch.random.fork_rng(devices=[]):  # so that N does not change other layers' initial weights
                self.graph = RelationGraph(spec.width, spec.scales, spec.rounds)

    def encode(self, images: Tensor) -> Tensor:
        return self.encoder(((images - self.mean) / self.std).permute(0, 3, 1, 2))

    def decouple(self, images: Tensor) -> Features:
        """Extract the domain-specific and domain-invariant features (Eq. 1)."""
        with self._precision():
            encoded = self.encode(images)
            return Features(self.specific(encoded).float(), self.invariant(encoded).float())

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
        return torch.autocast(self.mean.device.type, torch.bfloat16, enabled=self.mixed_precision)

    def graph_is_idle(self) -> bool:
        """Return whether the decoder gets only invariant features: no graph, or an untrained one with a shortcut."""
        return self.graph is None or (self.spec.shortcut and not any(p.any() for p in self.graph.merge.parameters()))

    def forward(self, images: Tensor) -> Tensor:
        return self.decoder(self.relate(self.decouple(images)))
