"""The terms under which the encoders' weights were published, as a model file states them."""

import os
import re
from typing import Literal

import timm
from pydantic import BaseModel

from ifckt_ray.model.encoder import published_name

Role = Literal["inside", "teacher"]
Origin = Literal["published", "file", "random", "unrecorded"]

_IMAGENET_TAG = re.compile(r"in\d+k")
_IMAGENET = (
    "They were trained on ImageNet, which was released for non-commercial research only. timm's README says to assume "
    "that ImageNet's licence applies to the weights that timm trained on it, and to seek legal advice before using "
    "pretrained weights in a commercial product."
)
_OTHER_DATA = "The data that trained them may have terms of its own. Their model card names it."


class WeightTerms(BaseModel, frozen=True):
    """Where one encoder's first weights came from, and what their publisher says of their use."""

    encoder: str
    role: Role
    """`inside`: the file holds these weights, frozen or trained further. `teacher`: they only taught the model."""
    origin: Origin
    terms: str
    licence: str | None = None
    """As timm lists it. It is given only if the weights are known to be the published ones."""
    model_card: str | None = None


def detector_terms(name: str) -> WeightTerms:
    if os.path.isdir(name):
        terms = "They came from the user's own folder, whose terms apply."
        return WeightTerms(encoder=os.path.basename(name), role="teacher", origin="file", terms=terms)
    terms, card = (
        "Their model card gives their licence, and the data that trained them.",
        f"https://huggingface.co/{name}",
    )
    return WeightTerms(encoder=name, role="teacher", origin="published", terms=terms, model_card=card)


def weight_terms(encoder: str, role: Role, origin: Origin) -> WeightTerms:
    if origin == "random":
        return WeightTerms(encoder=encoder, role=role, origin=origin, terms="They began as random numbers.")
    published = timm.get_pretrained_cfg(encoder)
    licence = published.license if published else None
    card = f"https://huggingface.co/{published.hf_hub_id}" if published and published.hf_hub_id else None
    data = _IMAGENET if published and _IMAGENET_TAG.search(published.tag or "") else _OTHER_DATA
    terms = f"timm lists {f'their licence as {licence}' if licence else 'no licence for them'}. {data}"
    if origin != "published":
        known = {
            "file": "They came from the user's own file, whose terms apply.",
            "unrecorded": "The release that made this model did not record their origin, or the model's teachers.",
        }
        licence, terms = None, f"{known[origin]} If they are the published weights of this name: {terms}"
    return WeightTerms(
        encoder=published_name(encoder), role=role, origin=origin, terms=terms, licence=licence, model_card=card
    )
