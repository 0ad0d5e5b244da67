"""A light network's arithmetic, in the order that is fastest in ONNX Runtime.

Its convolutions take so little time that the steps between them would otherwise take half as much again.
"""

import torch.nn.functional as F
from torch import Tensor, nn

from ifckt_ray.config.schema import STRIDE
from ifckt_ray.model.encoder import Encoder
from ifckt_ray.model.network import Network


class Reordered(nn.Module):
    """Gives what `network` gives. Use it only if `can_reorder`."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        assert isinstance(network.encoder, Encoder) and isinstance(network.invariant, nn.Conv2d)
        self.network, self.spec, self.encoder = network, network.spec, network.encoder
        weights = network.invariant.weight.detach().split(self.encoder.backbone.feature_info.channels(), dim=1)
        self.weights, self.bias = nn.ParameterList(one.clone() for one in weights), network.invariant.bias

    def forward(self, images: Tensor) -> Tensor:
        (height, width), multiple = images.shape[1:3], max(STRIDE, *self.encoder.strides)
        # Arithmetic along a last axis of three channels is many times slower than on whole planes.
        planes = (images.permute(0, 3, 1, 2) - self.network.mean[:, None, None]) / self.network.std[:, None, None]
        maps = self.encoder.backbone(F.pad(planes, (0, -width % multiple, 0, -height % multiple)))
        # The 1x1 convolution and resizing are both linear. So each map is made narrow first, and only then enlarged.
        parts: list[Tensor] = []
        for stride, one, weight in zip(self.encoder.strides, maps, self.weights, strict=True):
            narrow = F.conv2d(one, weight, None if parts else self.bias)
            factor = stride / STRIDE
            parts.append(narrow if factor == 1 else F.interpolate(narrow, scale_factor=factor, mode="bilinear"))
        features = sum(parts[1:], parts[0])
        cropped = features[..., : (height + STRIDE - 1) // STRIDE, : (width + STRIDE - 1) // STRIDE]
        return self.network.decoder(cropped)


def can_reorder(network: Network) -> bool:
    spec = network.spec
    return spec.light and not (spec.graphs or spec.normalise_maps) and min(spec.encoder_strides) >= STRIDE
