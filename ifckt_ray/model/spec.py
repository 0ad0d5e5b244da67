"""Everything except the weights that is needed to rebuild a counter and to prepare its input."""

import difflib
from typing import Self

import timm
from pydantic import Field

from ifckt_ray.config import Config
from ifckt_ray.config.schema import FROZEN_STRIDE, RESNET18, STRIDE, EncoderName, EncoderStrides, Rounds, Scales, Width
from ifckt_ray.model.counting_spec import CountingSpec
from ifckt_ray.model.encoder import has_layer_norm
from ifckt_ray.model.frozen import is_transformer
from ifckt_ray.utils import UserError


class Spec(CountingSpec):
    encoder: EncoderName
    frozen: bool = False
    encoder_strides: EncoderStrides
    normalise_maps: bool
    """Whether the encoder's feature maps are layer-normalised."""
    width: Width
    graphs: bool
    shortcut: bool
    scales: Scales
    rounds: Rounds
    mean: tuple[float, float, float]
    std: tuple[float, float, float]
    density_scale: float = Field(gt=0)
    flat_cells: int = Field(5, ge=1)
    flat_levels: int = Field(3, ge=0)
    """Nobody is counted in a square of `flat_cells` whose colours all lie within this many levels."""

    @property
    def stride(self) -> int:
        return FROZEN_STRIDE if self.frozen else STRIDE

    @property
    def node_width(self) -> int:
        """Channels of a graph's nodes. On a frozen encoder, a graph as wide as the features is most of a step."""
        return max(1, self.width // 4) if self.frozen else self.width

    @classmethod
    def of(cls, cfg: Config) -> Self:
        model, names = cfg.model, cfg.model.encoder.split("+")
        (mean, std), *_ = map(_normalisation, names)  # frozen backbones hold their own
        if not model.frozen and (len(names) > 1 or is_transformer(names[0])):
            raise UserError(
                f"model.frozen: {model.encoder} cannot be trained. Leave it frozen, or set model.encoder to one "
                f"convolutional network, such as {RESNET18}."
            )
        return cls(
            encoder=cfg.model.encoder,
            encoder_strides=cfg.model.encoder_strides,
            frozen=model.frozen,
            light=model.light and not model.frozen,
            normalise_maps=model.frozen or has_layer_norm(cfg.model.encoder, cfg.model.encoder_strides),
            width=cfg.model.width,
            graphs=cfg.method.graphs,
            shortcut=cfg.model.shortcut,
            scales=cfg.method.N,
            rounds=cfg.method.K,
            max_size=cfg.data.max_size,
            closer_size=cfg.data.largest_size if cfg.data.largest_size > cfg.data.max_size else None,
            tile=1536 if model.frozen else 1024,
            mean=mean,
            std=std,
            density_scale=cfg.data.density_scale,
            flat_cells=3 if model.frozen else 5,
        )


def _normalisation(encoder: str) -> tuple[tuple[float, ...], tuple[float, ...]]:
    try:
        published = timm.get_pretrained_cfg(encoder) if timm.is_model(encoder) else None
    except RuntimeError:  # a known architecture with an unknown tag
        published = None
    if published is None:
        nearest = difflib.get_close_matches(encoder, timm.list_models() + timm.list_pretrained(), n=1, cutoff=0)
        raise UserError(f"model.encoder: timm has no model {encoder}; the nearest is {nearest[0]}.")
    return published.mean, published.std
