"""``model.safetensors``: the weights, with the spec in its metadata. It alone is enough to count with."""

import json
import struct

import safetensors.torch
import torch
from safetensors import SafetensorError

from ifckt_ray.errors import UserError
from ifckt_ray.model.network import Network
from ifckt_ray.model.spec import Spec
from ifckt_ray.runs.formats import MODEL
from ifckt_ray.storage import Location


def save_model(network: Network, file: Location) -> None:
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in network.state_dict().items()}
    metadata = {"ifckt": json.dumps(MODEL.stamp(network.spec.model_dump()))}
    file.write(safetensors.torch.save(tensors, metadata))


def load_model(file: Location) -> Network:
    content = file.read()
    try:
        tensors = safetensors.torch.load(content)
        # The library reads metadata only from local files. It is in the JSON header, after that one's length.
        (length,) = struct.unpack_from("<Q", content)
        metadata = json.loads(content[8 : 8 + length]).get("__metadata__", {})
        spec = Spec(**MODEL.unstamp(json.loads(metadata.get("ifckt", "null")), file))
        with torch.random.fork_rng(devices=[]):  # loading leaves the caller's random state alone
            network = Network(spec)
        network.load_state_dict(tensors)
    except (SafetensorError, ValueError, RuntimeError) as error:
        raise UserError(f"{file} is damaged, or is not an ifckt model: {error}") from None
    return network.eval()
