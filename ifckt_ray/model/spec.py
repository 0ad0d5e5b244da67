"""Everything but the weights that is needed to rebuild a counter and to feed it."""

import difflib
from typing import Self

import timm
from pydantic import BaseModel, ConfigDict, Field

from ifckt_ray.config import Config
from ifckt_ray.config.schema import EncoderName, EncoderStrides, Rounds, Scales, Width
from ifckt_ray.errors import UserError


class Spec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    encoder: EncoderName
    encoder_strides: EncoderStrides
    width: Width
    graphs: bool
    shortcut: bool
    scales: Scales
    rounds: Rounds
    max_size: int = Field(ge=1)
    mean: tuple[float, float, float]
    std: tuple[float, float, float]
    density_scale: float = Field(gt=0)

    @classmethod
    def of(cls, cfg: Config) -> Self:
        mean, std = _normalisation(cfg.model.encoder)
        return cls(
            encoder=cfg.model.encoder,
            encoder_strides=cfg.model.encoder_strides,
            width=cfg.model.width,
            graphs=cfg.method.graphs,
            shortcut=cfg.model.shortcut,
            scales=cfg.method.N,
            rounds=cfg.method.K,
            max_size=cfg.data.max_size,
            mean=mean,
            std=std,
            density_scale=cfg.data.density_scale,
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
