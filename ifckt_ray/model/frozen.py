"""Frozen encoders: vision transformers and convolutional networks whose features can be computed once and stored.

Shapes: images [B, 16H, 16W, 3], RGB from 0 to 255; features [B, C, H, W], each map layer-normalised.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, Self

import numpy as np
import timm
import torch
import torch.nn.functional as F
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

from ifckt_ray.config.schema import FROZEN_STRIDE
from ifckt_ray.model.encoder import feature_levels
from ifckt_ray.runs.arrays import NO_STORE, Arrays, ArrayStore, digest

WINDOW = 16
"""A transformer attends within squares of this many cells. Its cost per cell then does not grow with the image."""
DEPTHS = (1 / 2, 3 / 4, 1)
"""A transformer is read after these shares of its blocks."""


def is_transformer(name: str) -> bool:
    return timm.models.is_model_in_modules(name, ["vision_transformer"])


def build_backbone(name: str, pretrained: bool = False) -> Any:
    """Build the whole timm model. For a transformer, timm resamples the position embedding to one window."""
    if not is_transformer(name):
        return timm.create_model(name, pretrained=pretrained)
    return timm.create_model(name, pretrained=pretrained, img_size=WINDOW * _patch_size(name))


@cache
def _patch_size(name: str) -> int:
    with torch.device("meta"):
        probe: Any = timm.create_model(name)
    return int(probe.patch_embed.patch_size[0])


class FrozenBackbone(nn.Module):
    """One timm model. A convolutional one is read at `strides`."""

    mean: Tensor
    std: Tensor

    def __init__(self, name: str, strides: Sequence[int]) -> None:
        super().__init__()
        self.name, self.strides, self.store = name, sorted(set(strides)), NO_STORE
        if is_transformer(name):
            self.backbone: Any = build_backbone(name)
            self.backbone.reset_classifier(0)
            self.blocks = sorted({max(0, round(share * len(self.backbone.blocks)) - 1) for share in DEPTHS})
            self.channels: int = len(self.blocks) * self.backbone.embed_dim
        else:
            self.backbone = timm.create_model(name, features_only=True, out_indices=feature_levels(name, self.strides))
            widths = zip(self.backbone.feature_info.channels(), self.strides, strict=True)
            self.channels = sum(width * max(1, FROZEN_STRIDE // stride) ** 2 for width, stride in widths)
        for statistic in ("mean", "std"):
            self.register_buffer(statistic, 255 * torch.tensor(self.backbone.pretrained_cfg[statistic]))

    def keep_features_in(self, store: ArrayStore) -> None:
        self.store = store
        if store.root:
            weights = digest(*(tensor.cpu().numpy() for tensor in self.state_dict().values()))
            self.store = store.within("features", self.name, self.strides, weights)

    def forward(self, images: Tensor) -> Tensor:
        if self.store.root is None:
            return self._encode(images)
        stored = torch.from_numpy(np.stack([self._stored(image) for image in images]))
        return stored.to(images.device).float().permute(0, 3, 1, 2)  # autocast to bfloat16 refuses to join float16

    def _stored(self, image: Tensor) -> np.ndarray:
        """Return one image's features [H, W, C] in float16, so that computed and loaded ones are the same."""

        def compute() -> Arrays:
            return {"features": self._encode(image[None])[0].permute(1, 2, 0).half().cpu().numpy()}

        device = image.device.type
        precision = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else torch.float32
        return self.store.within(precision).get(image.cpu().numpy(), compute)["features"]

    def _encode(self, images: Tensor) -> Tensor:
        pixels = ((images - self.mean) / self.std).permute(0, 3, 1, 2)
        height, width = ((side + FROZEN_STRIDE - 1) // FROZEN_STRIDE for side in pixels.shape[-2:])
        maps = self._in_windows(pixels) if isinstance(self.backbone, VisionTransformer) else self._convolved(pixels)
        return maps.narrow(2, 0, height).narrow(3, 0, width)

    def _in_windows(self, pixels: Tensor) -> Tensor:
        side = WINDOW * FROZEN_STRIDE
        rows, columns = ((length + side - 1) // side for length in pixels.shape[-2:])
        padded = F.pad(pixels, (0, columns * side - pixels.shape[-1], 0, rows * side - pixels.shape[-2]))
        windows = padded.reshape(-1, 3, rows, side, columns, side).permute(0, 2, 4, 1, 3, 5).reshape(-1, 3, side, side)
        windows = F.interpolate(windows, self.backbone.patch_embed.img_size, mode="bicubic")  # one patch a cell
        maps = self.backbone.forward_intermediates(windows, self.blocks, norm=True, intermediates_only=True)
        cells = torch.cat(maps, dim=1).float().reshape(-1, rows, columns, self.channels, WINDOW, WINDOW)
        return cells.permute(0, 3, 1, 4, 2, 5).reshape(-1, self.channels, rows * WINDOW, columns * WINDOW)

    def _convolved(self, pixels: Tensor) -> Tensor:
        """Bring each map to the common stride. The cells of a finer map become channels, so no detail is lost."""
        multiple, (height, width) = max(FROZEN_STRIDE, *self.strides), pixels.shape[-2:]
        padded = F.pad(pixels, (0, -width % multiple, 0, -height % multiple))
        maps = []
        for stride, one in zip(self.strides, self.backbone(padded), strict=True):
            one = F.layer_norm(one.float().movedim(1, -1), [one.shape[1]]).movedim(-1, 1)
            if stride > FROZEN_STRIDE:
                maps.append(F.interpolate(one, scale_factor=stride // FROZEN_STRIDE, mode="bilinear"))
            else:
                maps.append(F.pixel_unshuffle(one, FROZEN_STRIDE // stride))
        return torch.cat(maps, dim=1)


class FrozenEncoder(nn.Module):
    """The encoder E of Eq. 1, as the concatenated features of one or more frozen backbones."""

    def __init__(self, names: Sequence[str], strides: Sequence[int]) -> None:
        super().__init__()
        parts = [FrozenBackbone(name, strides) for name in names]
        self.parts: Any = nn.ModuleList(parts)
        self.channels = sum(part.channels for part in parts)
        self.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    def forward(self, images: Tensor) -> Tensor:
        return torch.cat([part(images) for part in self.parts], dim=1)
