"""``model.safetensors``: the weights, with spec, provenance and checksum as metadata. Enough to count with."""

import hashlib
import json
import struct
from typing import Any, NamedTuple

import safetensors.torch
import torch
from pydantic import BaseModel
from safetensors import SafetensorError
from torch import Tensor

from ifckt_ray.model.encoder import has_layer_norm
from ifckt_ray.model.network import Network
from ifckt_ray.model.spec import Spec
from ifckt_ray.model.terms import WeightTerms, weight_terms
from ifckt_ray.runs.formats import MALFORMED, MODEL
from ifckt_ray.runs.models import check_not_onnx, find_model, warn_unless_trusted, warn_unless_winner
from ifckt_ray.runs.results import Score
from ifckt_ray.utils import Location, UserError


class Provenance(BaseModel):
    """How a model was made. Version 1 of the format recorded none of it."""

    preset: str | None = None
    variant: str | None = None
    release: str | None = None
    """The version of ifckt_ray."""
    source: str | None = None
    """Only the last part of the source's path, so that the file reveals nothing else about the machine."""
    target: str | None = None
    score: Score | None = None
    """The score at the end of training."""
    warning: str | None = None
    """Why its counts cannot be trusted, if they cannot."""
    trained_on: list[str] = []
    """The fingerprints of the images whose labels trained it."""
    judged_on: list[str] = []
    """Those of the images whose labels chose or calibrated it."""
    mark: str | None = None
    """By this, `calibrate` knows its own output."""
    weights: list[WeightTerms] = []
    """The encoders that the file holds or that taught it, with the terms of their weights."""


class StoredModel(NamedTuple):
    network: Network
    provenance: Provenance
    sha256: str
    """The digest of the weights and the spec, which together determine every count."""


def save_model(network: Network, provenance: Provenance, file: Location) -> None:
    file.write(model_bytes(network, provenance))


def model_bytes(network: Network, provenance: Provenance) -> bytes:
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in network.state_dict().items()}
    spec = network.spec.model_dump()
    content = {"spec": spec, "provenance": provenance.model_dump(), "sha256": _checksum(tensors, spec)}
    return safetensors.torch.save(tensors, {"ifckt": json.dumps(MODEL.stamp(content))})


def read_model(file: Location) -> StoredModel:
    """Read a model file, and refuse one that is damaged."""
    check_not_onnx(file)
    content = file.read()
    try:
        tensors = safetensors.torch.load(content)
        # The library reads metadata only from local files. Parse the JSON header, which follows its 8-byte length.
        (length,) = struct.unpack_from("<Q", content)
        metadata = json.loads(content[8 : 8 + length]).get("__metadata__", {})
        stored = MODEL.unstamp(json.loads(metadata.get("ifckt", "null")), file)
        spec, checksum = stored["spec"], _checksum(tensors, stored["spec"])
        if stored["sha256"] not in (None, checksum):
            raise ValueError("its checksum does not match")
        if spec["normalise_maps"] is None:  # version 1
            spec["normalise_maps"] = has_layer_norm(spec["encoder"], tuple(spec["encoder_strides"]))
        with torch.random.fork_rng(devices=[]):  # loading leaves the caller's random state alone
            network = Network(Spec(**spec))
        network.load_state_dict(tensors)
        made = Provenance(**stored["provenance"])
        made.weights = made.weights or [weight_terms(one, "inside", "unrecorded") for one in spec["encoder"].split("+")]
        return StoredModel(network.eval(), made, checksum)
    except (SafetensorError, RuntimeError, *MALFORMED) as error:
        raise UserError(
            f"{file} is damaged, or is not an ifckt model: {error}. "
            "Copy it again, or run the command that made it again."
        ) from None


def open_model(given: Location) -> StoredModel:
    """Read the model that a user names, by its file or its folder, and warn if its counts cannot be trusted."""
    file = find_model(given)
    model = read_model(file)
    warn_unless_winner(file)
    warn_unless_trusted(file, model.provenance.preset, model.provenance.warning)
    return model


def _checksum(tensors: dict[str, Tensor], spec: dict[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps(spec, sort_keys=True).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(name.encode() + tensor.numpy().tobytes())
    return digest.hexdigest()
