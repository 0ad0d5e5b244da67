"""``evidence.json``: what a report shows of the images, kept so that it can be written again without the data."""

from typing import Annotated

from pydantic import BaseModel, Field

Jpeg = Annotated[str, Field(pattern=r"^[A-Za-z0-9+/=]*$")]
"""In base64."""


class Evidence(BaseModel):
    source_counts: list[tuple[float, int]]
    """Predicted and true, on the source's validation slice."""
    target_counts: list[tuple[float, int]] = []
    """The same on `target_validation`."""
    heat_maps: list[Jpeg] = []
    """Of the same few target images in every run."""
    confident: list[Jpeg] = []
    uncertain: list[Jpeg] = []
