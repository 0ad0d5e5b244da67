"""The encoder E of Eq. 1, to be trained: a convolutional timm model, truncated, with its features at stride 8.

Shapes: images [B, 3, 8H, 8W], normalised; features [B, C, H, W].
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, Self

import timm
import torch
import torch.nn.functional as F
from timm.models import EfficientNetFeatures, MobileNetV3Features
from torch import Tensor, nn

from ifckt_ray.config.schema import STRIDE
from ifckt_ray.utils import UserError


class Encoder(nn.Module):
    """The backbone's feature maps at `strides`, resampled to stride 8 and concatenated."""

    def __init__(self, name: str, strides: Sequence[int], normalises: bool = False) -> None:
        super().__init__()
        self.strides = sorted(set(strides))
        self.backbone: Any = timm.create_model(name, features_only=True, out_indices=feature_levels(name, self.strides))
        self.channels: int = sum(self.backbone.feature_info.channels())  # type: ignore[union-attr, operator]
        self.train_batch_norm = False
        self.normalises = normalises

    def drop_deeper_blocks(self) -> None:
        """timm does this itself for most networks. Its MobileNets and EfficientNets would compute them for nothing."""
        if isinstance(self.backbone, MobileNetV3Features | EfficientNetFeatures):
            self.backbone.blocks = self.backbone.blocks[: self.backbone.feature_info.get("stage")[-1]]

    def train(self, mode: bool = True) -> Self:
        """Keep the backbone in eval mode, without dropout. Update batch-norm statistics only if `train_batch_norm`."""
        super().train(False)
        for module in self.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.train(mode and self.train_batch_norm)
        return self

    def forward(self, images: Tensor) -> Tensor:
        height, width = images.shape[-2:]
        multiple = max(STRIDE, *self.strides)
        padded = F.pad(images, (0, -width % multiple, 0, -height % multiple))
        maps = self.backbone(padded.contiguous(memory_format=torch.channels_last))
        if self.normalises:
            maps = [F.layer_norm(one.float().movedim(1, -1), [one.shape[1]]).movedim(-1, 1) for one in maps]
        size = (padded.shape[-2] // STRIDE, padded.shape[-1] // STRIDE)
        features = torch.cat([F.interpolate(one.float(), size, mode="bilinear") for one in maps], dim=1)
        return features[..., : (height + STRIDE - 1) // STRIDE, : (width + STRIDE - 1) // STRIDE]


@cache
def has_layer_norm(name: str, strides: tuple[int, ...]) -> bool:
    """Detect LayerNorm. It normalises the blocks' inputs but not their sum, so ConvNeXt's maps reach the thousands."""
    with torch.device("meta"):
        return any(isinstance(module, nn.LayerNorm) for module in Encoder(name, strides).modules())


def published_name(name: str) -> str:
    """Return the name with its weights tag. Without a tag, timm uses a default that can change between releases."""
    published = timm.get_pretrained_cfg(name)
    return f"{published.architecture}.{published.tag}" if published and published.tag else name


@cache
def offered_strides(name: str) -> dict[int, int]:
    """Map each stride at which the encoder has a feature map to that map's index in timm's list."""
    try:
        with torch.device("meta"):
            probe: Any = timm.create_model(name, features_only=True)
    except (RuntimeError, AssertionError) as error:
        raise UserError(f"model.encoder: timm cannot give the feature maps of {name}: {error}") from None
    return {stride: level for level, stride in enumerate(probe.feature_info.reduction())}


def feature_levels(name: str, strides: Sequence[int]) -> list[int]:
    offered = offered_strides(name)
    if not set(strides) <= offered.keys():
        raise UserError(
            f"model.encoder_strides: {name} has feature maps at strides {sorted(offered)}, "
            f"not at {list(strides)}. Choose among those, or another encoder."
        )
    return [offered[stride] for stride in strides]
