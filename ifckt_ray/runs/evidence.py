"""``evidence.json``: the counts and pictures of a report, stored so that it can be rebuilt without the data."""

from typing import Annotated

from pydantic import BaseModel, Field

Jpeg = Annotated[str, Field(pattern=r"^[A-Za-z0-9+/=]*$")]
"""A JPEG image in base64."""


class Evidence(BaseModel):
    source_counts: list[tuple[float, int]]
    """Pairs of predicted and true counts, on the source's validation slice."""
    target_counts: list[tuple[float, int]] = []
    """The same pairs, on `target_validation`."""
    trained_counts: list[tuple[float, int]] = []
    """The same pairs, on the labelled target frames that trained the model and set its total."""
    frame_scores: list[float] = []
    """Each scored target image's part of the label-free score, up to a constant. Their spread is the score's noise."""
    heat_maps: list[Jpeg] = []
    """Density overlays, of the same few target images in every run."""
    confident: list[Jpeg] = []
    uncertain: list[Jpeg] = []
    captions: dict[str, list[str]] = {}
    """The caption of each picture, by the name of its field."""
