"""Counting with Ray Data: a pool of actors, each holding the model, on the cluster's GPUs or else its CPUs."""

import logging
import pickle
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import ray.data

from ifckt_ray.console import Show, Update, say, warn
from ifckt_ray.inference.counter import Counter
from ifckt_ray.inference.inputs import Input
from ifckt_ray.inference.predict import Counted, Predictor
from ifckt_ray.model.file import load_model
from ifckt_ray.model.network import Network
from ifckt_ray.on_ray import cluster
from ifckt_ray.on_ray.placement import total
from ifckt_ray.on_ray.stream import quiet_and_ordered
from ifckt_ray.storage import Location

MOST_BLOCKS = 512


def count_on_ray(model: Location, inputs: Sequence[Input], predictor: Predictor, show: Show) -> list[Counted]:
    """The model goes through the object store, so only the driver need reach its file."""
    network = load_model(model)
    with ExitStack() as opened:
        chatter = logging.getLogger("ray.data")
        opened.callback(chatter.setLevel, chatter.level)
        chatter.setLevel(logging.ERROR)
        if not ray.is_initialized():
            address = cluster.running_address()
            opened.enter_context(cluster.connected(address) if address else cluster.embedded(cluster.this_machine()))
        cpus, gpus = total(cluster.possible_nodes())
        actors = max(1, min(len(inputs), int(gpus or cpus)))
        say(f"Counting with Ray Data, on up to {actors} {'GPUs' if gpus else 'CPUs'}.")
        local = [folder for folder in (predictor.maps, predictor.overlays) if folder and not folder.remote]
        if local and cluster.possible_nodes() != cluster.present_nodes()[:1]:
            warn(f"{local[0]} must be on a disk that all nodes share, or each will keep its own part.")
        with quiet_and_ordered():
            rows = [{"number": number} for number in range(len(inputs))]
            plan = ray.data.from_items(rows, override_num_blocks=min(len(rows), MOST_BLOCKS)).map(
                _Actor,
                fn_constructor_args=(ray.put((network, inputs, predictor)), "cuda" if gpus else "cpu"),
                compute=ray.data.ActorPoolStrategy(min_size=1, max_size=actors),
                num_cpus=1,
                num_gpus=1 if gpus else 0,
            )
        counted = []
        for row in plan.iter_rows():
            counted.append(pickle.loads(row["counted"]))
            show(Update("Counting", len(counted), len(inputs)))
        return counted


class _Actor:
    def __init__(self, job: "ray.ObjectRef[tuple[Network, Sequence[Input], Predictor]]", device: str) -> None:
        network, self._inputs, self._predictor = ray.get(job)
        self._counter = Counter(network.to(device))

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        return {"counted": pickle.dumps(self._predictor(self._counter, self._inputs[row["number"]]))}
